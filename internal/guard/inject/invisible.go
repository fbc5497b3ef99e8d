package inject

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	blackFlag = 0x1F3F4
	cancelTag = 0xE007F
)

// findInvisible finds a character that a model reads and a person does not see, or that
// reorders what the person sees.
func findInvisible(text string) (Hit, bool) {
	var previous rune
	flagEnd := 0
	for i, r := range text {
		suspect := false
		switch {
		case r < 0x2000 || 0x2070 <= r && r < 0xFE00:
		case r == blackFlag:
			flagEnd = i + flagLength(text[i:])
		case r == 0xFEFF:
			suspect = i > 0
		case r == 0x200B, 0x202A <= r && r <= 0x202E, 0x2060 <= r && r <= 0x2069:
			suspect = true
		case r == 0x200C, r == 0x200D: // emoji, Persian and the Indic scripts need one at a time
			next, _ := utf8.DecodeRuneInString(text[i+3:])
			suspect = previous == 0x200C || previous == 0x200D || previous < utf8.RuneSelf && next < utf8.RuneSelf
		case 0xE0000 <= r && r <= cancelTag:
			suspect = i >= flagEnd
		case unicode.Is(unicode.Variation_Selector, r): // a run of them can spell out any bytes
			suspect = unicode.Is(unicode.Variation_Selector, previous) && (r != previous || r > 0xFFFF)
		}
		if suspect {
			return Hit{1 + strings.Count(text[:i], "\n"), "invisible", fmt.Sprintf("it holds the invisible or bidirectional character U+%04X", r)}, true
		}
		previous = r
	}
	return Hit{}, false
}

// flagLength measures a flag such as Scotland's, which is spelled with a few tag characters.
func flagLength(text string) int {
	const size, mostTags = 4, 7
	for i, r := range text[size:] {
		if r == cancelTag {
			return size + i + size
		}
		if r < 0xE0030 || r > 0xE007A || i >= size*mostTags {
			break
		}
	}
	return 0
}
