package risk

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

const (
	// unknown stands in a word for text that is only known at run time. It is an ordinary
	// character to the parser, so it survives sh -c and ssh.
	unknown = "\uE000"
	// unknownDir is deep enough that a few .. do not lead to the root.
	unknownDir = "/" + unknown + "/" + unknown + "/" + unknown + "/" + unknown
	// The names of process substitutions.
	pipeFile, downloadFile = "/dev/fd/63", "/dev/fd/62"
)

func known(word string) bool { return !strings.Contains(word, unknown) }

// quoting lists the characters that a backslash escapes.
type quoting string

const (
	unquoted  quoting = "any"
	inQuotes  quoting = "$`\\\""
	inHeredoc quoting = "$`\\"
	verbatim  quoting = ""
)

// fields expands words into arguments, and judges the commands within them. Globs stay as they are.
func (a *analysis) fields(words []*syntax.Word) []string {
	args := make([]string, 0, len(words))
	for _, word := range words {
		for _, word := range a.braces(word) {
			a.spend(1)
			args = a.split(args, word)
		}
	}
	return args
}

func (a *analysis) braces(word *syntax.Word) []*syntax.Word {
	const maxBraces, maxWords = 32, 256
	opened, sequence := 0, false
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
			sequence = sequence || strings.Contains(lit.Value, "..")
		}
	}
	if opened == 0 {
		return []*syntax.Word{word}
	}
	if opened > maxBraces {
		panic(exhausted{})
	}
	word = &syntax.Word{Parts: slices.Clone(word.Parts)} // loops expand the same word again
	syntax.SplitBraces(word)
	var words []*syntax.Word
	for word, err := range expand.BracesSeq(&expand.Config{}, word) {
		if err != nil || len(words) == maxWords {
			if !sequence || opened > 1 { // the rest of one range is like its start
				a.unseen("its braces expand to too many words to check")
			}
			break
		}
		a.spend(opened + len(word.Parts)/8)
		words = append(words, word)
	}
	return words
}

// split appends the arguments that one word becomes: unquoted variables break at blanks.
func (a *analysis) split(args []string, word *syntax.Word) []string {
	var field strings.Builder
	started := false
	flush := func() {
		if started {
			args = append(args, field.String())
		}
		field.Reset()
		started = false
	}
	for i, part := range word.Parts {
		text := a.part(part, unquoted, i == 0)
		if _, variable := part.(*syntax.ParamExp); !variable {
			field.WriteString(text)
			_, literal := part.(*syntax.Lit)
			started = started || !literal || text != ""
			continue
		}
		for _, r := range text {
			if r == ' ' || r == '\t' || r == '\n' {
				flush()
				a.spend(1)
			} else {
				field.WriteRune(r)
				started = true
			}
		}
	}
	flush()
	return args
}

// text expands a word without splitting it.
func (a *analysis) text(word *syntax.Word, q quoting) string {
	if word == nil {
		return ""
	}
	var text strings.Builder
	for i, part := range word.Parts {
		text.WriteString(a.part(part, q, i == 0))
	}
	return text.String()
}

func (a *analysis) part(part syntax.WordPart, q quoting, first bool) string {
	text := a.expandPart(part, q, first)
	a.spend(len(text) / 64)
	return text
}

func (a *analysis) expandPart(part syntax.WordPart, q quoting, first bool) string {
	switch part := part.(type) {
	case *syntax.Lit:
		if q == unquoted && first {
			return unescape(a.tilde(part.Value), q)
		}
		return unescape(part.Value, q)
	case *syntax.SglQuoted:
		a.subscript(part.Value)
		if !part.Dollar {
			return part.Value
		}
		text, _, _ := strings.Cut(formatted(part.Value, nil), "\x00")
		return text
	case *syntax.DblQuoted:
		return a.text(&syntax.Word{Parts: part.Parts}, inQuotes)
	case *syntax.ParamExp:
		return a.parameter(part)
	case *syntax.CmdSubst:
		a.subshell(func() { a.list(part.Stmts) })
		return a.substitution(part.Stmts)
	case *syntax.ProcSubst:
		var out stream
		stdin := a.stdin
		if part.Op == syntax.CmdOut {
			a.stdin = opaque()
		}
		a.subshell(func() { out = a.list(part.Stmts) })
		if a.stdin = stdin; out.download {
			return downloadFile
		}
		return pipeFile
	}
	a.search(part)
	return unknown
}

