package profile

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/container"
)

func newContainer(cfg *config.Config, name string, settings config.Host, launchDir string) (_ host.Host, err error) {
	options := container.Options{
		Settings: settings, Home: cfg.Home, Name: name, LaunchDir: launchDir, Workdir: cfg.Agent.Workdir,
		Engine:    cmp.Or(cfg.Var("HERMES_DOCKER_BINARY"), settings.Backend),
		EngineEnv: engineEnv(cfg),
		Forward:   forwarded(cfg, settings).Pairs(),
	}
	if cfg.Terminal.InContainer() {
		options.Siblings = []string{""}
	}
	for sibling, other := range cfg.Terminal.Hosts {
		if other.InContainer() {
			options.Siblings = append(options.Siblings, sibling)
		}
	}
	if pathLimits(cfg, "/", cfg.Agent.Workdir).Terminal.Limited() {
		if options.Program, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("the path limits need this program's file in the container: %w", err)
		}
	}
	return container.New(options), nil
}

// engineEnv lets .env choose the engine, so that each profile can have its own.
func engineEnv(cfg *config.Config) []string {
	env := config.ParseEnv(cfg.ChildEnv())
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY", "CONTAINER_HOST"} {
		if value := cfg.Var(name); value != "" {
			env[name] = value
		}
	}
	return env.Pairs()
}

// forwarded is all that enters a container.
func forwarded(cfg *config.Config, settings config.Host) config.Env {
	env := config.Env{}
	maps.Copy(env, settings.DockerEnv)
	for _, name := range slices.Concat(cfg.Terminal.EnvPassthrough, settings.DockerForwardEnv) {
		if value, err := cfg.Passable(name); err == nil {
			env[name] = value
		}
	}
	maps.DeleteFunc(env, cfg.CopiesCredential)
	return env
}

// withheld tells of each variable that the container's own settings name in vain.
func withheld(cfg *config.Config, settings config.Host) (notices []string) {
	given := forwarded(cfg, settings)
	for _, name := range slices.Concat(settings.DockerForwardEnv, slices.Sorted(maps.Keys(settings.DockerEnv))) {
		_, enters := given[name]
		if !enters && (cfg.Var(name) != "" || settings.DockerEnv[name] != "") {
			notices = append(notices, name+" stays out of the container: it is a credential that Hermes itself uses")
		}
	}
	return notices
}
