package markup

import (
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"hermes/internal/guard/quote"
)

// tags is a dialect that an XML parser can read back.
func tags(limit int) Dialect {
	escape := func(text string) string { return strings.ReplaceAll(html.EscapeString(text), "\r", "&#13;") }
	return Dialect{
		Limit: limit, Measure: UTF16, Escape: escape,
		Bold: Wrap("<b>", "</b>"), Italic: Wrap("<i>", "</i>"), Strike: Wrap("<s>", "</s>"), Quote: Wrap("<q>", "</q>"),
		Code:      func(text string) string { return "<c>" + escape(text) + "</c>" },
		Link:      func(label, url string) string { return `<a h="` + escape(url) + `">` + label + "</a>" },
		URL:       func(url string) string { return "<u>" + escape(url) + "</u>" },
		CodeBlock: func(_, text string) string { return "<pre>" + escape(text) + "</pre>" },
	}
}

func shown(t *testing.T, markup string) string {
	t.Helper()
	var out strings.Builder
	for decoder := xml.NewDecoder(strings.NewReader(markup)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return out.String()
		} else if err != nil {
			t.Fatalf("%q: %v", markup, err)
		}
		if text, ok := token.(xml.CharData); ok {
			out.Write(text)
		}
	}
}

func TestRendering(t *testing.T) {
	for _, c := range [][2]string{
		{"**a *b* c** ~~d~~ `<e>`", "<b>a <i>b</i> c</b> <s>d</s> <c>&lt;e&gt;</c>"},
		{"one\ntwo\r\nthree\r\n\r\nfour", "one\ntwo\nthree\n\nfour"},
		{"**one\ntwo**", "<b>one</b>\n<b>two</b>"},
		{"这是**「重要」**的，**注意：**内容", "这是<b>「重要」</b>的，<b>注意：</b>内容"},
		{"snake_case_name, ~/a and ~/b, 3~5天或6~8天, 2 * 3", "snake_case_name, ~/a and ~/b, 3~5天或6~8天, 2 * 3"},
		{"<div>\n<b>x</b> <!-- y -->", "&lt;div&gt;\n&lt;b&gt;x&lt;/b&gt; &lt;!-- y --&gt;"},
		{"# Title\ntext", "<b>Title</b>\n\ntext"},
		{`at git://x.test/a: b\_c &lt;`, "at git://x.test/a: b_c &lt;"},
		{"- a\n  - b\n- c\n\n3. d\n4. e", "• a\n  • b\n• c\n\n3. d\n4. e"},
		{"1. run\n   ```sh\n   ls\n   ```\n2. done", "1. run\n<pre>ls</pre>\n2. done"},
		{"> a\n>\n> > b\n\nc", "<q>a\n\nb</q>\n\nc"},
		{"[a **b**](https://x.test/a_(b))", `<a h="https://x.test/a_%28b%29">a <b>b</b></a>`},
		{"[a](src/a.go) ![](https://x.test/p.png) [b](javascript:x)", "a (src/a.go) <u>https://x.test/p.png</u> b (javascript:x)"},
		{"see **https://x.test/__init__.py**, <https://y.test>.", "see <b><u>https://x.test/__init__.py</u></b>, <u>https://y.test</u>."},
		{"[1]: x.test", "[1]: x.test"},
		{"| 名称 | n |\n|---|--:|\n| `a\\|b` | 10 |", "<pre>名称   n\n----  --\na|b   10</pre>"},
		{"a | b\n--|--\n1 | 2 | 3", "a | b\n--|--\n1 | 2 | 3"},
		{"```\nnot closed", "<pre>not closed</pre>"},
		{"42.", "42. "},
	} {
		if got := tags(1000).Format(c[0]); len(got) != 1 || got[0].Markup != c[1] {
			t.Errorf("%q gives %q, want %q", c[0], got, c[1])
		}
	}
	if got := tags(1000).Format(" \n\t\n"); got != nil {
		t.Errorf("white space gives %q", got)
	}
	if got := tags(1000).Format("> **a** [b](https://x.test)")[0].Plain; got != "> a b (https://x.test)" {
		t.Errorf("the plain form is %q", got)
	}
}

