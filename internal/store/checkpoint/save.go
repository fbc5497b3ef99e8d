package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Request says what to save.
type Request struct {
	Dir    string // resolved
	Reason string
	Whole  bool     // all of Dir, or else only Files
	Files  []string // resolved paths in Dir to save, even where a whole snapshot would not
	// Extend is the ID of a snapshot to add to, if that is still the newest. What it covers stays as it was.
	Extend string

	keep string // the ID of a snapshot that must not be dropped
}

// project is projects/KEY.json. Its times are Unix seconds.
type project struct {
	Workdir   string  `json:"workdir"`
	CreatedAt float64 `json:"created_at"`
	LastTouch float64 `json:"last_touch"`
}

// A commit named in the file "shallow" has no parents, which ends a history without rewriting it.
const commitScript = `enter
	: >"$index.busy" && echo "$3" >"$store/used-kb" && printf %s "$4" >"$store/projects/$key.json" || exit
	` + updateIndex + `
	tree=$(git write-tree) || exit
	if [ "$tree" != "$5" ]; then
		commit=$(tail -c "+$(($2 + 1))" "$input" | git commit-tree "$tree" ${6:+-p "$6"}) && git update-ref "$ref" "$commit" || exit
		[ -z "$7" ] || echo "$7" >>"$store/shallow"
		printf '%s\000' "$commit"
	fi
	rm -f "$input" "$index.busy"`

// Save returns a snapshot of things as they are: a new one, or the newest if nothing has changed.
func (s *Store) Save(ctx context.Context, request Request) (Snapshot, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	defer unlock()
	return s.save(ctx, request)
}

func (s *Store) save(ctx context.Context, request Request) (Snapshot, error) {
	var names []string
	for _, file := range request.Files {
		if name, inside := relative(request.Dir, file); inside {
			names = append(names, name)
		}
	}
	v, err := s.survey(ctx, request.Dir, request.Whole, names)
	if err != nil {
		return Snapshot{}, err
	}
	if !v.whole && len(v.named) == 0 {
		return Snapshot{}, errors.New("it is outside the path limits, inside .git, or Hermes's own state")
	}
	next := Snapshot{Dir: v.dir, Reason: strings.Join(strings.Fields(fmt.Sprintf("%.100s", request.Reason)), " "), Time: time.Now()}
	older := v.history
	if len(older) > 0 && older[0].ID == request.Extend {
		v.extend(older[0].scope)
		next.Reason, next.Time, older = older[0].Reason, older[0].Time, older[1:]
	}
	need, err := s.measure(ctx, v)
	if err != nil {
		return Snapshot{}, err
	}
	usedKB, err := strconv.ParseInt(v.first("used"), 10, 64)
	used := usedKB << 10
	if err != nil || used+need > s.quota() {
		if used, err = s.makeRoom(ctx, need, request.keep); err != nil {
			return Snapshot{}, err
		}
		kept, err := s.List(ctx, v.dir)
		if err != nil {
			return Snapshot{}, err
		}
		older = older[:max(0, len(older)-len(v.history)+len(kept))]
	}
	next.scope = v.scope
	if next, err = s.commit(ctx, v, next, older, request.keep, used+need); err != nil || request.keep != "" {
		return next, err
	}
	pruned, _ := strconv.ParseFloat(v.first("pruned"), 64)
	if s.Settings.AutoPrune && time.Since(time.Unix(int64(pruned), 0)).Hours() >= s.Settings.MinIntervalHours {
		if _, err := s.prune(ctx); err != nil {
			return next, fmt.Errorf("it was saved, but old checkpoints could not be pruned: %w", err)
		}
	}
	return next, nil
}

// extend narrows the survey to what an earlier one did not look at, and joins their scopes.
func (v *survey) extend(earlier scope) {
	settled := func(name string) bool { return earlier.skipped[name] || earlier.covers(name) }
	v.changed, v.removed = slices.DeleteFunc(v.changed, settled), nil
	for label, names := range v.lists() {
		maps.DeleteFunc(names, func(name string, _ bool) bool { return settled(name) })
		maps.Copy(names, earlier.lists()[label])
	}
	if earlier.whole {
		v.whole, v.gaps, v.leftOut = true, earlier.gaps, earlier.leftOut
	}
	for _, name := range v.sections["indexed"] {
		v.indexBytes += int64(len(name)) + 100
	}
}

// commit writes next on top of older, and cuts the history to max_snapshots.
func (s *Store) commit(ctx context.Context, v *survey, next Snapshot, older []Snapshot, keep string, used int64) (Snapshot, error) {
	now := float64(time.Now().Unix())
	record := project{CreatedAt: now}
	_ = json.Unmarshal([]byte(v.first("project")), &record) // a damaged one is replaced
	record.Workdir, record.LastTouch = v.dir, now
	encoded, _ := json.Marshal(record) // only strings and numbers

	var sameTree, parent, oldest string
	if keep == "" && len(v.history) > 0 && v.history[0].String() == next.String() {
		sameTree = v.history[0].tree
	}
	kept := max(s.Settings.MaxSnapshots-1, 1+slices.IndexFunc(older, func(old Snapshot) bool { return old.ID == keep }))
	if kept > 0 && len(older) > 0 {
		if parent = older[0].ID; len(older) > kept {
			oldest = older[kept-1].ID
		}
	}
	found, err := s.run(ctx, v.step(commitScript, next.message(), strconv.FormatInt(used>>10+1, 10), string(encoded), sameTree, parent, oldest))
	if err != nil {
		return Snapshot{}, err
	}
	if next.ID = found.first(""); next.ID == "" {
		return v.history[0], nil
	}
	return next, nil
}
