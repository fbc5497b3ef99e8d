package checkpoint

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"hermes/internal/host"
)

// survey is how a directory differs from its index, which is its newest snapshot.
type survey struct {
	scope
	sections
	dir              string
	history          []Snapshot
	changed, removed []string
	indexBytes       int64
}

// permit refuses a resolved path that is ours, or that the file tools may not change.
func (s *Store) permit(files host.FS, file string) error {
	if s.isOwn(file, "") {
		return errors.New("it is Hermes's own state")
	}
	if limits, limited := files.(host.Permitter); limited {
		return limits.Permit(file, true)
	}
	return nil
}

// reach is permit for a name in dir, which no symlink may lead to.
func (s *Store) reach(files host.FS, dir, name string) error {
	file := path.Join(dir, name)
	if parent, err := files.Resolve(path.Dir(file)); err != nil {
		return err
	} else if parent != path.Dir(file) || !Within(dir, file) {
		return errors.New("a folder on the way to it is now a symlink")
	}
	return s.permit(files, file)
}

func (s *Store) survey(ctx context.Context, dir string, whole bool, names []string) (*survey, error) {
	v, err := s.look(ctx, dir, whole, names, true)
	if err == nil && v.gaps && len(names) > 0 {
		return s.look(ctx, dir, whole, names, false)
	}
	return v, err
}

// look is one try at a survey. Trusting the walk spares looking at each name that it passes.
func (s *Store) look(ctx context.Context, dir string, whole bool, names []string, trustWalk bool) (*survey, error) {
	files, err := s.Tools.Files(ctx)
	if err != nil {
		return nil, err
	}
	v := &survey{dir: dir, scope: newScope()}
	var tests []string
	if whole {
		if err := s.permit(files, dir); err != nil {
			return nil, err
		}
		v.whole, v.leftOut = true, strings.Fields(leftOut)
		tests = s.pruneTests(dir)
	}
	var listed []string
	for _, name := range names {
		switch {
		case trustWalk && v.walks(name) && !s.isOwn(dir, name):
		case slices.Contains(strings.Split(strings.ToLower(name), "/"), ".git"), s.reach(files, dir, name) != nil:
			v.skipped[name] = true
		case !v.named[name]:
			v.named[name], listed = true, append(listed, name)
		}
	}
	args := slices.Concat([]string{strconv.Itoa(s.Settings.MaxFileSizeMB << 20), strconv.Itoa(len(listed))}, listed, tests)
	if v.sections, err = s.run(ctx, step{script: surveyScript, dir: dir, args: args}); err != nil {
		return nil, err
	}
	v.history, v.gaps = parseHistory(dir, v.sections["log"+keyOf(dir)]), v.sections["unlisted"] != nil
	v.compare()
	return v, nil
}

// pruneTests is what find must not enter.
func (s *Store) pruneTests(dir string) (tests []string) {
	for name := range strings.FieldsSeq(leftOut) {
		tests = append(tests, "-o", "-name", name)
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	for _, own := range s.Own {
		if name, inside := relative(dir, own); inside {
			tests = append(tests, "-o", "-path", "./"+literal.Replace(name))
		}
	}
	return tests[1:]
}

func (v *survey) compare() {
	current := make(map[string]bool, len(v.sections["indexed"])) // true while the index is up to date
	for _, name := range v.sections["indexed"] {
		current[name] = true
	}
	for _, name := range v.sections["stale"] {
		current[name] = false
	}
	for _, record := range v.sections["files"] {
		kind, name := record[0], strings.TrimPrefix(record[1:], "./")
		if kind == 'l' {
			v.skipped[name] = true
			continue
		}
		if kind == 'p' {
			v.private[name] = true
		}
		if !current[name] {
			v.changed = append(v.changed, name)
		}
		delete(current, name)
		v.indexBytes += int64(len(name)) + 100
	}
	v.removed = slices.Collect(maps.Keys(current))
}

// measure drops the changed files that cannot be read, and returns the most disk space that
// saving the rest can take.
func (s *Store) measure(ctx context.Context, v *survey) (int64, error) {
	const block = 4096
	need := 3*v.indexBytes + int64(len(v.String())) + 8*block // the index, the list of names and the trees, the commit, small files
	if len(v.changed) == 0 {
		return need + v.treeBlocks()*block, nil
	}
	found, err := s.run(ctx, step{dir: v.dir, input: nulTerminated(v.changed), script: `enter
		xargs -0 /bin/sh -c 'for f; do [ -h "./$f" ] || [ -r "./$f" ] || printf "u%s\000" "$f"; done
			printf s; ls -lndq -- "$@" 2>/dev/null; printf "\000"' sh`})
	for _, record := range found[""] {
		if record[0] == 'u' {
			v.skipped[record[1:]], v.removed = true, append(v.removed, record[1:])
			continue
		}
		for line := range strings.Lines(record) {
			if fields := strings.Fields(line); len(fields) > 4 {
				size, _ := strconv.ParseInt(fields[4], 10, 64)
				need += (size + size/500 + 100 + block) / block * block // what does not compress grows a little
			}
		}
	}
	v.changed = slices.DeleteFunc(v.changed, func(name string) bool { return v.skipped[name] })
	trees := v.treeBlocks()
	return need + (trees+min(256, trees+int64(len(v.changed))))*block, err // objects lie in up to 256 folders
}

func (v *survey) treeBlocks() int64 {
	folders := map[string]bool{".": true}
	for _, name := range slices.Concat(v.changed, v.removed) {
		for dir := path.Dir(name); !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	return int64(len(folders))
}

// updateIndex applies a survey to an index. The input is the removed names, the changed ones and
// any text, and $1 and $2 say where in it the first two end. The flags are for update-index.
const updateIndex = `
	input=$GIT_INDEX_FILE.input
	cat >"$input" || exit
	[ "$1" = 0 ] || head -c "$1" "$input" | git update-index -z --force-remove --stdin || exit
	head -c "$2" "$input" | tail -c "+$(($1 + 1))" | git update-index -z --add --remove --replace $flags --stdin || exit
`

func (v *survey) step(script, text string, args ...string) step {
	removed := nulTerminated(v.removed)
	names := removed + nulTerminated(v.changed)
	return step{script: script, dir: v.dir, input: names + text, args: append([]string{strconv.Itoa(len(removed)), strconv.Itoa(len(names))}, args...)}
}