func TestCutsFallOnTheWidestBoundary(t *testing.T) {
	for markdown, want := range map[string][]string{
		"aaaa bbbb\n\ncccc dddd eeee ffff":   {"aaaa bbbb", "cccc dddd eeee ffff"},
		"aaaa bbbb cccc\ndd ee ffff gggg":    {"aaaa bbbb cccc", "dd ee ffff gggg"},
		"**aaaa bbbb cccc dddd**":            {"<b>aaaa bbbb</b> ", "<b>cccc dddd</b>"},
		strings.Repeat("😀", 12):              {strings.Repeat("😀", 10), "😀😀"},
		"```\n aaaaaa\n bbbbbb\n\n  cc\n```": {"<pre> aaaaaa</pre>", "<pre> bbbbbb\n</pre>", "<pre>  cc</pre>"},
	} {
		var got []string
		for _, piece := range tags(21).Format(markdown) {
			got = append(got, piece.Markup)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", markdown, got, want)
		}
	}
}

func TestANativeTableRepeatsItsHeader(t *testing.T) {
	d := tags(60)
	d.Table = func(rows [][]string) string { return fmt.Sprint(rows) }
	pieces := d.Format("h|i\n-|-\n" + strings.Repeat("**x**|y\n", 7))
	if len(pieces) != 2 || pieces[1].Markup != "[[h i] [<b>x</b> y] [<b>x</b> y] [<b>x</b> y]]" {
		t.Errorf("got %q", pieces)
	}
	if got := d.Format("h|i\n-|-\n" + strings.Repeat("x", 70) + "|y"); !strings.HasPrefix(got[0].Markup, "<pre>") {
		t.Errorf("a row that is too long gives %q", got)
	}
}

func soup(random *rand.Rand, word func() string) string {
	marks := []string{"*", "**", "_", "~~", "`", "``", "\n```\n", "\n~~~\n", "\n", "\n\n", "\r\n", " ", " ", "\t", "    ", "\n- ", "\n1. ", "\n> ",
		"\n# ", "\n---\n", "|", "\n|-|-|\n", "\n|a|b|\n|-|-|\n", "[", "]", "](https://x.test/p) ", "![", "<", ">", "<b>", "&", "\\", "😀", "中文。", "https://", "://"}
	var out strings.Builder
	for range random.IntN(300) {
		if random.IntN(3) == 0 {
			out.WriteString(word())
		}
		out.WriteString(marks[random.IntN(len(marks))])
	}
	return out.String()
}

func TestEveryPieceFitsAndNoTextIsLost(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		// Only the words hold Cyrillic letters, so those must all come out, in order.
		markdown := soup(random, func() string { return strings.Repeat(string(rune('а'+random.IntN(32))), 1+random.IntN(30)) })
		letters := func(text string) string {
			return strings.Map(func(r rune) rune {
				if r < 'а' || r > 'я' {
					return -1
				}
				return r
			}, text)
		}
		// The rest of a fence's first line is its language, and not text.
		markdown = regexp.MustCompile("```+|~~~+").ReplaceAllString(markdown, "$0\n")
		d := tags(120 + random.IntN(400))
		d.Measure = []func(string) int{Bytes, Runes, UTF16}[seed%3]
		pieces := d.Format(markdown)
		var markup, plain string
		for _, p := range pieces {
			if d.Measure(p.Markup) > d.Limit || d.Measure(p.Plain) > d.Limit || strings.TrimSpace(p.Plain) == "" || !utf8.ValidString(p.Markup) {
				t.Fatalf("seed %d: bad piece %q", seed, p)
			}
			markup, plain = markup+shown(t, p.Markup), plain+p.Plain
		}
		if want := letters(markdown); letters(markup) != want || letters(plain) != want {
			t.Fatalf("seed %d: %q gives %q", seed, markdown, pieces)
		}
		if !slices.Equal(pieces, d.Format(markdown)) {
			t.Fatalf("seed %d: a second run differs", seed)
		}
	}
}

