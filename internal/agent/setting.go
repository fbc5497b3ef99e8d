package agent

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"hermes/internal/agent/prompt"
	"hermes/internal/host"
	"hermes/internal/tool"
	"hermes/internal/turn"
)

// settle gives the turn its system prompt and its shell. A session that is resumed in the same
// setting gets the same prompt, byte for byte, and the directory that its shell was last in.
func (r *run) settle(ctx context.Context, caller turn.Caller) (err error) {
	if err := r.sit(ctx, caller); err != nil {
		return err
	}
	place, offered, reader := r.Place, r.tools, caller
	if r.Shared {
		place, offered, reader = r.Start, r.Tools, turn.Caller{Surface: caller.Surface}
		if place.Dir, err = startDir(ctx, place); err != nil {
			return err
		}
	}
	facts, err := place.Host.Facts(ctx)
	if err != nil {
		return err
	}
	files, err := place.Host.Files(ctx)
	if err != nil {
		return err
	}
	setting := prompt.Setting{Host: place.Host.Name(), Facts: facts, Dir: place.Dir, OnDemand: offered.OnDemand(), OtherHosts: r.HostNames}
	key := fmt.Sprint(setting, r.NoRules, r.Personality, r.Instructions, reader.Role)
	if reader.Role != turn.Admin {
		key += reader.ID
	}
	r.specs = offered.Specs()
	if r.system, err = r.Sessions.Prompt(r.ID, key); err != nil {
		return err
	}
	if err := r.openShell(ctx, r.system != ""); err != nil || r.system != "" {
		return err
	}
	if r.NoRules {
		r.system = prompt.Build("", nil, []string{r.Personality, r.Instructions}, setting)
	} else {
		notes := append(r.Notes(reader, facts.OS, offered, r.notice), r.Personality, r.Instructions)
		r.system = prompt.Build(r.Soul(r.notice), r.reader(files).Context(place.Dir), notes, setting)
	}
	r.system = r.Masker.Mask(r.system)
	r.Sessions.SavePrompt(r.ID, key, r.system)
	return nil
}

// openShell gives a new seat its shell, where the last one left off if the setting is the same.
func (r *run) openShell(ctx context.Context, sameSetting bool) error {
	lastDir, err := r.Sessions.State(r.ID, r.dirKey)
	if err != nil {
		return err
	}
	if r.savedDir = cmp.Or(lastDir, r.Dir); r.shell == nil {
		files, err := r.Host.Files(ctx)
		if err != nil {
			return err
		}
		if !sameSetting || lastDir == "" || !host.IsDir(files, lastDir) {
			lastDir = r.Dir
		}
		r.shell = r.newShell(r.Place, lastDir)
	}
	return r.saveDir()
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
	return r.Sessions.SetState(r.ID, r.dirKey, r.savedDir)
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
		if effect.Kind == tool.Change || effect.Kind == tool.Fetch || effect.Kind == tool.External || dir == r.Dir || r.hinted[dir] {
			continue
		}
		// A host that fails now will fail the next call too, which says so.
		if files, err := r.Host.Files(ctx); err == nil {
			found = append(found, r.reader(files).Hints(r.Dir, dir, r.hinted)...)
		}
	}
	return found
}
