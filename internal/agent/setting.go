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
)

const dirKey = "dir"

// settle gives the turn its system prompt and its shell. A session that is resumed in the same
// setting gets the same prompt, byte for byte, and the directory that its shell was last in.
func (r *run) settle(ctx context.Context) error {
	facts, err := r.Host.Facts(ctx)
	if err != nil {
		return err
	}
	files, err := r.Host.Files(ctx)
	if err != nil {
		return err
	}
	if r.shell == nil {
		if r.Dir, err = files.Resolve(host.Abs(facts, facts.Home, r.Dir)); err != nil {
			return err
		}
		if !isDir(files, r.Dir) {
			return fmt.Errorf("the working directory %s is not a folder on host %s: create it, or change terminal.cwd", r.Dir, r.Host.Name())
		}
	}
	setting := prompt.Setting{Host: r.Host.Name(), Facts: facts, Dir: r.Dir, OnDemand: r.Tools.OnDemand()}
	key := fmt.Sprint(setting, r.NoRules)
	if r.system, err = r.Sessions.Prompt(r.ID, key); err != nil {
		return err
	}
	lastDir, err := r.Sessions.State(r.ID, dirKey)
	if err != nil {
		return err
	}
	r.savedDir = cmp.Or(lastDir, r.Dir)
	if r.system == "" || lastDir == "" || !isDir(files, lastDir) {
		lastDir = r.Dir
	}
	if r.shell == nil {
		r.shell = shell.New(r.Host, lastDir, r.ShellEnv)
		r.hinted, r.granted = map[string]bool{}, map[string]bool{}
	}
	if err := r.saveDir(); err != nil || r.system != "" {
		return err
	}
	if r.NoRules {
		r.system = prompt.Build("", nil, setting)
	} else {
		r.system = prompt.Build(r.Soul(r.notice), r.reader(files).Context(r.Dir), setting)
	}
	r.system = r.Masker.Mask(r.system)
	return r.Sessions.SavePrompt(r.ID, key, r.system)
}

func isDir(files host.FS, dir string) bool {
	info, err := files.Stat(dir)
	return err == nil && info.IsDir()
}

func (r *run) saveDir() error {
	if r.shell.Dir() == r.savedDir {
		return nil
	}
	r.savedDir = r.shell.Dir()
	return r.Sessions.SetState(r.ID, dirKey, r.savedDir)
}

// hints returns the instruction files of folders that a call was the first to reach.
func (r *run) hints(ctx context.Context, effects []tool.Effect) (found []prompt.File) {
	if r.NoRules {
		return nil
	}
	for _, effect := range effects {
		dir := path.Dir(effect.Target)
		if effect.Kind == tool.Execute {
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
