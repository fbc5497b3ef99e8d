package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"hermes/internal/host/container/containertest"
)

// inDocker measures a round in a busybox container, on an engine of our own. The Python Hermes
// is left out, since it needs bash in the image.
func inDocker(round func(program, setup) (float64, error)) func(program) (float64, error) {
	return func(p program) (_ float64, err error) {
		if !p.ours {
			return 0, errNotApplicable
		}
		var engine containertest.Engine
		defer func() { err = errors.Join(err, engine.Stop()) }()
		if err := engine.Start(); err != nil {
			log.Print("left out, for want of a Docker engine: ", err)
			return 0, errNotApplicable
		}
		return round(p, func(in *installation) error {
			dotenv := filepath.Join(in.home, filepath.Dir(in.configFile), ".env")
			return errors.Join(os.WriteFile(dotenv, []byte(engine.Variable()+"\n"), 0o600),
				in.configure("terminal: {backend: docker, docker_mount_cwd_to_workspace: true, docker_image: "+containertest.Image+"}\n"))
		})
	}
}
