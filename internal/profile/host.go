package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/container"
	"hermes/internal/host/sandbox"
)

// Place is where one conversation's tools run.
type Place struct {
	Host    host.Host
	Dir     string        // where the shell starts
	Sandbox *sandbox.Host // the same as Host, or nil if nothing limits the paths
	Notices []string

	own      host.Host // a host that is this place's alone
	fleeting bool      // its files go with it
}

func (p Place) forAgent() agent.Place { return agent.Place{Host: p.Host, Dir: p.Dir, Release: p.Close} }

// Close releases the sandbox. The profile's own host stays open.
func (p Place) Close() (err error) {
	if p.Sandbox != nil {
		err = p.Sandbox.Close()
	}
	if p.own != nil {
		err = errors.Join(err, p.own.Close())
	}
	return err
}

// Place holds the profile's own host to its path limits, for a surface that runs in launchDir.
func (p *Profile) Place(ctx context.Context, launchDir string) (Place, error) {
	return p.backends[""].place(ctx, p.Config, launchDir)
}

// placeIn is place with the shell in workdir, if that is given. It widens no limit.
func (b backend) placeIn(ctx context.Context, cfg *config.Config, launchDir, workdir string) (Place, error) {
	place, err := b.place(ctx, cfg, launchDir)
	if err != nil || workdir == "" {
		return place, err
	}
	if place.Dir = from(place.Dir, workdir); place.Sandbox != nil {
		if enters, err := place.Sandbox.Enters(ctx, place.Dir); !enters {
			return Place{}, errors.Join(cmp.Or(err, fmt.Errorf("%s is not a folder within the path limits", workdir)), place.Close())
		}
	}
	return place, nil
}

func (b backend) place(ctx context.Context, cfg *config.Config, launchDir string) (_ Place, err error) {
	launchDir = filepath.ToSlash(launchDir)
	var cache string
	remote, isRemote := b.Host.(host.Remote)
	if isRemote {
		if launchDir, cache, err = remote.Folders(ctx); err != nil {
			return Place{}, err
		}
	}
	place := Place{Host: b.Host, Dir: from(launchDir, b.settings.Cwd)}
	var workdir string
	if cfg.Agent.Workdir != "" {
		workdir = from(launchDir, cfg.Agent.Workdir)
	}
	var keep, homes []string
	if box, ok := b.Host.(interface {
		Notices(context.Context) ([]string, error)
	}); ok {
		if place.Notices, err = box.Notices(ctx); err != nil {
			return Place{}, err
		}
		place.Notices, keep = append(place.Notices, withheld(cfg, b.settings)...), slices.Sorted(maps.Keys(forwarded(cfg, b.settings)))
	}
	if box, ok := b.Host.(*container.Host); ok {
		for _, home := range slices.Compact([]string{cfg.Home.Dir, cfg.Home.Root}) {
			inside, err := box.Inside(ctx, home)
			if err != nil {
				return Place{}, err
			}
			homes = append(homes, inside...)
		}
		workdir = box.Workdir()
		place.Dir = from(launchDir, respell(b.settings.Cwd, cfg.Agent.Workdir, workdir))
	}
	limits := pathLimits(cfg, place.Dir, workdir)
	limits.KeepEnv, limits.Homes = slices.Concat(limits.KeepEnv, keep), append(limits.Homes, homes...)
	if !limits.Terminal.Limited() && len(limits.Writes) == 0 {
		return place, nil
	}
	if facts, err := b.Facts(ctx); err != nil {
		return Place{}, err
	} else if facts.Windows() {
		return Place{}, fmt.Errorf("the path limits cannot be enforced on host %s, which runs Windows: remove allowed_paths, agent.workdir, "+
			"terminal.sandbox and HERMES_WRITE_SAFE_ROOT from this profile, and limit the Windows account instead", b.Name())
	}
	if b.settings.Backend == "daytona" {
		limits.Homes = append(limits.Homes, "~/.daytona") // the input of every process is a FIFO there
	}
	launcher := sandbox.Self
	if isRemote && limits.Terminal.Limited() {
		limits.Private = path.Join(cache, "sandboxes", cfg.Home.Profile)
		if launcher, err = remote.Program(ctx); err != nil {
			return Place{}, fmt.Errorf("the path limits cannot be enforced on host %s: %w", b.Name(), err)
		}
		limits.Homes = append(limits.Homes, launcher) // whoever could replace it would be free
	}
	place.Sandbox = sandbox.Wrap(b.Host, limits, launcher)
	place.Host = place.Sandbox
	if limits, err = place.Sandbox.Limits(ctx); err != nil {
		return Place{}, err
	}
	missing, err := b.missingPaths(ctx, limits)
	if err != nil {
		return Place{}, err
	}
	place.Notices = append(place.Notices, missing...)

	starts := []string{place.Dir, cmp.Or(workdir, place.Dir)}
	for _, entry := range limits.Terminal.Allowed {
		starts = append(starts, entry.Path)
	}
	for _, dir := range starts {
		if enters, err := place.Sandbox.Enters(ctx, dir); err != nil {
			return Place{}, err
		} else if !enters {
			continue
		}
		if dir != place.Dir && b.settings.Cwd != config.Defaults().Terminal.Cwd {
			place.Notices = append(place.Notices, "terminal.cwd is not a folder within the path limits, so the shell starts in "+dir)
		}
		place.Dir = dir
		return place, nil
	}
	first := limits.Terminal.Allowed[0]
	return Place{}, fmt.Errorf("%s names no folder to work in: create %s on host %s, or change the setting", first.Setting, first.Path, b.Name())
}

