//go:build unix

package filetool

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"hermes/internal/host"
)

func TestWrite(t *testing.T) {
	f := newFixture(t, tree{"dos": bom + "a\r\n", "gbk": "\xd6\xd0\n", "utf16": "\xff\xfea\x00"})
	f.equal(f.call("write_file", writeArgs{"a/b/new", "中"}), writeResult{BytesWritten: 3, DirsCreated: true, changes: changes{{Path: f.dir + "/a/b/new", After: "中"}}})
	f.call("write_file", writeArgs{"dos", "x\ny\n"})
	f.refuses("write_file", writeArgs{"gbk", "中"}, "not UTF-8")
	f.refuses("write_file", writeArgs{"utf16", "a"}, "not UTF-8")
	f.refuses("write_file", writeArgs{"a", ""}, "is a directory")
	f.refuses("write_file", writeArgs{"c/", ""}, "names a directory")
	f.must(syscall.Mkfifo(f.path("fifo"), 0o600))
	f.refuses("write_file", writeArgs{"fifo", ""}, "named pipe")
	f.holds(tree{"a/b/new": "中", "dos": bom + "x\r\ny\r\n", "gbk": "\xd6\xd0\n", "utf16": "\xff\xfea\x00"})
}

func TestWriteKeepsIdentity(t *testing.T) {
	f := newFixture(t, tree{"target": "old", "one": "old"})
	f.must(os.Symlink("target", f.path("link")))
	f.must(os.Link(f.path("one"), f.path("two")))
	f.must(os.Chmod(f.path("target"), 0o660))
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		f.must(os.Chown(f.path("target"), owner, owner))
	}
	f.call("write_file", writeArgs{"link", "new"})
	info, err := os.Stat(f.path("target"))
	f.must(err)
	f.equal([]any{info.Mode(), int(info.Sys().(*syscall.Stat_t).Uid)}, []any{fs.FileMode(0o660), owner})
	for _, content := range []string{"much longer", "short", ""} {
		f.call("write_file", writeArgs{"one", content})
		f.holds(tree{"target": "new", "one": content, "two": content})
	}
}

// mountedFS refuses to rename onto one file, as for a bind mount.
type mountedFS struct {
	host.FS
	mounted string
}

func (m mountedFS) Rename(from, to string) error {
	if to == m.mounted {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.EBUSY}
	}
	return m.FS.Rename(from, to)
}

func (f *fixture) mount(name string) host.FS {
	files, err := f.env.Shell.Host().Files(f.Context())
	f.must(err)
	return mountedFS{files, f.path(name)}
}

func TestWriteInPlaceWhenRenameFails(t *testing.T) {
	f := newFixture(t, tree{"hosts": "old text"})
	f.must(save(f.mount("hosts"), f.path("hosts"), "new"))
	f.holds(tree{"hosts": "new"})
}

func TestFailedCommitIsUndone(t *testing.T) {
	before := tree{"updated": "u", "deleted": "d", "moved": "m"}
	f := newFixture(t, before)
	c := newChangeset(f.mount("last"))
	f.must(c.update(f.path("updated"), func(string) (string, error) { return "changed", nil }))
	f.must(c.remove(f.path("deleted"), ""))
	f.must(c.remove(f.path("moved"), f.path("x/y/moved")))
	f.must(c.add(f.path("x/added"), "a"))
	f.must(c.add(f.path("last"), "l"))
	if c.commit() == nil {
		t.Fatal("the commit succeeded")
	}
	f.holds(before)
	if _, err := os.Stat(f.path("x")); err == nil {
		t.Error("a new directory remains")
	}
}
