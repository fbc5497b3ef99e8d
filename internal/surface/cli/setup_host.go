package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"hermes/internal/config"
	"hermes/internal/profile"
)

// chooseHost sets where commands run. It never lifts a limit that is set.
func (s *setup) chooseHost(ctx context.Context) error {
	cfg, err := config.Load(s.home, s.env)
	if err != nil {
		return err
	}
	flagged := s.backend+s.sshHost+s.workdir != ""
	for {
		if s.interactive && !flagged {
			if err := s.askHost(ctx, cfg); err != nil {
				return err
			}
		}
		edits, err := s.hostEdits(cfg)
		if err == nil && len(edits) > 0 && !s.noTest {
			err = s.tryHost(ctx, edits)
		}
		if err != nil && s.interactive && !flagged {
			fmt.Fprintln(s.stderr, plain(err.Error()))
			continue
		} else if err != nil {
			return fmt.Errorf("%w\nWhere commands run was not changed; --no-test saves it even so", err)
		}
		if s.interactive && !s.checkpointsWereChosen {
			if s.checkpoints, err = s.askYes(ctx, "Take a snapshot before files change, for /rollback?", cfg.Checkpoints.Enabled); err != nil {
				return err
			}
		}
		if (s.interactive || s.checkpointsWereChosen) && s.checkpoints != cfg.Checkpoints.Enabled {
			edits = append(edits, config.Edit{Key: "checkpoints.enabled", Value: strconv.FormatBool(s.checkpoints)})
		}
		if len(edits) == 0 {
			return nil
		}
		return s.save("where commands run", edits)
	}
}

func (s *setup) askHost(ctx context.Context, cfg *config.Config) (err error) {
	options := []option{
		{"local", "this machine, as you; risky commands ask first"},
		{"sandbox", "this machine, confined to one folder by the kernel"},
		{"ssh", "another machine, or another user"},
		{"docker", "a container"},
	}
	if cfg.Terminal.Backend != "local" || cfg.LimitsLabel() != "" {
		options[0].note = "this machine, within the limits that are set"
		options = append([]option{{"keep", strings.TrimSuffix(cfg.HostLabel()+", "+cfg.LimitsLabel(), ", ")}}, options...)
	}
	s.sshHost, s.sshUser, s.workdir = "", "", ""
	switch s.backend, err = s.choose(ctx, "Where should commands run?", options, false); s.backend {
	case "keep":
		s.backend = ""
	case "sandbox":
		s.backend = "local"
		s.workdir, err = s.askLine(ctx, "The folder", cmp.Or(cfg.Agent.Workdir, "~/hermes-work"))
	case "ssh":
		if s.sshHost, err = s.askLine(ctx, "The host, or its alias in ~/.ssh/config", cfg.Terminal.SSHHost); err == nil {
			s.sshUser, err = s.askLine(ctx, "The user, or Enter for ssh's own choice", cfg.Terminal.SSHUser)
		}
	}
	return err
}

func (s *setup) hostEdits(cfg *config.Config) (edits []config.Edit, err error) {
	if user, host, both := strings.Cut(s.sshHost, "@"); both {
		s.sshUser, s.sshHost = user, host
	}
	if s.sshHost != "" {
		s.backend = cmp.Or(s.backend, "ssh")
	}
	if s.workdir != "" && cmp.Or(s.backend, cfg.Terminal.Backend) == "local" {
		dir := config.ExpandHome(s.env, s.workdir)
		if dir, err = filepath.Abs(dir); err == nil {
			s.workdir, err = dir, os.MkdirAll(dir, 0o700)
		}
	}
	for _, edit := range [][3]string{
		{"terminal.backend", s.backend, cfg.Terminal.Backend}, {"terminal.ssh_host", s.sshHost, cfg.Terminal.SSHHost},
		{"terminal.ssh_user", s.sshUser, cfg.Terminal.SSHUser}, {"agent.workdir", s.workdir, cfg.Agent.Workdir},
	} {
		if edit[1] != "" && edit[1] != edit[2] {
			edits = append(edits, config.Edit{Key: edit[0], Value: edit[1]})
		}
	}
	if s.workdir != "" && cfg.Terminal.Sandbox != config.SandboxWorkspace {
		edits = append(edits, config.Edit{Key: "terminal.sandbox", Value: config.SandboxWorkspace})
	}
	return edits, err
}

func (s *setup) tryHost(ctx context.Context, edits []config.Edit) (err error) {
	cfg, err := config.Preview(s.home, s.env, edits...)
	if err != nil {
		return err
	}
	dir, _ := os.Getwd() // one that is gone is reported below
	p, err := profile.Open(cfg, profile.Overrides{NoModel: true, Dir: dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	fmt.Fprintf(s.stderr, "Trying %s...\n", plain(cfg.HostLabel()))
	place, err := p.Place(ctx, dir)
	if err != nil {
		return err
	}
	defer place.Close()
	facts, err := place.Host.Facts(ctx)
	if err != nil {
		return err
	}
	if place.Sandbox != nil {
		if problem := place.Sandbox.Enforcement(ctx).Problem; problem != "" {
			return errors.New("commands cannot be confined there: " + problem)
		}
	}
	fmt.Fprintf(s.stderr, "Commands run on %s as %s, in %s.\n", plain(facts.Hostname), plain(facts.User), plain(place.Dir))
	return nil
}
