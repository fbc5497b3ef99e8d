package host

import (
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// MaxSymlinks is how many links a path may pass through, as in Linux.
const MaxSymlinks = 40

// Trace is FS.Trace for a file system that can read one link at a time. Unlike
// filepath.EvalSymlinks it follows a link whose target is missing, which is where a write through
// that link would land. ReadLink returns "" for what is no link or does not exist; rest is the part
// of the path that would come next.
func Trace(name string, readLink func(name, rest string) (target string, err error)) (resolved string, links []string, _ error) {
	resolved = "/"
	for rest := name; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		next := path.Join(resolved, part)
		if part == "" || part == "." || part == ".." {
			resolved = next
			continue
		}
		target, err := readLink(next, rest)
		if err != nil {
			return "", nil, err
		}
		if target == "" {
			resolved = next
			continue
		}
		if links = append(links, next); len(links) > MaxSymlinks {
			return "", nil, &fs.PathError{Op: "resolve", Path: name, Err: syscall.ELOOP}
		}
		if path.IsAbs(target) {
			resolved = "/"
		}
		rest = target + "/" + rest
	}
	return resolved, links, nil
}
