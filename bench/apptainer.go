package main

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"hermes/internal/host/cloud/cloudtest"
)

// inApptainer measures an echo round in a small instance, with no limits.
func inApptainer(p program) (float64, error) {
	if !p.ours {
		return 0, errNotApplicable
	} else if _, err := exec.LookPath("apptainer"); err != nil {
		log.Print("left out: ", err)
		return 0, errNotApplicable
	}
	dir, err := os.MkdirTemp("", "hermes-image-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	files, image := filepath.Join(dir, "files"), filepath.Join(dir, "image")
	if err := errors.Join(cloudtest.FillImage(files), exec.Command("apptainer", "build", "--sandbox", image, files).Run()); err != nil {
		return 0, err
	}
	return echoRound(p, func(in *installation) error {
		return in.configure("terminal: {backend: singularity, container_cpu: 0, container_memory: 0, singularity_image: " + image + "}\n")
	})
}
