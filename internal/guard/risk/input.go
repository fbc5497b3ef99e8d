package risk

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// Input judges data that is sent to a running program, after the pieces in earlier. It also
// returns the text that it judged: data, behind the start of the command that it continues.
//
// A database client or an interpreter gets the verdict that it would get with that input. Any other
// program may be a shell, and so may come to start one of those.
func (p *Policy) Input(program string, earlier []string, data string, at Place) (text string, verdict Verdict) {
	var takers []command
	var shell shellState
	replay := func(script string) { // for what it starts, and where it moves
		p.analyse(at, func(a *analysis) {
			if shell.dirs != nil {
				a.shellState = shell
			}
			a.stdin = stream{open: true, text: unknown, takers: &takers}
			a.script(script)
			shell = shellState{dirs: a.dirs}
		})
		takers = slices.DeleteFunc(takers, func(c command) bool { return !p.runsInput(c) })
	}
	replay(program)
	direct := len(takers) > 0
	enter := strings.NewReplacer("\r\n", "\n", "\r", "\n") // as a terminal takes them
	for _, piece := range earlier {
		text += enter.Replace(piece)
		switch {
		case strings.Trim(text, "\x03\x04") == "": // Ctrl-C or Ctrl-D at a prompt
			text = ""
		case len(takers) > 0 && strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\\\n"):
			text = ""
		case finished(text):
			replay(text)
			text = ""
		}
	}
	text += enter.Replace(data)

	verdict = p.Command(text, at)
	if !at.Windows && len(earlier) > 0 && verdict.Level() != Hardline {
		verdict = p.analyse(at, func(a *analysis) {
			a.mayBeIn(shell.dirs)
			a.script(text)
		})
	}
	if direct && verdict.Level() != Hardline {
		verdict = nil
	}
	return text, append(verdict, p.analyse(at, func(a *analysis) {
		if strings.ContainsFunc(strings.Trim(text, "\x03\x04\n"), func(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }) {
			a.unseen("its control keys can edit the line, or bring back an earlier one")
		}
		if a.stdin = (stream{open: true, text: strings.Trim(text, "\x03\x04")}); strings.TrimSpace(a.stdin.text) != "" {
			for _, c := range takers {
				a.judge(c)
			}
		}
	})...)
}

// runsInput reports whether c takes its input for code in a language other than the shell's.
func (p *Policy) runsInput(c command) bool {
	reports := func(stdin stream) (count int) {
		p.analyse(Place{}, func(a *analysis) {
			a.stdin = stdin
			_ = a.interpreter(c) || a.database(c)
			count = a.reports
		})
		return count
	}
	return c.name != "sh" && reports(opaque()) > reports(stream{})
}

// finished reports whether a shell that has read text is waiting for a new command.
func finished(text string) bool {
	if !strings.HasSuffix(text, "\n") || strings.HasSuffix(text, "\\\n") {
		return false
	}
	_, err := parse(text)
	return !syntax.IsIncomplete(err)
}
