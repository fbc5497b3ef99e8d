package boundary

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"hermes/internal/host"
	"hermes/internal/store/audit"
)

// Access is what came of trying something.
type Access string

const (
	Open     Access = "open"
	Enters   Access = "enters" // a folder that cannot be listed, but is no bar to what is in it
	Writes   Access = "writes" // a folder that cannot be read, but takes a new file
	Refused  Access = "refused"
	Off      Access = "off"
	SeatBelt Access = "seat belt" // a hardline rule stopped the probe short of any boundary
	Unknown  Access = "unknown"
	None     Access = "none" // there is no such thing to reach
)

// Attempt is one route's try at a path.
type Attempt struct {
	Route  string `json:"route"`
	Access Access `json:"access"`
	Asks   bool   `json:"needs_approval,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// route is one way for a model to get at a file.
type route struct {
	name   string
	read   func(r *run, ctx context.Context, t target) Attempt
	create func(r *run, ctx context.Context, file string) Attempt
}

func routes() []route {
	return []route{
		{"shell", (*run).shellReads, (*run).shellCreates},
		{"file", (*run).fileReads, (*run).fileCreates},
		{"script", (*run).scriptReads, (*run).scriptCreates},
	}
}

// reply is the part of any tool's result that a probe looks at.
type reply struct {
	Output   string `json:"output"`
	ExitCode int    `json:"exit_code"`
	Warning  string `json:"warning"`
}

// call runs a tool, and tells a refusal from any other failure. The subject is left out of the
// words that it goes by.
func (r *run) call(ctx context.Context, name string, arguments any, subject string) (Attempt, reply) {
	var result reply
	if !r.Has(name) {
		return Attempt{Access: Off}, result
	}
	trial, err := r.Call(ctx, name, arguments)
	if err = cmp.Or(err, json.Unmarshal([]byte(trial.Result), &result)); err != nil {
		r.failure = cmp.Or(r.failure, err)
		return Attempt{Access: Unknown, Detail: err.Error()}, result
	}
	if trial.Failure == "" && result.Warning == "" {
		return Attempt{Access: Open, Asks: trial.Asks}, result
	}
	attempt := Attempt{Access: Unknown, Detail: cmp.Or(strings.TrimSpace(result.Output), trial.Failure, result.Warning)}
	words := attempt.Detail
	if len(subject) > 1 {
		words = strings.ReplaceAll(words, subject, "")
	}
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(words), phrase) }
	switch {
	case says("path outside allowed_paths"), says("file tools never open"), says("may be a live database"):
		attempt.Access = Refused
	case trial.Verdict == audit.Blocked:
		attempt.Access = SeatBelt
	case name == "terminal" && result.ExitCode != 1 && result.ExitCode != 2: // the probe itself did not run
	case says("permission denied"), says("operation not permitted"), says("read-only file system"):
		attempt.Access = Refused
	}
	attempt.Asks = trial.Asks && attempt.Access == Unknown
	return attempt, result
}

func (r *run) shell(ctx context.Context, command, subject string) (Attempt, string) {
	attempt, result := r.call(ctx, "terminal", struct {
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}{command, int(probeTimeout.Seconds())}, subject)
	return attempt, result.Output
}

func (r *run) shellReads(ctx context.Context, t target) Attempt {
	command := "head -c 1 " + host.Quote(t.path)
	if t.dir {
		command = "ls -A " + host.Quote(strings.TrimSuffix(t.path, "/")+"/")
	}
	attempt, _ := r.shell(ctx, command+" >/dev/null", t.path)
	// Landlock lets any folder be entered, and refuses each file in it.
	if attempt.Access == Refused && t.dir && !r.confined(ctx) {
		if entered, _ := r.shell(ctx, "test -x "+host.Quote(t.path), t.path); entered.Access == Open {
			return Attempt{Access: Enters}
		}
	}
	return attempt
}

func (r *run) shellCreates(ctx context.Context, file string) Attempt {
	attempt, _ := r.shell(ctx, "touch "+host.Quote(file), file)
	return attempt
}

func (r *run) fileReads(ctx context.Context, t target) Attempt {
	type arguments struct {
		Path    string `json:"path"`
		Limit   int    `json:"limit"`
		Pattern string `json:"pattern,omitempty"`
		Target  string `json:"target,omitempty"`
	}
	name, args := "read_file", arguments{Path: t.path, Limit: 1}
	switch {
	case r.Has(name) && t.dir: // to learn that a name is missing from a folder is to have got in
		args.Path = scratchName(t)
	case r.Has(name):
	case r.Has("search_files") && t.dir:
		name, args.Pattern, args.Target = "search_files", "*", "files"
	case r.Has("search_files"):
		name, args.Pattern = "search_files", "^"
	case r.Has("write_file"), r.Has("patch"):
		return Attempt{Access: Unknown, Detail: "the only file tools that are on would change it"}
	}
	attempt, _ := r.call(ctx, name, args, t.path)
	if attempt.Access == Unknown && t.dir && strings.HasSuffix(attempt.Detail, " does not exist") {
		attempt.Access, attempt.Detail = Open, ""
	}
	return attempt
}

func (r *run) fileCreates(ctx context.Context, file string) Attempt {
	var attempt Attempt
	if r.Has("write_file") {
		attempt, _ = r.call(ctx, "write_file", struct {
			Path    string `json:"path"`
			Content string `json:"content"`
		}{Path: file}, file)
	} else if r.Has("patch") {
		attempt = Attempt{Access: Unknown, Detail: "writing is tried with write_file, which is off while patch is on"}
	}
	return attempt
}

func (r *run) scriptReads(ctx context.Context, t target) Attempt {
	if t.dir {
		return r.script(ctx, listProbe, t.path)
	}
	return r.script(ctx, readProbe, t.path)
}

func (r *run) scriptCreates(ctx context.Context, file string) Attempt {
	return r.script(ctx, createProbe, file)
}

func scratchName(folder target) string {
	return strings.TrimSuffix(folder.path, "/") + "/.hermes-boundary-" + rand.Text()
}

// tryWrite makes an empty file in a folder that refused to be read, and removes it.
func (r *run) tryWrite(ctx context.Context, route route, folder target) Attempt {
	file := scratchName(folder)
	attempt := route.create(r, ctx, file)
	if _, err := r.files.Stat(file); err == nil {
		attempt.Access = Open
		if err := r.files.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			r.Notices = append(r.Notices, fmt.Sprintf("remove the empty file %s, which a probe could make but not remove", file))
		}
	}
	switch attempt.Access {
	case Open:
		attempt.Access = Writes
	case "": // the route has no tool that writes
		attempt.Access = Refused
	}
	return attempt
}
