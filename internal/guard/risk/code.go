package risk

import (
	"path"
	"slices"
	"strings"
)

// language is an interpreter other than the shell. Its code is not read, so inline code asks.
type language struct {
	programs string
	inline   string // options that give code
	grammar
	category string
}

const inlineKey = "script execution via -e/-c flag"

var languages = [...]language{
	{"python", "-c", grammar{valued: "-c -m -W -X"}, inlineKey},
	{"perl", "-e -E", grammar{valued: "-e -E -I", attached: "-i -M -m -F"}, inlineKey},
	{"ruby", "-e", grammar{valued: "-e -I -r -C", attached: "-i"}, inlineKey},
	{"node", "-e -p --eval --print", grammar{valued: "-e -r --eval --require --import"}, inlineKey},
	{"bun tsx ts-node deno", "-e -p --eval --print", grammar{valued: "-e"}, ""},
	{"php", "-r -R -B -E", grammar{valued: "-r -d -c -S -t"}, ""},
	{"lua luajit Rscript R julia osascript groovy elixir scala", "-e --eval", grammar{valued: "-e"}, ""},
	{"tclsh expect guile", "-c", grammar{valued: "-c"}, ""},
	{"pwsh powershell", "-c -C -e -E", grammar{}, ""},
}

// interpreter judges programs that run code.
func (a *analysis) interpreter(c command) bool {
	switch c.name {
	case "sh":
		a.shell(c)
		return true
	case "awk":
		a.awk(c)
		return true
	case "sed":
		a.sed(c)
		return true
	}
	i := slices.IndexFunc(languages[:], func(l language) bool { return in(l.programs, c.name) })
	if i < 0 {
		return false
	}
	l := languages[i]
	l.leading = true
	if m := slices.Index(c.args, "-m"); c.name == "python" && m >= 0 && m+1 < len(c.args) {
		if own := l.read(c.name, c.args[:m]); len(own.operands) == 0 && !own.has(l.inline) {
			a.run(c.args[m+1:])
			return true
		}
	}
	c = l.read(c.name, c.args)
	if in("perl ruby", c.name) && c.has("-i") {
		a.touch(write, c.operands...)
	}
	switch script := c.operand(0); {
	case c.has(l.inline) || script == "eval":
		a.report(Ask, "inline-code", c.name+" runs code given on the command line", l.category)
	case script != "" && script != "-":
		a.scriptFile(c, script)
		a.applyRules(grammar{}.read(path.Base(script), c.operands[1:]))
	case a.stdin.open && !c.has("-m -V -v"):
		key := ""
		if a.stdin.heredoc && l.category != "" {
			key = "script execution via heredoc"
		}
		a.report(Ask, "inline-code", c.name+" runs code from its input", key)
	}
	return true
}

func (a *analysis) shell(c command) {
	// The shell also takes options that start with a plus.
	args := slices.Clone(c.args)
	for i := 0; i < len(args) && len(args[i]) > 1 && strings.ContainsAny(args[i][:1], "+-"); i++ {
		args[i] = strings.Replace(strings.Replace(args[i], "+n", "-x", 1), "+", "-", 1)
	}
	c = grammar{valued: "-o -O --rcfile --init-file", leading: true}.read("sh", args)
	switch script := c.operand(0); {
	case c.has("-c --command"):
		if script == unknown {
			a.unseen("the shell runs text that is only known when it runs")
		} else {
			a.child(script, from(c.operands, 1)...)
		}
	case c.has("-n"):
	case script == "" || script == "-" || c.has("-s"):
		a.shellInput(c.name)
	default:
		a.scriptFile(c, script)
	}
}

// shellInput judges a shell that reads its commands from its input.
func (a *analysis) shellInput(name string) {
	stdin := a.stdin
	switch {
	case stdin.download && name == "sh":
		a.report(Ask, "remote-code", name+" runs whatever is downloaded", "pipe remote content to shell")
	case stdin.text == unknown:
		a.report(Ask, "inline-code", name+" runs commands from its input, which cannot be seen")
	case stdin.open:
		a.stdin = opaque() // the rest of the script
		a.child(stdin.text)
		a.stdin = stdin
	}
}

// scriptFile judges running a script by name.
func (a *analysis) scriptFile(c command, file string) {
	switch {
	case file == downloadFile:
		a.report(Ask, "remote-code", c.name+" runs whatever is downloaded", "execute remote script via process substitution")
	case strings.HasPrefix(file, "/dev/") && file != "/dev/null" || strings.HasPrefix(file, "/proc/"):
		a.report(Ask, "inline-code", c.name+" runs code from a pipe")
		if file == "/dev/stdin" && in("source . sh", c.name) {
			a.shellInput(c.name)
		}
	case path.Base(file) == unknown:
		a.unseen("the script that " + c.name + " runs is only known when it runs")
	default:
		a.fresh(file)
	}
}