func TestAFencedBlockIsShownVerbatim(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		text := "x" + soup(random, func() string { return "rm -rf $HOME &amp;" }) + "x"
		if got := tags(1 << 20).Format("Run?\n" + quote.Block("sh", text)); shown(t, got[0].Markup) != "Run?\n\n"+text || got[0].Plain != "Run?\n\n"+text {
			t.Fatalf("seed %d: %q gives %q", seed, text, got)
		}
		rest := text
		for _, p := range tags(200).Format(quote.Block("", text)) {
			after, found := strings.CutPrefix(rest, p.Plain)
			if !found || shown(t, p.Markup) != p.Plain || !strings.HasPrefix(p.Markup, "<pre>") {
				t.Fatalf("seed %d: %q is not the start of %q", seed, p, rest)
			}
			rest = strings.TrimPrefix(after, "\n")
		}
		if rest != "" {
			t.Fatalf("seed %d: lost %q", seed, rest)
		}
		if parted := PartBackticks(text); strings.Contains(parted, "```") || strings.ReplaceAll(parted, "\u200b", "") != text {
			t.Fatalf("seed %d: %q is parted as %q", seed, text, parted)
		}
	}
}

func hostile(size int) map[string]string {
	inputs := map[string]string{
		"wide table": strings.Repeat("|a", size/8) + "\n" + strings.Repeat("|-", size/8) + "\n" + strings.Repeat("b\n", size/4),
		"long table": "a|b\n-|-\n" + strings.Repeat("`\\|`|c\n", size/7),
		"nested":     strings.Repeat("*a **b ", size/14) + strings.Repeat("c** d* ", size/14),
		"stars":      strings.Repeat("*", size/2) + "a" + strings.Repeat("*", size/2),
		"long label": "[" + strings.Repeat("a\n", size/2) + "](https://x.test/" + strings.Repeat("p", 400) + ")",
	}
	for _, unit := range []string{"a", "> ", "- ", "[", "[a](", "[a](<b", "![[]()", "]", "*a_ ", "a** ", "`a``", "<", "<a", "&", "\\", "http", "http://", "a\n", "a\n\n", "- a\n", "> a\n>\n", "```\n", "😀", "a|b\n-|-\n\n", "Some **bold** text, `code` and a [link](https://x.test).\n\n"} {
		inputs[unit] = strings.Repeat(unit, size/len(unit)) + "z"
	}
	return inputs
}

func TestHostileInputGivesOutputOfItsOwnSize(t *testing.T) {
	const size = 1 << 13
	for name, markdown := range hostile(size) {
		if pieces := tags(2000).Format(markdown); len(pieces) == 0 || len(pieces) > 10*size/2000 {
			t.Errorf("%q gives %d pieces", name, len(pieces))
		}
	}
}

func BenchmarkAMegabyte(b *testing.B) {
	for name, markdown := range hostile(1 << 20) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				tags(2000).Format(markdown)
			}
		})
	}
}

func FuzzEveryPieceFits(f *testing.F) {
	f.Add("# a\n> - **b** [c](https://d) `e`\n\n```go\n😀\n```\n|f|\n|-|\n|g|")
	f.Fuzz(func(t *testing.T, markdown string) {
		d := tags(120)
		for _, p := range d.Format(markdown) {
			if d.Measure(p.Markup) > d.Limit || d.Measure(p.Plain) > d.Limit || strings.TrimSpace(p.Plain) == "" {
				t.Fatalf("%q gave the piece %q", markdown, p)
			}
		}
	})
}
