package risk

import (
	"slices"
	"strings"
)

// cmd judges a line for cmd.exe.
func (a *analysis) cmd(text string) {
	a.spend(5 + len(text)/16)
	if !known(text) {
		a.unseen("part of the line for cmd is only known when it runs")
	}
	dirs, stdin := a.dirs, a.stdin
	a.nested(func() {
		var words []string
		for _, word := range append(cmdWords(a.cmdExpand(text)), "&") {
			if !in("& | ( )", word) {
				words = append(words, word)
				continue
			}
			out := a.cmdStatement(words)
			if words, a.stdin = nil, (stream{}); word == "|" {
				a.stdin = out
			}
		}
	})
	a.dirs, a.stdin = dirs, stdin
}

// cmdExpand replaces each %NAME%.
func (a *analysis) cmdExpand(text string) string {
	var expanded strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "%")
		name, after, closed := strings.Cut(rest, "%")
		if expanded.WriteString(before); !opened {
			return expanded.String()
		} else if !closed || strings.ContainsAny(name, " &|") { // a loop's variable
			expanded.WriteString(unknown)
			text = rest
		} else {
			expanded.WriteString(a.windowsVariable("env:" + name))
			text = after
		}
	}
}

// cmdWords splits a line into operators and words, which keep their quotes.
func cmdWords(text string) (words []string) {
	var word strings.Builder
	flush := func() {
		if word.Len() > 0 {
			words = append(words, word.String())
		}
		word.Reset()
	}
	for i, quoted := 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			flush()
			words, quoted = append(words, "&"), false
		case c == '"', quoted:
			quoted = quoted != (c == '"')
			word.WriteByte(c)
		case c == '^' && i+1 < len(text):
			i++
			word.WriteByte(text[i])
		case c == ' ', c == '\t', c == ',', c == ';':
			flush()
		case c == '>' && strings.HasPrefix(text[i:], ">&"):
			word.Reset()
			i += 2
		case strings.IndexByte("&|()<>", c) >= 0:
			if c == '>' && in("1 2", word.String()) {
				word.Reset()
			}
			if flush(); strings.HasPrefix(text[i:], ">>") {
				words = append(words, ">>")
				i++
			} else {
				words = append(words, string(c))
			}
		default:
			word.WriteByte(c)
		}
	}
	flush()
	return words
}

func (a *analysis) cmdStatement(words []string) stream {
	a.spend(2 * len(words))
	var args []string
	for i := 0; i < len(words); i++ {
		word := strings.ReplaceAll(words[i], `"`, "")
		if in("< > >>", words[i]) && i+1 < len(words) {
			i++
			a.touchWindows(map[string]access{"<": read, ">": overwrite, ">>": write}[word], strings.ReplaceAll(words[i], `"`, ""))
			if word == "<" {
				a.stdin = opaque()
			}
		} else if name, flags, joined := strings.Cut(word, "/"); joined && word == words[i] && (name == "" || len(args) == 0 && !strings.ContainsAny(name, ".:")) {
			args = append(args, strings.Fields(name+" /"+strings.ReplaceAll(flags, "/", " /"))...) // rd/s/q
		} else {
			args = append(args, word)
		}
	}
	for len(args) > 0 {
		switch name := strings.ToLower(strings.TrimLeft(args[0], "@")); {
		case name == "", in("call do else", name):
			args = args[1:]
		case name == "if":
			args = afterCondition(args[1:])
		case name == "for":
			a.unseen("it has a cmd loop, whose commands are only known when it runs")
			return opaque()
		case name == "start":
			args = slices.DeleteFunc(args[1:], func(arg string) bool { return in("/b /wait /min /max", strings.ToLower(arg)) })
			a.windowsProgram(from(args, 1)) // the first word may be a title
		default:
			if args[0] = name; !a.cmdBuiltin(name, args[1:]) {
				return a.windowsProgram(args)
			}
			return opaque()
		}
	}
	return opaque()
}

func afterCondition(args []string) []string {
	for len(args) > 0 && in("/i not", strings.ToLower(args[0])) {
		args = args[1:]
	}
	switch {
	case len(args) > 0 && strings.Contains(args[0], "=="):
		return args[1:]
	case len(args) > 0 && in("exist defined errorlevel", strings.ToLower(args[0])):
		return from(args, 2)
	}
	return from(args, 3)
}

// cmdBuiltin judges one of cmd's own commands as the cmdlet that does the same.
func (a *analysis) cmdBuiltin(name string, words []string) bool {
	if !in("del erase rd rmdir copy move ren rename type cd chdir pushd echo dir set rem md mkdir", name) {
		return false
	}
	a.listedWindows(name, words)
	if in("echo dir set rem", name) {
		return true
	}
	args := []argument{{text: cmdletOf(name)}}
	for _, word := range words {
		if strings.EqualFold(word, "/s") {
			args = append(args, argument{text: "-recurse"})
		} else if !strings.HasPrefix(word, "/") {
			args = append(args, argument{text: word, quoted: true})
		}
	}
	a.windowsCommand(args)
	return true
}
