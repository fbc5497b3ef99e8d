package agent

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"hermes/internal/agent/prompt"
	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

const dirKey = "dir"

// settle gives the turn its system prompt and its shell. A session that is resumed in the same
// setting gets the same prompt, byte for byte, and the directory that its shell was last in.
func (r *run) settle(ctx context.Context, caller turn.Caller) error {
	facts, err := r.Host.Facts(ctx)
	if err != nil {
		return err
	}
	files, err := r.Host.Files(ctx)
	if err != nil {
		return err
	}
	if r.shell == nil {
		dir, err := startDir(ctx, r.Place)
		if err != nil {
			return err
		}
		r.Dir = dir
	}
	setting := prompt.Setting{Host: r.Host.Name(), Facts: facts, Dir: r.Dir, OnDemand: r.Tools.OnDemand(), OtherHosts: r.HostNames}
	key := fmt.Sprint(setting, r.NoRules, r.Personality)
	if r.system, err = r.Sessions.Prompt(r.ID, key); err != nil {
		return err
	}
	lastDir, err := r.Sessions.State(r.ID, dirKey)
	if err != nil {
		return err
	}
	r.savedDir = cmp.Or(lastDir, r.Dir)
	if r.system == "" || lastDir == "" || !host.IsDir(files, lastDir) {
		lastDir = r.Dir
	}
	if r.shell == nil {
		r.shell = shell.New(r.Host, lastDir, r.ShellEnv)
		r.hinted, r.granted, r.named = map[string]bool{}, map[string]bool{}, map[string]*shell.Shell{}
	}
	if err := r.saveDir(); err != nil || r.system != "" {
		return err
	}
	if r.NoRules {
		r.system = prompt.Build("", nil, []string{r.Personality}, setting)
	} else {
		r.system = prompt.Build(r.Soul(r.notice), r.reader(files).Context(r.Dir), append(r.Notes(caller, facts.OS, r.Tools, r.notice), r.Personality), setting)
	}
	r.system = r.Masker.Mask(r.system)
	r.Sessions.SavePrompt(r.ID, key, r.system)
	return nil
}

// startDir resolves and checks a place's directory on its own host.
func startDir(ctx context.Context, place Place) (string, error) {
	facts, err := place.Host.Facts(ctx)
	if err != nil {
		return "", err
	}
	files, err := place.Host.Files(ctx)
	if err != nil {
		return "", err
	}
	dir, err := files.Resolve(host.Abs(facts, facts.Home, place.Dir))
	if err == nil && !host.IsDir(files, dir) {
		err = fmt.Errorf("the working directory %s is not a folder on host %s: create it, or change terminal.cwd", dir, place.Host.Name())
	}
	return dir, err
}

func (r *run) saveDir() error {
	if r.shell.Dir() == r.savedDir {
		return nil
	}
	r.savedDir = r.shell.Dir()
	return r.Sessions.SetState(r.ID, dirKey, r.savedDir)
}

// hints returns the instruction files of folders that a call was the first to reach.
func (r *run) hints(ctx context.Context, outcome tool.Outcome) (found []prompt.File) {
	if r.NoRules || outcome.Elsewhere {
		return nil
	}
	for _, effect := range outcome.Effects {
		dir := path.Dir(effect.Target)
		if !effect.OnFile() {
			dir = r.shell.Dir()
		}
		if effect.Kind == tool.Change || dir == r.Dir || r.hinted[dir] {
			continue
		}
		// A host that fails now will fail the next call too, which says so.
		if files, err := r.Host.Files(ctx); err == nil {
			found = append(found, r.reader(files).Hints(r.Dir, dir, r.hinted)...)
		}
	}
	return found
}