// formatted applies printf's escapes and, given arguments, its verbs.
func formatted(format string, args []string) string {
	text, used, err := expand.Format(&expand.Config{}, format, args)
	if err != nil || used < len(args) {
		return unknown
	}
	return text
}

// subscript catches a[$(command)], which arithmetic runs although it is quoted.
func (a *analysis) subscript(text string) {
	for _, opening := range [...]string{"[$(", "[`"} {
		if i := strings.Index(text, opening); i > 0 && unicode.IsLetter(rune(text[i-1])) {
			a.unseen("it holds a command in an array subscript")
		}
	}
}

func (a *analysis) tilde(text string) string {
	if name, rest, ok := strings.Cut(text, "=~/"); ok && syntax.ValidName(name) {
		return name + "=" + a.variable("HOME") + "/" + rest
	}
	if !strings.HasPrefix(text, "~") {
		return text
	}
	user, _, _ := strings.Cut(text[1:], "/")
	home := "/home/" + user
	switch user {
	case "":
		home = a.variable("HOME")
	case "root":
		home = "/root"
	case "+":
		home = a.dirs[0]
	}
	return home + text[1+len(user):]
}

func unescape(text string, q quoting) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (q == unquoted || strings.IndexByte(string(q), text[i+1]) >= 0) {
			i++
		}
		plain = append(plain, text[i])
	}
	return string(plain)
}

func (a *analysis) parameter(p *syntax.ParamExp) string {
	plain := p.Param != nil && !p.Excl && !p.Length && p.Index == nil && p.Slice == nil && p.Repl == nil
	if plain && p.Exp == nil {
		return a.variable(p.Param.Value)
	}
	a.search(p)
	if !plain {
		return unknown
	}
	switch p.Exp.Op {
	case syntax.ErrorUnset, syntax.ErrorUnsetOrNull, syntax.DefaultUnset, syntax.DefaultUnsetOrNull:
		return cmp.Or(a.variable(p.Param.Value), unknown)
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		a.forget(p.Param.Value)
	case syntax.OtherParamOps:
		if p.Exp.Word != nil && p.Exp.Word.Lit() == "P" {
			a.unseen("it expands a variable as a prompt, which runs the commands in it")
		}
	}
	return unknown
}

func (a *analysis) variable(name string) string {
	if value, ok := a.vars[name]; ok && !a.untracked {
		return value
	}
	switch name {
	case "HOME":
		return a.home
	case "PWD":
		return a.dirs[0]
	case "HERMES_HOME":
		return unknownDir + "/.hermes"
	case "!":
		return "%+" // the line's own last job
	}
	return unknown
}

// substitution is the value of $(...). Few programs print something that can be foreseen.
func (a *analysis) substitution(stmts []*syntax.Stmt) string {
	if len(stmts) != 1 {
		return unknown
	}
	call, ok := stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return unknown
	}
	name, verb := path.Base(call.Args[0].Lit()), ""
	if len(call.Args) > 1 {
		verb = call.Args[1].Lit()
	}
	switch {
	case a.functions[name] != nil:
	case name == "pwd":
		return a.dirs[0]
	case name == "mktemp":
		return "/tmp/tmp." + unknown
	case name == "ssh-agent" && len(call.Args) <= 2, in("pyenv rbenv nodenv brew conda direnv mise fnm", name) && in("init shellenv shell.bash hook activate env", verb):
		return ":" // settings for eval, like a script run by name
	}
	return unknown
}
