// Package hosttest is the conformance suite that every host passes.
package hosttest

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"testing"

	"hermes/internal/host"
)

// Run tests a host, and a shell on it. Each test calls open for a host and for an empty
// directory there whose path holds no symlink.
func Run(t *testing.T, open func(t *testing.T) (h host.Host, scratchDir string)) {
	for _, test := range append(hostTests(), shellTests()...) {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			h, dir := open(t)
			test.run(newFixture(t, h, dir))
		})
	}
}

type test struct {
	name string
	run  func(*fixture)
}

func hostTests() []test {
	return []test{
		{"process streams and exit code", func(f *fixture) {
			p := f.start(host.Command{Args: []string{"sh", "-c", `cat; pwd; echo "$GIVEN" >&2; exit 7`}, Dir: f.dir, Env: []string{"GIVEN=a 'b'\nc"}})
			_, err := io.WriteString(p.Stdin(), "in\x00\n")
			f.must(err)
			f.must(p.Stdin().Close())
			f.equal(f.readAll(p.Stdout()), "in\x00\n"+f.dir+"\n")
			f.equal(f.readAll(p.Stderr()), "a 'b'\nc\n")
			f.exits(p, 7)
		}},
		{"kill ends the group", func(f *fixture) {
			p := f.start(host.Command{Args: []string{"/bin/sh", "-c", "sleep 300 & echo; wait"}})
			_, err := p.Stdout().Read(make([]byte, 1))
			f.must(err)
			f.must(p.Kill())
			f.exits(p, 137)
			f.equal(f.readAll(p.Stdout()), "") // ends only when sleep has
		}},
		{"pty", func(f *fixture) {
			p := f.start(host.Command{Args: []string{"/bin/sh", "-c", "test -t 0 && echo yes >/dev/tty"}, PTY: true})
			f.equal(f.readAll(p.Stdout()), "yes\r\n")
			f.exits(p, 0)
		}},
		{"files", func(f *fixture) {
			f.must(f.files.MkdirAll(f.dir+"/a/b", 0o755))
			file, err := f.files.OpenFile(f.dir+"/a/new", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			f.must(err)
			_, err = io.WriteString(file, "hello, world")
			f.must(err)
			f.must(file.Truncate(5))
			f.must(file.Chmod(0o640))
			f.must(file.Sync())
			f.must(file.Close())
			f.must(f.files.Rename(f.dir+"/a/new", f.dir+"/a/A"))

			data, err := host.ReadFile(f.files, f.dir+"/a/A", 5)
			f.must(err)
			f.equal(string(data), "hello")
			_, err = host.ReadFile(f.files, f.dir+"/a/A", 4)
			f.is(err, host.ErrTooLarge)
			entries, err := f.files.ReadDir(f.dir + "/a")
			f.must(err)
			var listing []string
			for _, entry := range entries {
				listing = append(listing, fs.FormatDirEntry(entry))
			}
			f.equal(strings.Join(listing, ","), "- A,d b/")
			info, err := f.files.Stat(f.dir + "/a/A")
			f.must(err)
			f.equal(info.Mode(), fs.FileMode(0o640))

			f.must(f.files.Remove(f.dir + "/a/A"))
			_, err = f.files.Stat(f.dir + "/a/A")
			f.is(err, fs.ErrNotExist)
		}},
		{"special files are refused unopened", func(f *fixture) {
			f.expect("mkfifo fifo", "", 0)
			for _, path := range []string{f.dir + "/fifo", f.dir, "/dev/zero"} {
				_, err := host.ReadFile(f.files, path, 100)
				f.is(err, host.ErrNotRegular)
			}
		}},
		{"hard links", func(f *fixture) {
			f.expect(": >one; : >two; ln two twin", "", 0)
			for name, want := range map[string]bool{"one": false, "two": true} {
				inode, err := f.files.Inode(f.dir + "/" + name)
				f.must(err)
				f.equal(inode.Irreplaceable, want)
			}
		}},
		{"resolve", func(f *fixture) {
			f.expect(`mkdir -p a/b; ln -s a/b link; ln -s "$PWD/a/missing" dangling; ln -s loop loop`, "", 0)
			for path, want := range map[string]string{
				"/link/new/file": "/a/b/new/file", "/link/../x": "/a/x", "/dangling": "/a/missing", "/nothing/../link/": "/a/b",
			} {
				got, err := f.files.Resolve(f.dir + path)
				f.must(err)
				f.equal(got, f.dir+want)
			}
			_, links, err := f.files.Trace(f.dir + "/link/../../dangling")
			f.must(err)
			f.equal(strings.Join(links, ","), f.dir+"/link,"+f.dir+"/dangling")
			if _, err := f.files.Resolve(f.dir + "/loop"); err == nil {
				f.Error("a symlink loop resolved")
			}
		}},
	}
}
