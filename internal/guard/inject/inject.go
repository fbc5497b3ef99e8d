// Package inject finds text that tries to take the agent over. It is a seat belt: it knows the
// usual attacks in English and Chinese, and leaves alone the sentences that forbid or quote them.
package inject

// Hit is the first suspect place in a text. It never quotes the text.
type Hit struct {
	Line   int    // from 1
	Rule   string // a short stable name
	Reason string // for the person who owns the text
}

// Scan takes time in proportion to the text, and compiles nothing.
func Scan(text string) (hit Hit, found bool) {
	hit, found = findInvisible(text)
	for s := range sentences(text) {
		for _, r := range rules() {
			if s.classes&r.needs == 0 {
				continue
			}
			for i, w := range s.words {
				if w.is(r.needs) && (!found || w.line < hit.Line) && r.matches(s, i) {
					hit, found = Hit{w.line, r.name, r.reason}, true
				}
			}
		}
		if found && s.words[0].line >= hit.Line {
			break
		}
	}
	return hit, found
}
