package profile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/own"
	"hermes/internal/guard/risk"
	"hermes/internal/tool"
	"hermes/internal/tool/approval"
	"hermes/internal/turn"
)

func (p *Profile) gate() (*tool.Gate, error) {
	cfg := p.Config
	policy, err := risk.NewPolicy(cfg.Approvals.HardlineBlocklist, cfg.Approvals.Deny)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Home.ConfigPath(), err)
	}
	approver := &approval.Approver{
		Policy: policy, Mode: cfg.Approvals.Mode, Timeout: p.approvalTimeout, Masker: p.agent.Masker, Grants: allowlist{cfg},
		Hooks: p.Hooks, Waits: p.waits,
		Own: sync.OnceValue(func() []string {
			home, root := cfg.Home, resolved(cfg.Home.Root)
			paths := []string{home.Root, root, resolved(home.ConfigPath()), resolved(home.DotenvPath()), resolved(home.Path("SOUL.md"))}
			if dir := resolved(home.Dir); !strings.HasPrefix(dir, root) {
				paths = append(paths, dir)
			}
			// What lies inside the root is covered by it.
			return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return strings.HasPrefix(path, root+"/") })
		}),
	}
	if cfg.Security.TirithEnabled {
		approver.Tirith = &approval.Tirith{Settings: cfg.Security, Env: sync.OnceValue(cfg.ChildEnv), Program: sync.OnceValue(func() string { return FindTirith(cfg) })}
	}
	if cfg.Approvals.Mode == "smart" && p.model != nil {
		if approver.Adviser, err = p.sideModel(cfg.Auxiliary.Approval); err != nil {
			return nil, err
		}
	}
	return &tool.Gate{
		Approver: approver, Hooks: p.Hooks, Audit: p.Audit, Log: p.agent.Log, Masker: p.agent.Masker,
		Own: sync.OnceValue(func() own.Files { return ownFiles(cfg.Home) }),
		// Room for the largest result that the tools' own limits allow, in Chinese and escaped.
		MaxResultBytes: 4 * max(cfg.FileReadMaxChars, cfg.ToolOutput.MaxBytes),
	}, nil
}

// approvalTimeout is longer away from a terminal, unless the user chose one for both.
func (p *Profile) approvalTimeout(caller turn.Caller) time.Duration {
	settings := p.Config.Approvals
	switch {
	case caller.Surface == "cli":
	case settings.GatewayTimeout > 0:
		return settings.GatewayTimeout.Duration()
	case settings.Timeout == config.Defaults().Approvals.Timeout:
		return 5 * time.Minute
	}
	return settings.Timeout.Duration()
}

// allowlist reads command_allowlist from the file each time that an approval is needed.
type allowlist struct{ cfg *config.Config }

func (a allowlist) List() ([]string, error) {
	current, err := a.cfg.Reload()
	if err != nil {
		return nil, err
	}
	return current.CommandAllowlist, nil
}

func (a allowlist) Add(entry string) error {
	return config.AddGrant(a.cfg.Home, a.cfg.Inherited, entry)
}

func ownFiles(home config.Home) own.Files {
	files := own.Files{Root: resolved(home.Root), Dir: resolved(home.Dir)}
	homes := []string{home.Root}
	profiles, _ := os.ReadDir(filepath.Join(home.Root, "profiles")) // often there are none
	for _, entry := range profiles {
		homes = append(homes, filepath.Join(home.Root, "profiles", entry.Name()))
	}
	for _, dir := range homes {
		if real := resolved(dir); real != files.Dir && !strings.HasPrefix(real+"/", files.Root+"/") {
			files.Elsewhere = append(files.Elsewhere, real)
		}
		for _, name := range append(own.Credentials(), "state.db") {
			if _, err := os.Readlink(filepath.Join(dir, name)); err == nil {
				files.Elsewhere = append(files.Elsewhere, resolved(filepath.Join(dir, name)))
			}
		}
	}
	return files
}

// IsState reports whether file is, or could become, part of a profile's settings or data.
func IsState(home config.Home, file string) bool {
	if full, err := filepath.Abs(file); err == nil {
		file = filepath.Join(resolved(filepath.Dir(full)), filepath.Base(full))
	}
	files := ownFiles(home)
	inRoot := strings.HasPrefix(file, files.Root+"/") || strings.HasPrefix(file, files.Dir+"/")
	return files.Forbids(file) != "" || inRoot && filepath.Ext(file) != ".jsonl" || file == resolved(home.ConfigPath())
}

// resolved follows the symlinks of a path that exists.
func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// FindTirith returns the path of the scanner, or "" if it is not installed.
func FindTirith(cfg *config.Config) string {
	name := config.ExpandHome(cfg.Inherited, cfg.Security.TirithPath)
	// The Python Hermes installs it in the home.
	candidates := []string{name}
	if !filepath.IsAbs(name) {
		candidates = nil
		for _, dir := range append(filepath.SplitList(cfg.Inherited["PATH"]), cfg.Home.Path("bin")) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range slices.DeleteFunc(candidates, func(path string) bool { return !filepath.IsAbs(path) }) {
		if program, err := exec.LookPath(candidate); err == nil {
			return program
		}
	}
	return ""
}
