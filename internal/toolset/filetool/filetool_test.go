package filetool

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"hermes/internal/config"
	"hermes/internal/host/local"
	"hermes/internal/host/shell"
	"hermes/internal/tool"
	"hermes/internal/toolset/shelltool"
)

type tree = map[string]string

type fixture struct {
	testing.TB
	dir   string
	env   *tool.Env
	tools []tool.Tool
}

func newFixture(t testing.TB, files tree) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{t, dir, &tool.Env{Shell: shell.New(local.New([]string{"HOME=" + dir}), dir, nil)}, Tools(config.Defaults())}
	f.must(err)
	for name, content := range files {
		f.must(os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
		f.must(os.WriteFile(f.path(name), []byte(content), 0o644))
	}
	return f
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func (f *fixture) prepare(name string, args any) (tool.Call, error) {
	arguments, err := json.Marshal(args)
	f.must(err)
	for _, t := range f.tools {
		if t.Name == name {
			return t.Prepare(f.Context(), f.env, arguments)
		}
	}
	panic(name)
}

func (f *fixture) try(name string, args any) (any, error) {
	call, err := f.prepare(name, args)
	if err != nil {
		return nil, err
	}
	return call.Run(f.Context())
}

func (f *fixture) call(name string, args any) any {
	f.Helper()
	result, err := f.try(name, args)
	f.must(err)
	return result
}

func (f *fixture) refuses(name string, args any, reason string) {
	f.Helper()
	if _, err := f.try(name, args); err == nil || !strings.Contains(err.Error(), reason) {
		f.Errorf("%s %+v: got %v, want an error with %q", name, args, err, reason)
	}
}

// holds checks every file, so that a leftover temporary one fails too.
func (f *fixture) holds(want tree) {
	f.Helper()
	got := tree{}
	f.must(fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var data []byte
			data, err = os.ReadFile(f.path(name))
			got[name] = string(data)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		f.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAlwaysSentToolsStaySmall(t *testing.T) {
	size := 0
	for _, tool := range append(Tools(config.Defaults()), shelltool.Tools(config.Defaults(), "")...) {
		if !tool.OnDemand {
			size += len(tool.Name) + len(tool.Description) + len(tool.Schema())
		}
	}
	if t.Log(size); size >= 3000 {
		t.Errorf("descriptions and schemas take %d bytes", size)
	}
}

func TestEffectsAreResolved(t *testing.T) {
	f := newFixture(t, tree{"real/sub/a": "a\n"})
	f.must(os.Symlink("real/sub", f.path("link")))
	f.must(os.Symlink("real/sub/a", f.path("alias")))
	call, err := f.prepare("patch", patchArgs{Patch: v4a("*** Update File: alias\n-a\n+b\n*** Add File: ~/link/../new\n+n\n*** Delete File: alias")})
	f.must(err)
	f.equal(call.Effects, []tool.Effect{
		{Kind: tool.Write, Target: f.path("real/sub/a")}, {Kind: tool.Write, Target: f.path("real/new")}, {Kind: tool.Delete, Target: f.path("alias")},
	})
	_, err = call.Run(t.Context())
	f.must(err)
	f.holds(tree{"real/sub/a": "b\n", "real/new": "n\n"})

	call, err = f.prepare("write_file", writeArgs{Path: "later/x", Content: "x"})
	f.must(err)
	f.must(os.Symlink("real", f.path("later")))
	if _, err := call.Run(t.Context()); err == nil {
		t.Error("a write followed a link that appeared after its effects were declared")
	}
}

func TestLiveDatabasesAreNotOpened(t *testing.T) {
	f := newFixture(t, tree{"state.db": "word", "state.db-wal": "word", "example.com.db": "word"})
	f.must(os.Symlink("state.db", f.path("alias")))
	f.refuses("read_file", readArgs{Path: "alias"}, "live database")
	f.refuses("write_file", writeArgs{Path: "state.db-wal"}, "live database")
	f.refuses("patch", patchArgs{Patch: v4a("*** Delete File: state.db")}, "live database")
	f.equal(f.search(searchArgs{Pattern: "word", OutputMode: "files_only"}).Files, []string{f.path("example.com.db")})
}