// from leaves ~ for the host to expand.
func from(dir, name string) string {
	if path.IsAbs(name) || strings.HasPrefix(name, "~") || host.HasDrive(name) && host.HasDrive(dir) {
		return name
	}
	return path.Join(dir, name)
}

// respell keeps a path within an agent.workdir of ~/app there, though a container has another ~.
func respell(name, written, workdir string) string {
	if rest, within := strings.CutPrefix(path.Clean(name)+"/", path.Clean(written)+"/"); within && strings.HasPrefix(written, "~") {
		return path.Join(workdir, rest)
	}
	return name
}

// pathLimits gives each tool its own list, else agent.workdir, else the other tools' lists,
// else the workspace.
func pathLimits(cfg *config.Config, startDir, workdir string) sandbox.Limits {
	entries := func(setting string, names ...string) (list []sandbox.Entry) {
		for _, name := range names {
			if name != "" {
				list = append(list, sandbox.Entry{Path: from(cmp.Or(workdir, startDir), respell(name, cfg.Agent.Workdir, workdir)), Setting: setting})
			}
		}
		return list
	}
	var listed sandbox.Scope
	own := func(tool string, lists config.PathLimits) sandbox.Scope {
		scope := sandbox.Scope{
			Tool:     tool,
			Allowed:  entries("tools."+tool+".allowed_paths", lists.AllowedPaths...),
			ReadOnly: entries("tools."+tool+".read_only_paths", lists.ReadOnlyPaths...),
		}
		listed.Allowed, listed.ReadOnly = append(listed.Allowed, scope.Allowed...), append(listed.ReadOnly, scope.ReadOnly...)
		return scope
	}
	limits := sandbox.Limits{
		Terminal: own("terminal", cfg.Tools.Terminal),
		File:     own("file", cfg.Tools.File),
		Code:     own("code_execution", cfg.Tools.CodeExecution),
		Writes:   entries("HERMES_WRITE_SAFE_ROOT", filepath.SplitList(cfg.Var("HERMES_WRITE_SAFE_ROOT"))...),
		Homes:    hermesHomes(cfg),
		Private:  cfg.Home.Path("sandboxes", "local"),
		KeepEnv:  cfg.Terminal.EnvPassthrough,
	}
	workspace, fallback := cfg.Terminal.Sandbox == config.SandboxWorkspace, listed.Allowed
	limits.Accounts = workspace && !limits.Terminal.Limited() && (workdir != "" || len(listed.Allowed) == 0)
	if workdir != "" {
		fallback = entries("agent.workdir", workdir)
	} else if workspace && len(fallback) == 0 {
		fallback = entries("terminal.sandbox", startDir)
	}
	for _, scope := range []*sandbox.Scope{&limits.Terminal, &limits.File, &limits.Code} {
		if scope.Limited() {
			continue
		}
		if scope.Allowed = fallback; len(scope.ReadOnly) == 0 {
			scope.ReadOnly = listed.ReadOnly
		}
	}
	return limits
}

func hermesHomes(cfg *config.Config) []string {
	return slices.Compact([]string{cfg.Home.Dir, cfg.Home.Root, "~/.hermes"})
}

// missingPaths tells of each listed path that is not there, which is most often a typo.
func (b backend) missingPaths(ctx context.Context, limits sandbox.Limits) (notices []string, _ error) {
	files, err := b.Files(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range slices.Concat(limits.Terminal.Allowed, limits.Terminal.ReadOnly, limits.File.Allowed, limits.File.ReadOnly, limits.Code.Allowed, limits.Code.ReadOnly, limits.Writes) {
		if _, err := files.Stat(entry.Path); errors.Is(err, fs.ErrNotExist) {
			if notice := entry.Setting + " names " + entry.Path + ", which does not exist"; !slices.Contains(notices, notice) {
				notices = append(notices, notice)
			}
		}
	}
	return notices, nil
}
