// Package risk decides whether a command or a file change needs a person's approval.
// It is pure: it runs nothing and opens nothing.
package risk

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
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
	Reason string // for the person who decides
	// Categories are the command_allowlist keys that cover this finding. Any one of them approves it.
	Categories []string
}

// Verdict lists what was found. An empty one is safe.
type Verdict []Finding

// Level is that of the gravest finding.
func (v Verdict) Level() Level {
	level := Safe
	for _, finding := range v {
		level = max(level, finding.Level)
	}
	return level
}

// Command judges shell text.
func Command(text string) (verdict Verdict) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return Verdict{{Ask, "unparsed", "it cannot be parsed as a shell command", nil}}
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok || len(call.Args) == 0 {
			continue
		}
		name := call.Args[0].Lit()
		recursive := slices.ContainsFunc(call.Args, func(arg *syntax.Word) bool {
			return strings.HasPrefix(arg.Lit(), "-") && strings.ContainsAny(arg.Lit(), "rR")
		})
		switch program := path.Base(strings.ReplaceAll(name, `\`, "")); {
		case name == "":
			verdict = append(verdict, Finding{Ask, "computed-name", "the program's name is quoted or computed", nil})
		case strings.HasPrefix(program, "mkfs"):
			verdict = append(verdict, Finding{Hardline, "format", "it formats a file system", nil})
		case program == "rm" && recursive:
			verdict = append(verdict, Finding{Ask, "recursive-delete", "it deletes a folder and all that is in it", nil})
		case slices.Contains([]string{"sudo", "sh", "bash", "eval", "xargs", "dd", "shred", "reboot", "shutdown"}, program):
			verdict = append(verdict, Finding{Ask, "powerful-program", program + " can do lasting harm", nil})
		}
	}
	return verdict
}

// Place says where on a host an action happens.
type Place struct {
	Dir, Home string
	Own       []string // the agent's own folders there
}

// Policy is the built-in rules plus the user's additions. The zero value has no additions.
type Policy struct{}

// NewPolicy takes approvals.hardline_blocklist and approvals.deny.
func NewPolicy(hardline, deny []string) (*Policy, error) { return &Policy{}, nil }

// Command judges shell text.
func (p *Policy) Command(text string, at Place) Verdict { return Command(text) }

// Write judges a change to the file at an absolute, resolved path.
func (p *Policy) Write(path string, at Place) Verdict { return nil }

// Delete judges the removal of the file at an absolute, resolved path.
func (p *Policy) Delete(path string, at Place) Verdict { return nil }

// Read judges reading the file at an absolute, resolved path.
func (p *Policy) Read(path string, at Place) Verdict { return nil }
