package profile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"hermes/internal/guard/risk"
	"hermes/internal/host"
	"hermes/internal/store/checkpoint"
	"hermes/internal/tool"
)

// checkpointStore is the profile's store on a backend, which the tools see as limited.
func (p *Profile) checkpointStore(ctx context.Context, b backend, limited host.Host, dir string) (*checkpoint.Store, error) {
	home := p.Config.Home
	store := &checkpoint.Store{Host: b.Host, Tools: limited, Dir: home.Path("checkpoints"), Locks: home.Path("checkpoints"), Settings: p.Config.Checkpoints}
	facts, err := b.Facts(ctx)
	if err != nil {
		return nil, err
	} else if facts.OS == "windows" {
		return nil, fmt.Errorf("checkpoints need a POSIX sh, and host %s runs Windows", b.Name())
	}
	own := p.agent.Gate.Own()
	store.Own = append([]string{own.Root, own.Dir, path.Join(facts.Home, ".hermes")}, own.Elsewhere...)
	if remote, isRemote := b.Host.(host.Remote); isRemote {
		_, cache, err := remote.Folders(ctx)
		if err != nil {
			return nil, err
		}
		store.Dir, store.Own = path.Join(cache, "checkpoints", home.Profile), append(store.Own, cache)
	} else {
		store.Own = append(store.Own, resolved(store.Dir))
	}
	if checkpoint.Within(path.Join(own.Dir, "workspace"), dir) { // people's files, though in the home
		store.Own = slices.DeleteFunc(store.Own, func(own string) bool { return checkpoint.Within(own, dir) })
	}
	return store, nil
}

func (p *Profile) backendNamed(name string) (backend, error) {
	for _, key := range slices.Sorted(maps.Keys(p.backends)) {
		if p.backends[key].Name() == name {
			return p.backends[key], nil
		}
	}
	return backend{}, fmt.Errorf("this profile no longer has host %s", name)
}

// site is a resolved directory on the host of that name.
type site struct{ Host, Dir string }

// sitesKey is the session's state that lists where it has made snapshots.
const sitesKey = "checkpoints"

func (p *Profile) sitesOf(session string) (sites []site, _ error) {
	encoded, err := p.Sessions.State(session, sitesKey)
	if err == nil && encoded != "" {
		err = json.Unmarshal([]byte(encoded), &sites)
	}
	return sites, err
}

func (p *Profile) rememberSite(session string, at site) error {
	const maxSites = 20
	sites, err := p.sitesOf(session)
	if err != nil || slices.Contains(sites, at) {
		return err
	}
	encoded, _ := json.Marshal(append(sites[max(0, len(sites)-maxSites+1):], at)) // only strings
	return p.Sessions.SetState(session, sitesKey, string(encoded))
}

// turnCheckpoints is what one turn has saved.
type turnCheckpoints struct {
	profile *Profile
	start   site // not resolved
	saved   map[site]checkpoint.Snapshot
	tried   map[site]bool // as a whole
	told    map[string]bool
}

// checkpoints is agent.Conversation.Checkpoints for a conversation that starts at place.
func (p *Profile) checkpoints(place Place) func() func(context.Context, *tool.Env, []tool.Effect) {
	if !p.Config.Checkpoints.Enabled || place.fleeting {
		return nil
	}
	return func() func(context.Context, *tool.Env, []tool.Effect) {
		t := &turnCheckpoints{p, site{place.Host.Name(), place.Dir}, map[site]checkpoint.Snapshot{}, map[site]bool{}, map[string]bool{}}
		return t.before
	}
}

func (t *turnCheckpoints) before(ctx context.Context, env *tool.Env, effects []tool.Effect) {
	tell := func(what string, why error) {
		text := "no checkpoint of " + what + ": " + why.Error()
		if errors.Is(why, checkpoint.ErrNoGit) {
			text = "checkpoints are off: " + why.Error()
		}
		if !t.told[text] && ctx.Err() == nil {
			t.told[text] = true
			env.Notice(text)
		}
	}
	requests, err := t.requests(ctx, env, effects, tell)
	if err != nil {
		tell("this call", err)
	}
	for _, request := range requests {
		if err := t.save(ctx, env, *request, tell); err != nil {
			tell(request.Dir, err)
		}
	}
}

func (t *turnCheckpoints) save(ctx context.Context, env *tool.Env, request checkpoint.Request, tell func(string, error)) error {
	at := site{env.Shell.Host().Name(), request.Dir}
	request.Whole = request.Whole && !t.tried[at]
	request.Files, request.Extend = slices.DeleteFunc(request.Files, t.saved[at].Covers), t.saved[at].ID
	if t.tried[at] = t.tried[at] || request.Whole; !request.Whole && len(request.Files) == 0 {
		return nil
	}
	b, err := t.profile.backendNamed(at.Host)
	if err != nil {
		return err
	}
	store, err := t.profile.checkpointStore(ctx, b, env.Shell.Host(), at.Dir)
	if err != nil {
		return err
	}
	request.Reason = t.profile.agent.Masker.Mask(request.Reason)
	snapshot, err := store.Save(ctx, request)
	if snapshot.ID == "" && request.Whole && len(request.Files) > 0 {
		tell("all of "+at.Dir, err)
		request.Whole = false
		snapshot, err = store.Save(ctx, request)
	}
	if snapshot.ID == "" {
		return err
	}
	t.saved[at] = snapshot
	for _, file := range slices.DeleteFunc(request.Files, snapshot.Covers) {
		tell(file, errors.New("it is over checkpoints.max_file_size_mb, unreadable, inside .git, or Hermes's own"))
	}
	return errors.Join(err, t.profile.rememberSite(env.Session, at))
}

