// Package risk decides whether a command or a file operation needs a person's approval.
// It is pure: it runs nothing and opens nothing.
//
// A line is parsed and walked (shell.go), its words are expanded as far as they can be known
// (words.go), and each command is unwrapped (wrappers.go) and held against the tables in
// rules_*.go. Only shell.go and words.go know the shell's syntax, and every file that a
// command names passes through analysis.touch. For Windows, powershell.go and cmd.go read the
// line, windows.go judges each command, and files pass through analysis.touchWindows.
package risk

import (
	"cmp"
	"slices"
	"strings"
)

// Level orders verdicts from harmless to forbidden.
type Level int

const (
	Safe     Level = iota
	Ask            // runs only with approval
	Hardline       // never runs
)

// Finding is one rule that an action met.
type Finding struct {
	Level  Level
	Rule   string // a short stable name, for the audit
	Reason string // for the person who decides; it may quote the command, control characters included
	// Categories are the command_allowlist keys that cover this finding. Any one of them approves it.
	Categories []string
}

// Verdict lists what was found, gravest first. An empty one is safe.
type Verdict []Finding

// Level is that of the gravest finding.
func (v Verdict) Level() Level {
	level := Safe
	for _, finding := range v {
		level = max(level, finding.Level)
	}
	return level
}

// Place says where on a host an action happens.
type Place struct {
	Dir, Home string
	Own       []string // the agent's own folders there
	Windows   bool     // commands are PowerShell, and paths are like /C:/Users
}

// Command judges shell text.
func (p *Policy) Command(text string, at Place) Verdict {
	return p.analyse(at, func(a *analysis) {
		if len(text) > maxText {
			a.report(Hardline, "too-long", "it is over 256 KB, too long to check: put long content in a file")
			return
		}
		if a.listedLine(text); at.Windows {
			a.powerShell(text)
		} else {
			a.script(text)
		}
	})
}

// Write judges a change to the file at an absolute, resolved path.
func (p *Policy) Write(path string, at Place) Verdict {
	return p.analyse(at, func(a *analysis) { a.touchAt(at, write|rewrite, path) })
}

// Delete judges the removal of the file at an absolute, resolved path.
func (p *Policy) Delete(path string, at Place) Verdict {
	return p.analyse(at, func(a *analysis) { a.touchAt(at, remove, path) })
}

// Read judges reading the file at an absolute, resolved path.
func (p *Policy) Read(path string, at Place) Verdict {
	return p.analyse(at, func(a *analysis) { a.touchAt(at, read, path) })
}

// What passes a limit is refused, not asked about: it could hide a hardline command.
const (
	maxText  = 256 << 10
	maxDepth = 100    // commands within commands
	maxSteps = 40_000 // a step is about one word, or a microsecond
	maxNamed = 20     // findings told apart by their reasons; later ones merge by rule
)

// analysis is the state of one judgement.
type analysis struct {
	policy  *Policy
	home    string
	own     []string
	verdict Verdict
	reports int // repeated ones too

	steps, depth int
	guessing     bool     // these words may not be a command at all
	written      []string // files that the line has made so far
	deleteKey    string   // the category that covers an rm run by find or xargs
	changes      *Changes // set for MayChange
	shellState
}

// exhausted is the panic that abandons an analysis from whatever depth it has reached.
type exhausted struct{}

func (p *Policy) analyse(at Place, judge func(*analysis)) (verdict Verdict) {
	if at.Windows {
		at = at.lowered()
	}
	a := &analysis{policy: p, home: absolute(unknownDir, cmp.Or(at.Home, "home")), own: at.Own}
	a.dirs = []string{absolute(unknownDir, at.Dir)}
	defer func() {
		switch cause := recover(); cause {
		case nil:
		case exhausted{}:
			a.guessing, a.steps = false, 0
			a.report(Hardline, "too-complex", "it is too large or too deeply nested to check: split it into smaller commands")
		default:
			panic(cause)
		}
		verdict = a.verdict
		slices.SortStableFunc(verdict, func(x, y Finding) int { return cmp.Compare(y.Level, x.Level) })
	}()
	judge(a)
	return nil
}

// spend counts work, and ends the analysis when there has been too much.
func (a *analysis) spend(steps int) {
	if a.steps += steps; a.steps > maxSteps {
		panic(exhausted{})
	}
}

// nested runs judge one level deeper.
func (a *analysis) nested(judge func()) {
	if a.depth++; a.depth > maxDepth {
		panic(exhausted{})
	}
	a.spend(1)
	judge()
	a.depth--
}

// report adds a finding. When it repeats one, only the categories that cover both remain.
func (a *analysis) report(level Level, rule, reason string, categories ...string) {
	if a.guessing {
		if rule == unseenRule {
			return
		}
		level = Ask
	}
	a.reports++
	a.spend(1 + len(a.verdict)/16)
	categories = slices.DeleteFunc(slices.Clone(categories), func(key string) bool { return key == "" || level == Hardline })
	for i, old := range a.verdict {
		if old.Level == level && old.Rule == rule && (old.Reason == reason || i >= maxNamed) {
			a.verdict[i].Categories = slices.DeleteFunc(old.Categories, func(key string) bool { return !slices.Contains(categories, key) })
			return
		}
	}
	a.verdict = append(a.verdict, Finding{level, rule, reason, categories})
}

const unseenRule = "cannot-analyse"

// unseen reports something that cannot be known from the text.
func (a *analysis) unseen(reason string, categories ...string) {
	a.report(Ask, unseenRule, reason, categories...)
}

// shown makes a word fit for a reason.
func shown(word string) string {
	word = strings.ReplaceAll(strings.TrimPrefix(word, unknownDir+"/"), unknown, "…")
	if len(word) > 120 {
		return strings.ToValidUTF8(word[:120], "") + "…"
	}
	return word
}
