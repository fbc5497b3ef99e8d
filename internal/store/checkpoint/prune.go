package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Status is what a store holds.
type Status struct {
	Bytes, LegacyBytes int64
	Projects           []Project // the latest used first
}

// Project is one directory's part of the store.
type Project struct {
	Dir       string
	Touched   time.Time
	Orphan    bool // the directory is gone
	Snapshots []Snapshot

	key string
}

// legacy names the repositories that the Python Hermes kept before it had one store.
const legacy = `cd "$base" 2>/dev/null || exit 0
	set --
	for old in legacy-* ????????????????; do [ ! -d "$old" ] || set -- "$@" "$old"; done
`

const statusScript = legacy + `
	section legacy; [ $# = 0 ] || du -sk "$@"; printf '\000'
	[ -d store ] || exit 0
	section used; du -sk store; printf '\000'
	for file in store/projects/*.json; do
		[ -f "$file" ] || continue
		key=${file##*/}; key=${key%.json}
		section "project$key"; cat "$file"; printf '\000'
		history "$key"
	done`

func sumDu(output string) (bytes int64) {
	for line := range strings.Lines(output) {
		kb, _ := strconv.ParseInt(append(strings.Fields(line), "")[0], 10, 64)
		bytes += kb << 10
	}
	return bytes
}

// Status measures the store.
func (s *Store) Status(ctx context.Context) (Status, error) {
	found, err := s.run(ctx, step{script: statusScript})
	if err != nil {
		return Status{}, err
	}
	files, err := s.Host.Files(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{Bytes: sumDu(found.first("used")), LegacyBytes: sumDu(found.first("legacy"))}
	for name := range found {
		if key, isProject := strings.CutPrefix(name, "project"); isProject {
			var record project
			_ = json.Unmarshal([]byte(found.first(name)), &record) // a damaged one counts as old
			_, err := files.Stat(path.Join("/", record.Workdir))
			status.Projects = append(status.Projects, Project{
				Dir: record.Workdir, Touched: time.Unix(int64(record.LastTouch), 0), Orphan: errors.Is(err, fs.ErrNotExist),
				Snapshots: parseHistory(record.Workdir, found["log"+key]), key: key,
			})
		}
	}
	slices.SortFunc(status.Projects, func(a, b Project) int { return b.Touched.Compare(a.Touched) })
	return status, nil
}

func (s *Store) quota() int64 { return int64(s.Settings.MaxTotalSizeMB) << 20 }

// sweepScript takes cuts, then "--", then projects to drop. Our objects stay loose, so freeing
// them takes no space; only the Python Hermes makes packs.
const sweepScript = `[ -f "$store/HEAD" ] || exit 0
	cd "$store" || exit
	while [ "$1" != -- ]; do echo "$1" >>shallow; shift; done
	shift
	for key; do git update-ref -d "refs/hermes/$key" && rm -f "indexes/$key" "projects/$key.json" || exit; done
	rm -f indexes/*.input indexes/*.lock indexes/*.now shallow.lock
	for pack in objects/pack/*.pack; do [ ! -f "$pack" ] || git repack -q -a -d || exit; break; done
	git prune --expire=now || exit
	set -- $(du -sk .)
	echo "$1" >used-kb
	printf '%s\000' "$1"`

// sweep ends histories at cuts, drops projects, frees what nothing needs, and returns the store's size.
func (s *Store) sweep(ctx context.Context, cuts, drops []string) (int64, error) {
	found, err := s.run(ctx, step{script: sweepScript, args: slices.Concat(cuts, []string{"--"}, drops)})
	return sumDu(found.first("")), err
}

// makeRoom drops the oldest snapshots until need more bytes fit, and returns the store's size.
// Each directory keeps its newest.
func (s *Store) makeRoom(ctx context.Context, need int64, keep string) (int64, error) {
	full := fmt.Errorf("it needs up to %.1f MB, and checkpoints.max_total_size_mb (%d) leaves no room for that", float64(need)/(1<<20), s.Settings.MaxTotalSizeMB)
	if need > s.quota() {
		return 0, full
	}
	used, err := s.sweep(ctx, nil, nil)
	if err != nil || used+need <= s.quota() {
		return used, err
	}
	status, err := s.Status(ctx)
	if err != nil {
		return 0, err
	}
	// To cut at a snapshot is to drop the one before it.
	type cut struct {
		at      string
		dropped time.Time
	}
	var cuts []cut
	for _, p := range status.Projects {
		for i := len(p.Snapshots) - 1; i > 0 && p.Snapshots[i].ID != keep; i-- {
			cuts = append(cuts, cut{p.Snapshots[i-1].ID, p.Snapshots[i].Time})
		}
	}
	slices.SortStableFunc(cuts, func(a, b cut) int { return a.dropped.Compare(b.dropped) })
	for batch := range slices.Chunk(cuts, 1+len(cuts)/8) {
		var ids []string
		for _, c := range batch {
			ids = append(ids, c.at)
		}
		if used, err = s.sweep(ctx, ids, nil); err != nil || used+need <= s.quota() {
			return used, err
		}
	}
	return used, full
}

// Prune applies the settings to all that is stored, and returns what there was before.
func (s *Store) Prune(ctx context.Context) (before Status, err error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return before, err
	}
	defer unlock()
	return s.prune(ctx)
}

func (s *Store) prune(ctx context.Context) (Status, error) {
	status, err := s.Status(ctx)
	if err != nil || status.Bytes == 0 {
		return status, err
	}
	var cuts, drops []string
	var left []Project
	for _, p := range status.Projects {
		expired := s.Settings.RetentionDays > 0 && time.Since(p.Touched).Hours() > 24*float64(s.Settings.RetentionDays)
		// A folder that was deleted a moment ago is just what a rollback is for.
		if expired || p.Orphan && s.Settings.DeleteOrphans && time.Since(p.Touched).Hours() >= s.Settings.MinIntervalHours {
			drops = append(drops, p.key)
			continue
		}
		if left = append(left, p); len(p.Snapshots) > s.Settings.MaxSnapshots {
			cuts = append(cuts, p.Snapshots[s.Settings.MaxSnapshots-1].ID)
		}
	}
	used, err := s.sweep(ctx, cuts, drops)
	if err == nil && used > s.quota() {
		if used, err = s.makeRoom(ctx, 0, ""); used > s.quota() { // the quota was lowered, so whole projects go
			for err = nil; err == nil && used > s.quota() && len(left) > 0; left = left[:len(left)-1] {
				used, err = s.sweep(ctx, nil, []string{left[len(left)-1].key})
			}
		}
	}
	if err == nil {
		_, err = s.run(ctx, step{script: `echo "$1" >"$base/.last_prune"`, args: []string{strconv.FormatInt(time.Now().Unix(), 10)}})
	}
	return status, err
}

// Clear deletes the old repositories and, unless legacyOnly, the store.
func (s *Store) Clear(ctx context.Context, legacyOnly bool) error {
	unlock, err := s.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	script := legacy + `rm -rf -- "$@"`
	if !legacyOnly {
		script += " store .last_prune"
	}
	_, err = s.run(ctx, step{script: script})
	return err
}
