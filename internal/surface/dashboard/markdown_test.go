package dashboard

import (
	"context"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"hermes/internal/proptest"
)

func rendered(text string) string {
	var out strings.Builder
	_ = prose(text).Render(context.Background(), &out) // into memory
	return out.String()
}

func TestProse(t *testing.T) {
	link := func(to, label string) string {
		return `<a href="` + to + `" title="` + to + `" target="_blank" rel="noopener noreferrer">` + label + "</a>"
	}
	for text, want := range map[string]string{
		"**磁盘**满了\n`a<b`":              "<strong>磁盘</strong>满了<br><code>a&lt;b</code>",
		"see https://a.example/x_y_z.": "see " + link("https://a.example/x_y_z", "https://a.example/x_y_z") + ".",
		"![map](https://a.example/m)":  link("https://a.example/m", "map"),
		"[x](javascript:alert(1))":     "x (javascript:alert(1))",
		"[x](/logout)":                 "x (/logout)",
		"<b>http</b> &lt;":             "&lt;b&gt;http&lt;/b&gt; &lt;",
	} {
		if got := rendered(text); got != "<p>"+want+"</p>" {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

func TestProseWritesOnlyHarmlessMarkup(t *testing.T) {
	pieces := []string{"<", ">", `"`, "'", "&", "&#106;", "[", "](", ")", "![", "`", "```", "\n", "\n\n", " ", "\t", "*", "**", "# ", "> ", "- ", "1. ", "|", "|-|\n", "\\", "\x00",
		"javascript:", "JaVa\tScript:", "data:text/html,", "//a.example", "https://a.example/", "mailto:", "<script>", "<img src=x onerror=y>", " hx-get=/x ", "x"}
	tags := strings.Fields("p br hr a pre code h3 h4 h5 h6 blockquote ul ol li strong em del table thead tr td")
	proptest.Check(t, func(t *rapid.T) {
		out := rendered(strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "pieces"), ""))
		for tokens := html.NewTokenizer(strings.NewReader(out)); tokens.Next() != html.ErrorToken; {
			token := tokens.Token()
			if token.Type != html.TextToken && !slices.Contains(tags, token.Data) {
				t.Fatalf("%s in %s", token, out)
			}
			for _, a := range token.Attr {
				scheme, _, _ := strings.Cut(a.Val, ":")
				if !slices.Contains(strings.Fields("href title target rel class start tabindex"), a.Key) || a.Key == "href" && !slices.Contains([]string{"http", "https", "mailto"}, scheme) {
					t.Fatalf("%s in %s", a, out)
				}
			}
		}
	})
}
