package filetool

import (
	"os"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	long := strings.Repeat("中", 2000)
	for name, test := range map[string]struct {
		content string
		args    readArgs
		want    readResult
	}{
		"BOM and CRLF": {content: bom + "a\r\n\r\nb", want: readResult{Content: "1|a\n2|\n3|b", TotalLines: 3}},
		"page":         {"a\nb\nc", readArgs{Offset: 2, Limit: 1}, readResult{Content: "2|b", TotalLines: 3, Truncated: true, Hint: "Continue with offset=3."}},
		"last page":    {"a\nb\n", readArgs{Offset: 2, Limit: 1}, readResult{Content: "2|b", TotalLines: 2}},
		"past the end": {"a\nb", readArgs{Offset: 9}, readResult{TotalLines: 2, Hint: "The offset is past the end: the file has 2 lines."}},
		"empty":        {want: readResult{Hint: "The file is empty."}},
		"long lines":   {strings.Repeat(strings.Repeat(long, 9)+"\n", 2) + long, readArgs{Offset: 2}, readResult{Content: "2|" + long + "... [truncated]\n3|" + long, TotalLines: 3}},
		"binary":       {content: "a\x00", want: readResult{IsBinary: true, Hint: "This is not text; inspect it with a program in the terminal."}},
		"Latin-1": {content: "caf\xe9\n", want: readResult{Content: `1|caf\xe9`, TotalLines: 1,
			Hint: `The file is not UTF-8: other bytes appear as \xNN. Read it with iconv in the terminal.`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tree{"f": test.content})
			test.args.Path, test.want.FileSize = "f", int64(len(test.content))
			f.equal(f.call("read_file", test.args), test.want)
		})
	}
}

func TestReadIsBounded(t *testing.T) {
	f := newFixture(t, tree{"wide": strings.Repeat(strings.Repeat("x", 1000)+"\n", 200), "line": strings.Repeat("x", 20_000), "config.yaml": ""})
	f.equal(f.call("read_file", readArgs{Path: "wide"}).(readResult).Hint, "Continue with offset=100.")
	f.must(os.Truncate(f.path("line"), 2<<30))
	f.equal(f.call("read_file", readArgs{Path: "line"}).(readResult).Hint, "Line 1 is over 16 MiB long, so reading stopped there.")
	f.must(os.Truncate(f.path("wide"), 2<<30))
	page := f.call("read_file", readArgs{Path: "wide", Limit: 1}).(readResult)
	f.equal([]any{page.TotalLines, page.Truncated}, []any{0, true})
	f.refuses("read_file", readArgs{Path: "/dev/zero"}, "is a device")
	f.refuses("read_file", readArgs{Path: "."}, "is a directory")
	f.equal(f.call("read_file", readArgs{Path: "Config.yml"}).(readResult).SimilarFiles, []string{f.path("config.yaml")})
}

func BenchmarkRead200Lines(b *testing.B) {
	f := newFixture(b, tree{"f": strings.Repeat("an ordinary line of source code, about this long\n", 200)})
	for b.Loop() {
		f.call("read_file", readArgs{Path: "f"})
	}
}