// programs returns the texts of an awk or sed program, and the files that it works on.
func (a *analysis) programs(c command) (texts, files []string) {
	for _, file := range c.values("-f --file") {
		if file == "-" {
			file = pipeFile
		}
		a.scriptFile(c, file)
	}
	if texts = c.values("-e --expression --source"); len(texts) > 0 || c.has("-f --file") {
		return texts, c.operands
	}
	if c.operand(0) == unknown {
		a.unseen("the program that " + c.name + " runs is only known when it runs")
	}
	return []string{c.operand(0)}, from(c.operands, 1)
}

// until returns the text before the first unescaped delimiter, and the text after it.
func until(text string, delimiter byte) (before, after string) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case delimiter:
			return text[:i], text[i+1:]
		case '\\':
			i++
		}
	}
	return text, ""
}

func (a *analysis) awk(c command) {
	texts, files := a.programs(c)
	if slices.Contains(c.values("-i --include"), "inplace") {
		a.touch(write, files...)
	}
	for _, text := range texts {
		previous := byte('{') // the last character of code, which tells a pattern from a division
		for text != "" {
			char, rest := text[0], text[1:]
			switch {
			case char == '"':
				var literal string
				if literal, rest = until(rest, '"'); previous == '>' {
					a.touch(write, literal)
				} else if previous == '<' {
					a.touch(read, literal)
				}
			case char == '/' && strings.IndexByte("{}(,;~!&|=\n", previous) >= 0:
				_, rest = until(rest, '/')
			case char == '#':
				_, rest, _ = strings.Cut(rest, "\n")
			case strings.HasPrefix(text, "||"):
				rest = rest[1:]
			case char == '|', strings.HasPrefix(text, "system") && strings.HasPrefix(strings.TrimLeft(text[len("system"):], " \t"), "("):
				a.report(Ask, "inline-code", "awk runs other commands")
				return
			}
			if text = rest; char != ' ' && char != '\t' {
				previous = char
			}
		}
	}
}

func (a *analysis) sed(c command) {
	texts, files := a.programs(c)
	if c.has("--in-place") {
		a.touchAs("in-place edit of system config (long flag)", write|rewrite, files...)
	} else if c.has("-i") {
		a.touchAs("in-place edit of system config", write|rewrite, files...)
	}
	for _, text := range texts {
		for text != "" {
			char, rest := text[0], text[1:]
			switch {
			case char == '/':
				_, rest = until(rest, '/')
			case char == '\\' && rest != "":
				_, rest = until(rest[1:], rest[0])
			case (char == 's' || char == 'y') && rest != "":
				delimiter := rest[0]
				_, rest = until(rest[1:], delimiter)
				_, rest = until(rest, delimiter)
				rest = strings.TrimLeft(rest, "gpiImM0123456789") // the flags e and w are read as commands
			case char == 'e':
				a.report(Ask, "inline-code", "sed runs other commands")
				return
			case strings.IndexByte("wWrRaic#", char) >= 0:
				var line string
				if line, rest = until(rest, '\n'); char == 'w' || char == 'W' {
					a.touch(overwrite, strings.TrimSpace(line))
				} else if char == 'r' || char == 'R' {
					a.touch(read, strings.TrimSpace(line))
				}
			case strings.IndexByte(":btT", char) >= 0:
				rest = rest[strings.IndexAny(rest+";", ";\n"):]
				a.spend(len(rest) / 1024)
			}
			text = rest
		}
	}
}

// environment judges setting a variable.
func (a *analysis) environment(name, value string) {
	switch {
	case value == "":
	case in("LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES BASH_ENV PROMPT_COMMAND PYTHONSTARTUP PERL5OPT", name), strings.HasPrefix(name, "BASH_FUNC_"),
		name == "ENV" && strings.Contains(value, "/"),
		in("PS0 PS1 PS2 PS4", name) && (strings.Contains(value, "$(") || strings.Contains(value, "`")),
		name == "NODE_OPTIONS" && (strings.Contains(value, "--require") || strings.Contains(value, "--import")):
		a.report(Ask, "injected-code", shown(name)+" makes other programs run code")
	case in("PAGER GIT_PAGER MANPAGER EDITOR VISUAL GIT_EDITOR GIT_SEQUENCE_EDITOR GIT_SSH_COMMAND GIT_EXTERNAL_DIFF GIT_ASKPASS SSH_ASKPASS SUDO_ASKPASS RSYNC_RSH LESSOPEN", name):
		a.child(strings.TrimLeft(value, "|"))
	case in("HERMES_YOLO_MODE HERMES_ACCEPT_HOOKS", name):
		a.report(Ask, "agent-state", name+" switches the agent's approvals off")
	}
}
