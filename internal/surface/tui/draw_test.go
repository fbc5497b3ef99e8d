package tui

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
	"hermes/internal/turn"
)

func testCanvas(width int) canvas {
	return canvas{theme: dark, width: width, tools: "all", lexicon: &lexicon{}}
}

func plainLines(c canvas, items ...*item) (lines []string) {
	for _, it := range items {
		for _, r := range it.rows(c) {
			lines = append(lines, strings.TrimRight(r.plain(), " "))
		}
	}
	return lines
}

func streamed(pieces ...string) (items []*item) {
	s := stream{lexicon: &lexicon{}}
	for _, piece := range pieces {
		items = append(items, s.write(piece)...)
		s.unfinished()
	}
	return append(items, s.close()...)
}

func texts(parts ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 0, 40), func(picked []string) string { return strings.Join(picked, "") })
}

var marks = []string{"\n", "\n\n", " ", "  ", "\t", "- ", "1. ", "> ", "# ", "```", "```sh\n", "~~~", "`", "**", "|", "|a|b|\n|-|-|\n", "[a](b)", "word", "数据库，", "😀", "e\u0301", "\r\n", "/*", `"`}

func TestNothingDrawnSteersTheTerminalOrOverflowsIt(t *testing.T) {
	ours := regexp.MustCompile("\x1b\\[[0-9;]*m")
	hostile := texts(append([]string{"\x1b", "[", "[8m", "]0;x", "\a", "\u009b", "\x9b", "\r", "\b", "\u202e", "&#27;", "&#155;", "\x00"}, marks...)...)
	proptest.Check(t, func(t *rapid.T) {
		text, c := hostile.Draw(t, "text"), testCanvas(rapid.IntRange(40, 100).Draw(t, "width"))
		c.tools, c.reasoning = rapid.SampledFrom([]string{"all", "verbose"}).Draw(t, "tools"), rapid.Bool().Draw(t, "reasoning")
		k := &card{name: text, host: text, summary: text, output: text, failure: text, plan: []step{{Content: text}},
			diffs: []fileDiff{diffOf(turn.FileChange{Path: text, Before: text, After: "x" + text}), {path: text}}}
		items := streamed(text)
		for _, e := range []entry{prose(text), said{text: text}, thought{text: text}, musing(text), notice(text), output(text), banner{text, text, text}, k} {
			items = append(items, &item{entry: e})
		}
		for _, it := range items {
			for _, line := range it.lines(c) {
				shown := ours.ReplaceAllString(line, "")
				if strings.ContainsFunc(shown, unicode.IsControl) || strings.Contains(shown, "\u202e") || strings.Contains(line, "\x1b[8m") || columns(shown) > c.width {
					t.Fatalf("%T drew %q in %d columns", it.entry, line, c.width)
				}
			}
		}
	})
}

func TestAReplyLooksTheSameHoweverItIsCut(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		text, c := texts(marks...).Draw(t, "text"), testCanvas(60)
		var pieces []string
		for piece := range slices.Chunk([]rune(text), rapid.IntRange(1, 7).Draw(t, "size")) {
			pieces = append(pieces, string(piece))
		}
		if whole, cut := plainLines(c, streamed(text)...), plainLines(c, streamed(pieces...)...); !slices.Equal(whole, cut) {
			t.Fatalf("whole: %q\ncut:   %q", whole, cut)
		}
	})
}

func TestWrappingLosesNothing(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		a, b := texts(marks...).Draw(t, "a"), texts(marks...).Draw(t, "b")
		var got strings.Builder
		for _, r := range wrap(row{{bold, a}, {normal, b}}, rapid.IntRange(2, 30).Draw(t, "width")) {
			got.WriteString(r.plain())
		}
		if squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }; squeeze(got.String()) != squeeze(a+b) {
			t.Fatalf("got %q", got.String())
		}
	})
}

func TestMarkdown(t *testing.T) {
	for source, want := range map[string]string{
		"一二三四五六七八九十一二三四，五":                                   "  一二三四五六七八九十一二三\n  四，五",
		"see the file /etc/nginx/nginx.conf":                 "  see the file\n  /etc/nginx/nginx.conf",
		"1. a\n1. b\n   ```\n   x\n\n   y\n   ```\n\nafter":  "  1. a\n  2. b\n       x\n\n       y\n\n  after",
		"text\n```\na\n\n# b\n```\n```\nc":                   "  text\n\n    a\n\n    # b\n\n    c",
		"[bank](http://x.test)":                              "  bank (http://x.test)",
		"|a|b|c|d|\n|-|-|-|-|\n|first|second|third|fourths|": "  a: first\n  b: second\n  c: third\n  d: fourths",
	} {
		for _, items := range [][]*item{streamed(source), {{entry: prose(source)}}} {
			if got := strings.Join(plainLines(testCanvas(30), items...)[1:], "\n"); got != want {
				t.Errorf("%q is drawn as\n%s\nwant\n%s", source, got, want)
			}
		}
	}
}

func TestAFrameDrawsABoundedPartOfAnyReply(t *testing.T) {
	for _, shape := range [][2]string{{"", "word "}, {"", "- item\n"}, {"```\n", "code\n"}, {"```\n", "code "}, {"|a|b|\n|-|-|\n", "|1|2|\n"}, {"", "> quote\n"}} {
		s := stream{lexicon: &lexicon{}}
		s.write(shape[0] + strings.Repeat(shape[1], 50_000) + "x")
		if size := len(strings.Join(plainLines(testCanvas(80), s.unfinished()), "")); size > 8*liveBytes {
			t.Errorf("a frame of %q draws %d bytes", shape, size)
		}
	}
}

func TestHighlighting(t *testing.T) {
	for _, c := range []struct {
		language, code, token string
		want                  style
	}{
		{"bash", `sudo df -h "$DIR" # why`, "df", callable}, {"bash", "echo a#b # why", " # why", muted}, {"SQL", "select 1", "select", keyword},
		{"yaml", "  port: 80", "80", number}, {"json", `{"a": "b"}`, `"b"`, quoted}, {"go", "/* a\nif b */ if", "if b */", muted},
		{"python", "x = \"\"\"a\n\"\"\" if y", "if", keyword}, {"diff", "-old", "-old", bad}, {"unknown", "if 1", "if 1", normal},
	} {
		h, last := (&lexicon{}).highlighter(c.language), row{}
		for line := range strings.SplitSeq(c.code, "\n") {
			if last = h.line(line); last.plain() != line {
				t.Errorf("%q became %q", line, last.plain())
			}
		}
		if !slices.Contains(last, span{c.want, c.token}) {
			t.Errorf("%s: %q is not in style %d: %v", c.language, c.token, c.want, last)
		}
	}
}

func FuzzAReplyFitsTheTerminal(f *testing.F) {
	f.Add(strings.Join(marks, "a"))
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range plainLines(testCanvas(40), streamed(text)...) {
			if strings.ContainsFunc(line, unicode.IsControl) || columns(line) > 40 {
				t.Fatalf("%q drew %q", text, line)
			}
		}
	})
}
