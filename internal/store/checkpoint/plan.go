package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"hermes/internal/host"
)

// Git's modes.
const (
	modeLink       = "120000"
	modeExecutable = "100755"
	modeRepository = "160000"
)

// entry is a file as git knows it. The zero value is no file.
type entry struct{ mode, id string }

// change is what a restore does to one file.
type change struct {
	name     string
	from, to entry
	private  bool
}

// plan is what restoring a snapshot takes.
type plan struct {
	whole   bool
	changes []change
	left    []error // files that must stay as they are
}

func parseEntries(records []string, idField int) map[string]entry {
	entries := make(map[string]entry, len(records))
	for _, record := range records {
		head, name, _ := strings.Cut(record, "\t")
		if fields := strings.Fields(head); len(fields) == 3 && fields[0] != modeRepository {
			entries[name] = entry{fields[0], fields[idField]}
		}
	}
	return entries
}

// wanted returns each file as it was at target. A file that target does not cover, and that a
// tool changed later, comes from the first snapshot that saved it.
func (s *Store) wanted(ctx context.Context, target Snapshot) (map[string]change, error) {
	history, err := s.List(ctx, target.Dir)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(history, func(old Snapshot) bool { return old.ID == target.ID })
	if at < 0 {
		return nil, errors.New("that checkpoint is gone; list them again")
	}
	sources, ids := []Snapshot{target}, []string{target.ID}
	for _, later := range slices.Backward(history[:at]) {
		if len(later.named) > 0 {
			sources, ids = append(sources, later), append(ids, later.ID)
		}
	}
	found, err := s.run(ctx, step{args: ids, script: `for id; do section "$id"; git ls-tree -rz "$id" || exit; done`})
	want := map[string]change{}
	for name, to := range parseEntries(found[target.ID], 2) {
		want[name] = change{name: name, to: to, private: target.private[name]}
	}
	for i, source := range sources {
		entries := parseEntries(found[source.ID], 2)
		for name := range source.named {
			if _, decided := want[name]; !decided && !target.skipped[name] && source.covers(name) && (i == 0 || !target.covers(name)) {
				want[name] = change{name: name, to: entries[name], private: source.private[name]}
			}
		}
	}
	return want, err
}

// currentScript names each file's content without storing any.
const currentScript = `enter
	GIT_INDEX_FILE=$index.now flags=--info-only
	trap 'rm -f "$index.now" "$index.now.input"' EXIT
	rm -f "$index.now" "$index.now.lock"
	[ ! -f "$index" ] || cp -p "$index" "$index.now" || exit
	` + updateIndex + `git ls-files -sz`

// plan compares target with what is there now: all of it, or the file or folder named only.
func (s *Store) plan(ctx context.Context, target Snapshot, only string) (plan, error) {
	want, err := s.wanted(ctx, target)
	if err != nil {
		return plan{}, err
	}
	chosen := func(name string) bool { return (only == "" || Within(only, name)) && !s.isOwn(target.Dir, name) }
	maps.DeleteFunc(want, func(name string, _ change) bool { return !chosen(name) })
	// Upstream's snapshots are of whole trees, though they do not say so.
	p := plan{whole: target.whole || len(target.named) == 0}
	v, err := s.survey(ctx, target.Dir, p.whole, slices.Collect(maps.Keys(want)))
	if err != nil {
		return p, err
	}
	if _, err := s.measure(ctx, v); err != nil {
		return p, err
	}
	found, err := s.run(ctx, v.step(currentScript, ""))
	if err != nil {
		return p, err
	}
	current := parseEntries(found[""], 1)
	for name := range current {
		if _, decided := want[name]; !decided && chosen(name) && target.covers(name) {
			want[name] = change{name: name}
		}
	}
	if only != "" && len(want) == 0 {
		return p, fmt.Errorf("that checkpoint does not hold %s", path.Join(target.Dir, only))
	}
	for _, name := range slices.Sorted(maps.Keys(want)) {
		c := want[name]
		if c.from = current[name]; v.skipped[name] {
			p.left = append(p.left, fmt.Errorf("%s: it cannot be saved first, being too large, unreadable or out of reach", name))
		} else if c.from != c.to {
			p.changes = append(p.changes, c)
		}
	}
	return p, nil
}

// contents calls use with the stored bytes that each change leads to.
func (s *Store) contents(ctx context.Context, changes []change, use func(change, []byte)) error {
	var ids strings.Builder
	for _, c := range changes {
		if c.to.id != "" {
			ids.WriteString(c.to.id + "\n")
		}
	}
	return s.stream(ctx, step{script: "git cat-file --batch", input: ids.String()}, func(out *bufio.Reader) error {
		for _, c := range changes {
			if c.to.id == "" {
				use(c, nil)
				continue
			}
			var size int
			if _, err := fmt.Fscanf(out, c.to.id+" blob %d\n", &size); err != nil {
				return fmt.Errorf("the store has lost %s: %w", c.name, err)
			}
			data := make([]byte, size+1)
			if _, err := io.ReadFull(out, data); err != nil {
				return err
			}
			use(c, data[:size])
		}
		return nil
	})
}

// Diff shows what has changed since target, which is what restoring it would undo.
func (s *Store) Diff(ctx context.Context, target Snapshot) (string, error) {
	const maxText, maxFile = 20_000, 256 << 10
	unlock, err := s.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	files, err := s.Tools.Files(ctx)
	if err != nil {
		return "", err
	}
	p, err := s.plan(ctx, target, "")
	if err != nil {
		return "", err
	}
	var text strings.Builder
	var more int
	err = s.contents(ctx, p.changes, func(c change, then []byte) {
		if text.Len() > maxText {
			more++
			return
		}
		var now []byte
		var err error
		verb := "changed"
		if c.from.id == "" {
			verb = "deleted"
		} else if c.from.mode != modeLink {
			now, err = host.ReadFile(files, path.Join(target.Dir, c.name), maxFile)
		}
		if c.to.id == "" {
			verb = "added"
		}
		fmt.Fprintf(&text, "%s: %s\n", verb, c.name)
		if err == nil && len(then) <= maxFile && c.from.mode != modeLink && c.to.mode != modeLink && !bytes.Contains(slices.Concat(then, now), []byte{0}) {
			if diff := udiff.Unified("then/"+c.name, "now/"+c.name, string(then), string(now)); len(diff) <= maxText {
				text.WriteString(diff)
			}
		}
	})
	if more > 0 {
		fmt.Fprintf(&text, "and %d more files\n", more)
	}
	for _, left := range p.left {
		fmt.Fprintf(&text, "would stay: %v\n", left)
	}
	return strings.TrimSuffix(text.String(), "\n"), err
}