// requests sorts what effects may change by the directory that it is saved under: where the
// conversation started if it lies there, else where the call runs, else its own folder.
func (t *turnCheckpoints) requests(ctx context.Context, env *tool.Env, effects []tool.Effect, tell func(string, error)) ([]*checkpoint.Request, error) {
	on := env.Shell.Host()
	facts, err := on.Facts(ctx)
	if err != nil {
		return nil, err
	}
	var reason string
	var dirs, written []string
	var named risk.Changes
	for _, effect := range effects {
		switch effect.Kind {
		case tool.Execute:
			named = risk.MayChange(effect.Target, risk.Place{Dir: effect.Dir, Home: facts.Home})
			reason, dirs = effect.Target, named.Dirs
		case tool.Script:
			reason, dirs = "a script", []string{cmp.Or(effect.Dir, env.Shell.Dir())}
		case tool.Write, tool.Delete:
			reason, written = "changing "+path.Base(effect.Target), append(written, effect.Target)
		}
	}
	if len(dirs)+len(written) == 0 {
		return nil, nil
	}
	files, err := on.Files(ctx)
	if err != nil {
		return nil, err
	}
	g := &grouping{files: files, reason: "before " + reason, home: facts.Home}
	g.home = g.resolve(facts.Home)
	if on.Name() == t.start.Host {
		g.addRoot(host.Abs(facts, facts.Home, t.start.Dir))
	}
	g.addRoot(env.Shell.Dir())
	for _, dir := range dirs {
		if dir = g.resolve(dir); g.tooBroad(dir) {
			tell("all of "+dir, errors.New("a home or root folder is never saved whole, only the files that a call names"))
		} else if g.root(dir) != "" || host.IsDir(g.files, dir) {
			g.addRoot(dir)
			g.request(g.root(dir)).Whole = true
		}
	}
	for _, file := range written {
		g.addFile(file)
	}
	g.addNamed(named)
	return g.requests, nil
}

// grouping builds one call's requests.
type grouping struct {
	files        host.FS
	home, reason string
	roots        []string
	requests     []*checkpoint.Request
}

func (g *grouping) resolve(name string) string {
	if real, err := g.files.Resolve(name); err == nil {
		return real
	}
	return name // the store refuses it
}

func (g *grouping) tooBroad(dir string) bool { return checkpoint.Within(dir, g.home) || dir == "/" }

func (g *grouping) addRoot(dir string) {
	if slices.Contains(g.roots, dir) {
		return
	}
	if dir = g.resolve(dir); !g.tooBroad(dir) {
		g.roots = append(g.roots, dir)
	}
}

func (g *grouping) root(name string) string {
	if i := slices.IndexFunc(g.roots, func(root string) bool { return checkpoint.Within(root, name) }); i >= 0 {
		return g.roots[i]
	}
	return ""
}

func (g *grouping) request(dir string) *checkpoint.Request {
	if i := slices.IndexFunc(g.requests, func(r *checkpoint.Request) bool { return r.Dir == dir }); i >= 0 {
		return g.requests[i]
	}
	g.requests = append(g.requests, &checkpoint.Request{Dir: dir, Reason: g.reason})
	return g.requests[len(g.requests)-1]
}

func (g *grouping) addFile(file string) {
	dir := g.root(file)
	whole := dir != ""
	if !whole {
		for dir = path.Dir(file); dir != "/" && !host.IsDir(g.files, dir); {
			dir = path.Dir(dir)
		}
		if !checkpoint.Within(dir, file) || dir == "/" { // the limits hide the folders above it
			dir = path.Dir(file)
		}
	}
	request := g.request(dir)
	request.Whole, request.Files = request.Whole || whole, append(request.Files, file)
}

// addNamed adds the existing files that a command names, and the folders that it removes.
func (g *grouping) addNamed(named risk.Changes) {
	const maxNamed = 20 // each costs round trips
	for _, name := range named.Files[:min(len(named.Files), maxNamed)] {
		info, err := g.files.Stat(name)
		switch {
		case err != nil || strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/sys/"):
		case info.Mode().IsRegular():
			g.addFile(g.resolve(name))
		case info.IsDir() && slices.Contains(named.Removed, name):
			if dir := g.resolve(name); g.root(dir) == "" && !g.tooBroad(dir) {
				g.request(dir).Whole = true
			}
		}
	}
}
