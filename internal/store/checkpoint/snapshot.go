package checkpoint

import (
	"context"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// leftOut names what a whole snapshot does not enter: repositories' own data, and what is
// installed or built. Each snapshot records the list that it was made with.
const leftOut = ".git .hg .svn node_modules .venv venv __pycache__ .cache .tox .mypy_cache .pytest_cache .ruff_cache .next .gradle .terraform target"

// Snapshot is a directory at one moment.
type Snapshot struct {
	ID, Dir, Reason string
	Time            time.Time

	tree string
	scope
}

// scope says which paths a snapshot speaks for, so that a file which it lacks is known either
// not to have existed or not to have been saved. It is kept in the commit's message. The zero
// value, which the Python Hermes's snapshots have, speaks for none.
type scope struct {
	whole   bool            // the tree was walked
	gaps    bool            // some folder in it could not be listed
	leftOut []string        // names that the walk did not enter
	named   map[string]bool // looked at one by one
	skipped map[string]bool // too large, or unreadable
	private map[string]bool // others could not read them, which git does not record
}

func newScope() scope {
	return scope{named: map[string]bool{}, skipped: map[string]bool{}, private: map[string]bool{}}
}

func (s scope) walks(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if slices.Contains(s.leftOut, part) {
			return false
		}
	}
	return s.whole
}

func (s scope) covers(name string) bool {
	return !s.skipped[name] && (s.named[name] || !s.gaps && s.walks(name))
}

// Covers tells whether restoring the snapshot would put the file at an absolute path back as it was.
func (s Snapshot) Covers(file string) bool {
	name, inside := relative(s.Dir, file)
	return inside && s.covers(name)
}

func relative(dir, file string) (string, bool) {
	return strings.CutPrefix(file, strings.TrimSuffix(dir, "/")+"/")
}

// Within tells whether file is dir or lies below it.
func Within(dir, file string) bool {
	_, below := relative(dir, file)
	return below || dir == file
}

func (s *Store) isOwn(dir, name string) bool {
	file := path.Join(dir, name)
	return slices.ContainsFunc(s.Own, func(own string) bool { return Within(own, file) })
}

func (s scope) String() string {
	var lines []string
	if s.whole {
		lines = append(lines, "Whole-But: "+strings.Join(s.leftOut, " ")+"\n")
	}
	if s.gaps {
		lines = append(lines, "Gaps: yes\n")
	}
	for label, names := range s.lists() {
		for name := range names {
			lines = append(lines, label+": "+strconv.QuoteToASCII(name)+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func (s scope) lists() map[string]map[string]bool {
	return map[string]map[string]bool{"Named": s.named, "Skipped": s.skipped, "Private": s.private}
}

func (s Snapshot) message() string {
	return s.Reason + "\n\nTime: " + s.Time.UTC().Format(time.RFC3339Nano) + "\n" + s.String()
}

func parseHistory(dir string, records []string) (history []Snapshot) {
	for _, record := range records {
		fields := strings.SplitN(record, " ", 4)
		if len(fields) < 4 {
			continue
		}
		seconds, _ := strconv.ParseInt(fields[2], 10, 64)
		reason, body, _ := strings.Cut(fields[3], "\n")
		s := Snapshot{ID: fields[0], tree: fields[1], Dir: dir, Reason: reason, Time: time.Unix(seconds, 0), scope: newScope()}
		lists := s.lists()
		for line := range strings.SplitSeq(body, "\n") {
			switch label, value, _ := strings.Cut(line, ": "); label {
			case "Time":
				s.Time, _ = time.Parse(time.RFC3339Nano, value)
			case "Whole-But":
				s.whole, s.leftOut = true, strings.Fields(value)
			case "Gaps":
				s.gaps = true
			default:
				if name, err := strconv.Unquote(value); err == nil && lists[label] != nil {
					lists[label][name] = true
				}
			}
		}
		history = append(history, s)
	}
	return history
}

// List returns the snapshots of a resolved directory, newest first.
func (s *Store) List(ctx context.Context, dir string) ([]Snapshot, error) {
	found, err := s.run(ctx, step{dir: dir, script: `history "$key"`})
	return parseHistory(dir, found["log"+keyOf(dir)]), err
}
