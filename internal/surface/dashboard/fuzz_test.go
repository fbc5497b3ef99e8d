package dashboard

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzMarkdownMakesOnlyOurTags(f *testing.F) {
	f.Add("# a\n<script>x</script> [a](javascript:b) ![c](https://d/e \"f\") <https://g/\"h>\n\n|a|\n|-:|\n|`<`|\n\n3. **b** http://i")
	ours := regexp.MustCompile(`</?(p|h[3-6]|a|code|pre|hr|br|blockquote|ol|ul|li|strong|em|del|table|thead|tr|td)( start="\d+"| class="num"| tabindex="0")?>|` +
		`<a href="(https?|mailto):[^"<>]*" title="[^"<>]*" target="_blank" rel="noopener noreferrer">`)
	f.Fuzz(func(t *testing.T, text string) {
		var page strings.Builder
		if err := prose(text).Render(t.Context(), &page); err != nil || strings.Contains(ours.ReplaceAllString(page.String(), ""), "<") {
			t.Fatalf("%q gave %s: %v", text, &page, err)
		}
	})
}
