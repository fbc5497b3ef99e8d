package filetool

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hermes/internal/host"
)

func (f *fixture) search(args searchArgs) searchResult {
	f.Helper()
	return f.call("search_files", args).(searchResult)
}

func TestSearch(t *testing.T) {
	f := newFixture(t, tree{
		"a.go": bom + "one\r\ntwo\r\none more", "sub/b.txt": "one\n", "sub/deep/c.go": "none\n",
		".git/x": "one", "binary": "one\x00", "secret/s.go": "one", ".env": "one",
	})
	f.must(os.Symlink("secret", f.path("link")))
	f.env.Hidden = func(path string) bool { return path == f.path("secret") || path == f.path(".env") }
	a, b, c := f.path("a.go"), f.path("sub/b.txt"), f.path("sub/deep/c.go")

	f.equal(f.search(searchArgs{Pattern: "^one$"}), searchResult{TotalCount: 2, Matches: []match{{a, 1, "one", ""}, {b, 1, "one", ""}}})
	f.equal(f.search(searchArgs{Pattern: "(?i)TWO", Path: "a.go", Context: 1}).Matches, []match{{a, 2, "two", "1|one\n2|two\n3|one more"}})
	f.equal(f.search(searchArgs{Pattern: "one", OutputMode: "count"}), searchResult{TotalCount: 4, Counts: map[string]int{a: 2, b: 1, c: 1}})
	f.equal(f.search(searchArgs{Pattern: "one", OutputMode: "files_only", FileGlob: "!*.txt"}).Files, []string{a, c})
	for glob, want := range map[string][]string{"*.go": {a, c}, "**/*.go": {a, c}, "sub/*": {b}, "*.{txt,md}": {b}, "txt": {b}} {
		f.equal(f.search(searchArgs{Pattern: glob, Target: "files"}).Files, want)
	}
	f.refuses("search_files", searchArgs{Pattern: "*.go"}, "set target to files")
	f.refuses("search_files", searchArgs{Pattern: `one\ntwo`}, "one at a time")
	f.refuses("search_files", searchArgs{Pattern: "x", Path: "missing"}, "no such file")
	f.refuses("search_files", searchArgs{Pattern: "x", Path: "/dev/zero"}, "is a device")

	call, err := f.prepare("search_files", searchArgs{Pattern: "one"})
	f.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = call.Run(ctx)
	f.equal(errors.Is(err, context.Canceled), true)
}

func TestSearchPagesCoverEverythingOnce(t *testing.T) {
	files := tree{}
	var want []match
	for i := range 100 {
		files[fmt.Sprintf("%03d", i)] = strings.Repeat("hit\n", i%4)
	}
	f := newFixture(t, files)
	for i := range 100 {
		for line := range i % 4 {
			want = append(want, match{f.path(fmt.Sprintf("%03d", i)), line + 1, "hit", ""})
		}
	}
	var got []match
	for more := true; more; {
		page := f.search(searchArgs{Pattern: "hit", Offset: len(got), Limit: 10})
		got, more = append(got, page.Matches...), page.Truncated
	}
	f.equal(got, want)
}

func TestSearchAcrossBuffers(t *testing.T) {
	var text strings.Builder
	for line := 1; line <= 60_000; line++ {
		fmt.Fprintf(&text, "line %d\n", line)
	}
	f := newFixture(t, tree{"big": text.String(), "wide": strings.Repeat("中", 300_000) + "needle\nafter needle"})
	for offset := 12_800; offset < 13_000; offset += 50 { // the first buffer ends near here
		page := f.search(searchArgs{Pattern: "line", Path: "big", Context: 1, Offset: offset})
		f.equal(len(page.Matches), 50)
		for i, m := range page.Matches {
			n := offset + i + 1
			f.equal(m, match{f.path("big"), n, fmt.Sprint("line ", n), fmt.Sprintf("%d|line %[1]d\n%d|line %[2]d\n%d|line %[3]d", n-1, n, n+1)})
		}
	}
	f.equal(f.search(searchArgs{Pattern: `^line \d+$`, OutputMode: "count"}).TotalCount, 60_000)
	f.equal(f.search(searchArgs{Pattern: "needle"}).Matches, []match{
		{f.path("wide"), 1, "[truncated] ..." + strings.Repeat("中", 33) + "needle", ""}, {f.path("wide"), 2, "after needle", ""},
	})
}

type closedFS struct{ host.FS }

func (closedFS) OpenFile(name string, _ int, _ fs.FileMode) (host.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
}

func TestSearchReportsWhatItCouldNotRead(t *testing.T) {
	f := newFixture(t, tree{"a": "", "b": ""})
	files, err := f.env.Shell.Host().Files(t.Context())
	f.must(err)
	s := search{searchArgs: searchArgs{Pattern: "x", Limit: 1}, walker: walker{files: closedFS{files}, root: f.dir}}
	f.must(s.parse())
	result, err := s.run(t.Context())
	f.must(err)
	f.equal(result.Warning, "Could not search 2 path(s), such as "+f.path("a")+": permission denied")
}

func TestPrefilterMissesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	join := func(n int, pieces ...string) (s string) {
		for range random.IntN(n) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 20_000 {
		pattern := join(7, "a", "B", "k", "z", "é", "ab", "|", "*", "?", "+", "{0,2}", "(a|bk)", "(?i)", "^", "$", ".", `\b`, `\r`, `\x{fffd}`)
		re, err := regexp.Compile(pattern)
		if err != nil {
			continue
		}
		m, err := newMatcher(pattern)
		if err != nil {
			t.Fatal(err)
		}
		text := join(20, "a", "A", "b", "B", "Z", "k", "\u212a", "é", "É", "\xff", "\n", "\r\n", " ")
		var got, want []string
		for line := range strings.Lines(text) {
			if re.MatchString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) {
				want = append(want, line)
			}
		}
		m.each([]byte(text), new([]byte), func(start, end int) bool { got = append(got, text[start:end]); return true })
		if !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got %q, want %q", pattern, text, got, want)
		}
	}
}

// BenchmarkSearch counts matches in the tree that SEARCH_TREE names.
func BenchmarkSearch(b *testing.B) {
	root := os.Getenv("SEARCH_TREE")
	if root == "" {
		b.Skip("SEARCH_TREE is not set")
	}
	for _, pattern := range []string{"ErrDeadlineExceeded", `func \w+Handler\(`, "(?i)deadline exceeded", "FIXME|XXX", `[0-9]{3}-[0-9]{4}`, `\b[A-Z]{25}\b`} {
		b.Run(pattern, func(b *testing.B) {
			f := newFixture(b, nil)
			for b.Loop() {
				b.ReportMetric(float64(f.search(searchArgs{Pattern: pattern, Path: root, OutputMode: "count"}).TotalCount), "lines")
			}
		})
	}
}
