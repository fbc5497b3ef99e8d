package profile

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/host/ssh"
)

// backend is one of a profile's hosts, with the settings that made it.
type backend struct {
	host.Host
	settings config.Host
}

// newHost makes the host that settings describe. Its name is blank for the profile's own.
// Nothing connects or starts until a tool needs it.
func (p *Profile) newHost(name string, settings config.Host, launchDir string) (host.Host, error) {
	cfg := p.Config
	switch settings.Backend {
	case "local":
		if runtime.GOOS == "windows" {
			return nil, local.ErrWindows
		}
		return local.New(cfg.ChildEnv()), nil
	case "ssh":
		env := cfg.ChildEnv()
		passed := slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
			variable, _, _ := strings.Cut(pair, "=")
			return !slices.Contains(cfg.Terminal.EnvPassthrough, variable)
		})
		return ssh.New(ssh.Settings{
			Name: name, Host: settings.SSHHost, User: settings.SSHUser, Port: settings.SSHPort, Key: settings.SSHKey,
			Local: config.ParseEnv(env), Pass: passed,
		}), nil
	case "docker", "podman":
		return newContainer(cfg, name, settings, launchDir)
	case "singularity", "kubernetes", "modal", "daytona", "vercel_sandbox":
		return p.newCloud(name, settings, launchDir), nil
	}
	return nil, fmt.Errorf("the backend %s is not supported, and nothing runs elsewhere instead", settings.Backend)
}

// openBackends makes the profile's own host, under the name "", and each of terminal.hosts.
func (p *Profile) openBackends(previous *Profile) error {
	launchDir, backends := p.overrides.Dir, map[string]backend{}
	defer func() { p.closers = append(p.closers, p.hosts.release) }()
	if previous != nil && placeKey(previous.Config, previous.overrides.Dir) == placeKey(p.Config, launchDir) {
		p.backends, p.hosts = previous.backends, previous.hosts.hold()
		return nil
	}
	p.backends, p.hosts = backends, &lease{free: func() (err error) {
		for _, b := range backends {
			err = errors.Join(err, b.Close())
		}
		return err
	}}
	for _, name := range append([]string{""}, p.Config.Terminal.HostNames()...) {
		settings := p.Config.Terminal.Host
		if name != "" {
			settings = p.Config.Terminal.Hosts[name]
		}
		h, err := p.newHost(name, settings, launchDir)
		if err != nil {
			return err
		}
		p.backends[name] = backend{h, settings}
	}
	return nil
}
