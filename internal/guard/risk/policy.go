package risk

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Policy is the built-in rules plus the user's additions. The zero value has no additions.
// It is safe for concurrent use.
type Policy struct {
	blocked []blockedEntry
	denied  []deniedGlob
}

type blockedEntry struct {
	text  string
	words []string // none if the entry is not one plain command
}

type deniedGlob struct{ text, pattern string }

// NewPolicy takes approvals.hardline_blocklist and approvals.deny.
func NewPolicy(hardline, deny []string) (*Policy, error) {
	p := &Policy{}
	for _, text := range hardline {
		if text = strings.TrimSpace(text); text == "" {
			return nil, errors.New("approvals.hardline_blocklist has an empty entry: remove it, or name a command")
		}
		p.blocked = append(p.blocked, blockedEntry{text, entryWords(text)})
	}
	for _, text := range deny {
		pattern := strings.NewReplacer(`\`, `\\`, "[!", "[^").Replace(folded(text))
		if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
			return nil, fmt.Errorf("approvals.deny entry %q is not a glob: it is empty or has an unclosed [ (write [[] for a bracket)", text)
		}
		p.denied = append(p.denied, deniedGlob{text, pattern})
	}
	return p, nil
}

func entryWords(text string) (words []string) {
	stmts, err := parse(text)
	if err != nil || len(stmts) != 1 || len(stmts[0].Redirs) > 0 {
		return nil
	}
	call, ok := stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 {
		return nil
	}
	new(Policy).analyse(Place{}, func(a *analysis) {
		a.home = "~"
		words = a.fields(call.Args)
	})
	return words
}

// folded evens out case and spacing, and hides slashes so that * crosses them.
func folded(text string) string {
	return strings.ReplaceAll(strings.ToLower(strings.Join(strings.Fields(text), " ")), "/", "\x00")
}

// listedLine holds the whole line against the user's lists.
func (a *analysis) listedLine(text string) {
	a.denied(text)
	squeezed := func(s string) string { return strings.ReplaceAll(folded(s), " ", "") }
	for _, entry := range a.policy.blocked {
		if entry.words == nil && strings.Contains(squeezed(text), squeezed(entry.text)) {
			a.blocked(entry)
		}
	}
}

// listed holds one command, or one database statement, against the user's lists.
func (a *analysis) listed(c command) {
	for _, entry := range a.policy.blocked {
		if len(entry.words) == 0 {
			continue
		}
		stem, _, _ := strings.Cut(c.name, ".")
		name, rest := path.Base(entry.words[0]), entry.words[1:]
		if (strings.EqualFold(name, c.name) || strings.EqualFold(name, stem)) && (a.leads(rest, c.args) || a.leads(rest, c.operands)) {
			a.blocked(entry)
		}
	}
	if len(a.policy.denied) > 0 {
		line := c.name + " " + strings.Join(c.args, " ")
		a.denied(line)
		if short := strings.ReplaceAll(line, " "+a.home, " ~"); short != line {
			a.denied(short)
		}
	}
}

func (a *analysis) leads(words, args []string) bool {
	return len(args) >= len(words) && slices.EqualFunc(words, args[:len(words)], func(word, arg string) bool {
		if word == "~" || strings.HasPrefix(word, "~/") {
			word = a.home + word[1:]
		}
		return strings.EqualFold(path.Clean(word), path.Clean(arg)) || strings.HasSuffix(word, "=") && strings.HasPrefix(arg, word)
	})
}

func (a *analysis) blocked(entry blockedEntry) {
	a.report(Hardline, "hardline-blocklist", fmt.Sprintf("it matches %q in approvals.hardline_blocklist", entry.text))
}

func (a *analysis) denied(text string) {
	if len(a.policy.denied) == 0 {
		return
	}
	text = folded(text)
	for _, glob := range a.policy.denied {
		if matches(glob.pattern, text) {
			a.report(Hardline, "deny", fmt.Sprintf("it matches %q in approvals.deny", glob.text))
		}
	}
}
