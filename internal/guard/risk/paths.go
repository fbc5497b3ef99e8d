package risk

import (
	"path"
	"slices"
	"strings"
)

// access is what is done to a file.
type access int

const (
	read     access = 1 << iota
	write           // create, append or edit
	rewrite         // lose what it held
	truncate        // a redirection or tee starts it afresh
	empty           // leave nothing in it
	remove          // delete, or move away
	restrict        // change its mode or owner
	checkout        // git replaces files in it
	wipe            // delete it with all that is below it

	overwrite = write | rewrite | truncate
	change    = write | remove | restrict
)

// pathRule applies to the paths that its patterns name, and to all below them.
// A pattern with a leading slash starts at the root; any other may start at any depth.
type pathRule struct {
	level            Level
	name             string
	access           access
	patterns, except string
	reason           string // follows the path
}

const redirectKey = "overwrite system file via redirection"

func absolute(dir, file string) string {
	if strings.HasPrefix(file, unknown) {
		dir = unknownDir
	} else if path.IsAbs(file) {
		dir = "/"
	}
	full := path.Join(dir, file)
	if rest, ok := strings.CutPrefix(full, "/proc/"); ok { // /proc/PID/root is the root
		if parts := strings.SplitN(rest, "/", 3); len(parts) == 3 && parts[1] == "root" {
			return "/" + parts[2]
		}
	}
	return full
}

func (a *analysis) touch(how access, files ...string) { a.touchAs("", how, files...) }

// touchAs judges access to files. The category covers the findings for which upstream has it.
func (a *analysis) touchAs(category string, how access, files ...string) {
	for _, file := range files {
		if file == "" {
			continue
		}
		if file == unknown && how&truncate != 0 {
			a.unseen("it overwrites a file whose name is only known when it runs")
		}
		for i, dir := range a.dirs {
			if i > 0 && path.IsAbs(file) {
				break
			}
			level := Hardline
			if i > 0 {
				level = Ask // only if an earlier cd failed
			}
			a.touchPath(category, how, absolute(dir, file), level)
		}
	}
}

func (a *analysis) touchPath(category string, how access, full string, gravest Level) {
	a.spend(4 + 2*strings.Count(full, "/") + len(full)/16)
	a.mayChangeFile(how, full)
	if how&write != 0 && !strings.HasPrefix(full, "/dev/") {
		a.written = append(a.written, full)
	}
	parts := strings.Split(full[1:], "/")
	if how&(wipe|remove|restrict) != 0 && a.vital(parts) {
		if how&wipe != 0 {
			a.report(gravest, "wipe-system", "it deletes "+shown(full)+", which the system or the user cannot do without")
		} else if !isGlob(full) && (how&remove != 0 || full != a.home) {
			a.report(Ask, "system-file", shown(full)+" is a folder that the system or the user cannot do without")
		}
	}
	parts = a.ownAsUsual(parts, how)
	inHome := strings.Count(a.home, "/") > 1 && under(a.home, strings.Split(full[1:], "/"))
	for i := range pathRules {
		r := &pathRules[i]
		if r.access&how == 0 || inHome && r.name == "system-file" || !anyPath(r.patterns, parts) || excepted(r.except, parts) {
			continue
		}
		var keys []string
		if covers(category, full) {
			keys = append(keys, category)
		}
		if category == redirectKey && strings.HasPrefix(full, "/etc/") {
			keys = append(keys, "overwrite system config")
		}
		a.report(min(r.level, gravest), r.name, shown(full)+" "+r.reason, keys...)
		return
	}
}

// covers says whether one of upstream's categories for files was meant for this path.
func covers(category, full string) bool {
	switch {
	case strings.Contains(full, "/.hermes/"):
		return false
	case strings.HasPrefix(category, "overwrite system file"):
		return strings.HasPrefix(full, "/etc/") || strings.Contains(full, "/.ssh/")
	}
	return category == "delete in root path" || strings.HasPrefix(full, "/etc/")
}

// vital says whether a path is, or is all that is in, a folder whose loss ends the system or the user's files.
func (a *analysis) vital(parts []string) bool {
	for len(parts) > 0 && (parts[len(parts)-1] == "" || in("* ** .*", parts[len(parts)-1])) {
		parts = parts[:len(parts)-1]
	}
	return len(parts) == 0 || len(parts) == 1 && anyPath(vitalFolders, parts) ||
		len(parts) == strings.Count(a.home, "/") && under(a.home, parts)
}

// ownAsUsual renames the agent's folder to .hermes, under which the table knows it.
func (a *analysis) ownAsUsual(parts []string, how access) []string {
	for _, own := range a.own {
		own = path.Clean(own)
		if under(own, parts) {
			return slices.Concat([]string{unknown, ".hermes"}, parts[strings.Count(own, "/"):])
		}
		if how&remove != 0 && strings.HasPrefix(own, "/"+strings.Join(parts, "/")+"/") {
			a.report(Ask, "agent-state", "it takes away the folder that holds "+own+", the agent's own state")
		}
	}
	return parts
}

func anyPath(patterns string, parts []string) bool {
	for pattern := range strings.SplitSeq(patterns, " ") {
		if under(pattern, parts) {
			return true
		}
	}
	return false
}

// excepted is anyPath without the benefit of the doubt: a glob that may match an exception may match more.
func excepted(patterns string, parts []string) bool {
	plain := slices.Clone(parts)
	for i, part := range plain {
		if isGlob(part) {
			plain[i] = strings.NewReplacer("*", unknown, "?", unknown, "[", unknown).Replace(part)
		}
	}
	return anyPath(patterns, plain)
}

// under says whether a path, which may itself be a glob, is at or below a pattern.
func under(pattern string, parts []string) bool {
	if rest, rooted := strings.CutPrefix(pattern, "/"); rooted {
		return startsWith(rest, parts)
	}
	for i, part := range parts {
		// In an unremarkable folder, * is not taken to mean every remarkable name.
		if pattern != "" && part != "" && (pattern[0] == '*' || pattern[0] == part[0]) && startsWith(pattern, parts[i:]) {
			return true
		}
	}
	return false
}

func startsWith(pattern string, parts []string) bool {
	for _, part := range parts {
		want, rest, more := strings.Cut(pattern, "/")
		if !sameName(want, part) {
			return false
		}
		if pattern = rest; !more {
			return true
		}
	}
	return false
}

func sameName(want, part string) bool {
	if before, after, wild := strings.Cut(want, "*"); wild {
		if strings.HasPrefix(part, before) && strings.HasSuffix(part[len(before):], after) {
			return true
		}
		if before == "" {
			return false
		}
		want = before + after
	}
	return want == part || isGlob(part) && strings.HasPrefix(want, ".") == strings.HasPrefix(part, ".") && matches(part, want)
}

// fresh asks about running a file that this line made: nobody has seen what is in it.
func (a *analysis) fresh(file string) {
	a.spend(len(a.written) * len(a.dirs) / 16)
	for _, dir := range a.dirs {
		full := absolute(dir, file)
		if slices.ContainsFunc(a.written, func(made string) bool { return full == made || strings.HasPrefix(full, made+"/") }) {
			a.report(Ask, "fresh-script", "it runs "+shown(file)+", which the same line downloads or writes")
		}
	}
}
