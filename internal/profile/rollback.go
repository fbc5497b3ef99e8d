package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/host"
	"hermes/internal/store/checkpoint"
)

// Checkpoints is the numbered list that a person picks from: the snapshots of the directory
// where tools start and of those that a session has saved, newest first.
type Checkpoints struct {
	Store *checkpoint.Store // on the profile's own host

	profile *Profile
	start   site
	places  map[string]Place
	entries []checkpointEntry
}

type checkpointEntry struct {
	checkpoint.Snapshot
	store *checkpoint.Store
}

// OpenCheckpoints is for a surface that runs in launchDir. The session may be blank.
func (p *Profile) OpenCheckpoints(ctx context.Context, launchDir, session string) (_ *Checkpoints, err error) {
	place, err := p.Place(ctx, launchDir)
	if err != nil {
		return nil, err
	}
	c := &Checkpoints{profile: p, places: map[string]Place{place.Host.Name(): place}}
	if err := c.load(ctx, place, launchDir, session); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Checkpoints) load(ctx context.Context, place Place, launchDir, session string) (err error) {
	p := c.profile
	c.start.Host = place.Host.Name()
	if c.start.Dir, err = resolveOn(ctx, place.Host, "~", place.Dir+"/."); err != nil {
		return err
	}
	sites, err := p.sitesOf(session)
	if err != nil {
		return err
	}
	for _, at := range append(slices.DeleteFunc(sites, func(at site) bool { return at == c.start }), c.start) {
		b, err := p.backendNamed(at.Host)
		if err != nil {
			continue // nothing there can be restored
		}
		if _, open := c.places[at.Host]; !open {
			if c.places[at.Host], err = b.place(ctx, p.Config, launchDir); err != nil {
				return err
			}
		}
		if c.Store, err = p.checkpointStore(ctx, b, c.places[at.Host].Host, at.Dir); err != nil {
			return err
		}
		snapshots, err := c.Store.List(ctx, at.Dir)
		if err != nil {
			return fmt.Errorf("checkpoints cannot be read: %w", err)
		}
		for _, snapshot := range snapshots {
			c.entries = append(c.entries, checkpointEntry{snapshot, c.Store})
		}
	}
	slices.SortStableFunc(c.entries, func(a, b checkpointEntry) int { return b.Time.Compare(a.Time) })
	return nil
}

// resolveOn resolves all but the last part of a name that starts from dir.
func resolveOn(ctx context.Context, on host.Host, dir, name string) (string, error) {
	facts, err := on.Facts(ctx)
	if err != nil {
		return "", err
	}
	files, err := on.Files(ctx)
	if err != nil {
		return "", err
	}
	parent, base := path.Split(host.Join(facts, host.Join(facts, "/", dir), strings.TrimRight(name, "/")))
	parent, err = files.Resolve(parent)
	return path.Join(parent, base), err
}

// Close releases the sandboxes.
func (c *Checkpoints) Close() (err error) {
	for _, place := range c.places {
		err = errors.Join(err, place.Close())
	}
	return err
}

// List is the list as people see it.
func (c *Checkpoints) List() string {
	if len(c.entries) == 0 {
		return "There are no checkpoints of " + c.start.Dir + "."
	}
	lines := []string{"Checkpoints of " + c.start.Dir + ", newest first:"}
	for i, entry := range c.describe() {
		lines = append(lines, fmt.Sprintf("%3d  %s  %s", i+1, entry.When, entry.Reason))
	}
	return strings.Join(lines, "\n")
}

func (c *Checkpoints) pick(number string) (checkpointEntry, error) {
	if n, err := strconv.Atoi(number); err == nil && n >= 1 && n <= len(c.entries) {
		return c.entries[n-1], nil
	}
	return checkpointEntry{}, fmt.Errorf("there is no checkpoint %s. %s", number, c.List())
}

// Restore restores the entry with that number, or one file or folder of it.
func (c *Checkpoints) Restore(ctx context.Context, number, file string) (report string, changed int, err error) {
	entry, err := c.pick(number)
	if err == nil && file != "" {
		file, err = resolveOn(ctx, entry.store.Tools, entry.Dir, file)
	}
	if err != nil {
		return "", 0, err
	}
	if changed, err = entry.store.Restore(ctx, entry.Snapshot, file); changed > 0 {
		report = fmt.Sprintf("Restored %d file(s) in %s to how they were %s. Checkpoint 1 now undoes this.", changed, entry.Dir, entry.Reason)
	} else if err == nil {
		report = cmp.Or(file, entry.Dir) + " is already as it was then; nothing changed."
	}
	return report, changed, err
}

func (r *request) rollback(ctx context.Context) (reply string, err error) {
	c, err := r.profile.OpenCheckpoints(ctx, r.opening.Dir, r.Session())
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	first, rest, _ := strings.Cut(r.args, " ")
	switch rest = strings.Trim(strings.TrimSpace(rest), `"'`); {
	case first == "" && !r.profile.Config.Checkpoints.Enabled:
		return c.List() + "\nCheckpoints are off: start with --checkpoints, or set checkpoints.enabled.", nil
	case first == "":
		return c.List(), nil
	case strings.EqualFold(first, "diff"):
		entry, err := c.pick(cmp.Or(rest, "1"))
		if err != nil {
			return "", err
		}
		diff, err := entry.store.Diff(ctx, entry.Snapshot)
		if diff == "" && err == nil {
			diff = "Nothing has changed since then."
		}
		return diff, err
	}
	reply, changed, err := c.Restore(ctx, first, rest)
	if err != nil || rest != "" || changed == 0 {
		return reply, err
	}
	// Undoing a rollback takes back no turn, since none led to it.
	if entry, _ := c.pick(first); !entry.BeforeRestore() {
		if message, err := r.undoTurn(); err != nil {
			reply += "\nNo turn was undone: " + err.Error()
		} else {
			reply += fmt.Sprintf("\nUndid the turn %.80q.", message.Text)
		}
	}
	return reply, nil
}

// CheckCheckpoints says why the profile's own host cannot keep checkpoints, if it cannot.
func (p *Profile) CheckCheckpoints(ctx context.Context) error {
	b := p.backends[""]
	store, err := p.checkpointStore(ctx, b, b.Host, "/")
	if err != nil {
		return err
	}
	return store.Check(ctx)
}
