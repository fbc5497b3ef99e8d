package profile

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/sandbox"
	"hermes/internal/turn"
)

// workspace opens where a member's tools run: a folder of their own on the profile's host, with no network.
func (p *Profile) workspace(ctx context.Context, member turn.Caller, launchDir string) (_ agent.Place, err error) {
	cfg, b := p.Config, p.backends[""]
	var place Place
	if cfg.Team.MemberSandbox == config.SandboxWorkspace {
		if place, err = b.memberSandbox(ctx, cfg, member); err != nil {
			err = fmt.Errorf("a member cannot be held to a workspace on host %s: %w. An admin can set team.member_sandbox: off, "+
				"which makes the host's own user the boundary", b.Name(), err)
		}
	} else {
		place, err = p.Place(ctx, launchDir)
	}
	opened := place.forAgent()
	for _, name := range slices.Concat(cfg.Terminal.EnvPassthrough, slices.Sorted(maps.Keys(forwarded(cfg, b.settings)))) {
		opened.Env = append(opened.Env, name+"=") // these are for admins
	}
	return opened, err
}

func (b backend) memberSandbox(ctx context.Context, cfg *config.Config, member turn.Caller) (Place, error) {
	facts, err := b.Facts(ctx)
	if err != nil {
		return Place{}, err
	} else if facts.Windows() {
		return Place{}, fmt.Errorf("it runs %s", facts.OS)
	}
	name, launcher := member.FileName(), sandbox.Self
	dir := cfg.Home.Path("workspace", "members", name)
	limits := sandbox.Limits{Homes: hermesHomes(cfg), Private: cfg.Home.Path("sandboxes", "members", name), Accounts: true, Guest: true}
	if remote, isRemote := b.Host.(host.Remote); isRemote {
		_, cache, err := remote.Folders(ctx)
		if err == nil {
			launcher, err = remote.Program(ctx)
		}
		if err != nil {
			return Place{}, err
		}
		dir = path.Join(facts.Home, "hermes-members", cfg.Home.Profile, name)
		limits.Private, limits.Homes = path.Join(cache, "members", cfg.Home.Profile, name), append(limits.Homes, launcher)
	}
	allowed := []sandbox.Entry{{Path: dir, Setting: "team.member_sandbox"}}
	limits.Terminal, limits.File, limits.Code = sandbox.Scope{Allowed: allowed}, sandbox.Scope{Allowed: allowed}, sandbox.Scope{Allowed: allowed}
	limits.Terminal.Tool, limits.File.Tool, limits.Code.Tool = "terminal", "file", "code_execution"
	files, err := b.Files(ctx)
	if err == nil {
		err = files.MkdirAll(dir, 0o700)
	}
	box := sandbox.Wrap(b.Host, limits, launcher)
	return Place{Host: box, Sandbox: box, Dir: dir}, err
}
