package risk

import (
	"path"
	"slices"
	"strings"
)

// command is one program with its expanded arguments.
type command struct {
	name     string // without its folder
	args     []string
	options  []option
	operands []string
	loose    []bool // for each operand: it follows an option, and may be that option's value
}

type option struct{ name, value string }

// grammar says how a program reads its options.
type grammar struct {
	valued   string // options that take a value
	switches string // if set, every option but these takes a value
	attached string // short options whose value, if any, is in the same word
	leading  bool   // options end at the first operand
	prefixes bool   // a long option that takes a value may be cut short
}

func (g grammar) takesValue(name string) bool {
	return in(g.valued, name) || g.switches != "" && !in(g.switches, name)
}

func (g grammar) read(name string, args []string) command {
	c := command{name: name, args: args}
	loose, ended := false, false
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if ended || len(arg) < 2 || arg[0] != '-' {
			c.operands, c.loose = append(c.operands, arg), append(c.loose, loose)
			loose, ended = false, ended || g.leading
			continue
		}
		if ended, loose = arg == "--", false; ended {
			continue
		}
		flag, value, given := strings.Cut(arg, "=")
		if arg[1] != '-' && !in(g.valued, flag) {
			flag, value = c.cluster(g, arg)
			given = value != ""
		} else if i := strings.Index(g.valued, flag); g.prefixes && i >= 0 && !in(g.valued, flag) {
			flag, _, _ = strings.Cut(g.valued[i:], " ")
		}
		switch {
		case given:
		case g.takesValue(flag) && !in(g.attached, flag) && i+1 < len(args):
			i++
			value = args[i]
		default:
			loose = !in("-y --yes --user --system --now --no-pager --no-block --quiet --force", flag)
		}
		c.options = append(c.options, option{flag, value})
	}
	return c
}

const longestCluster = 32

// cluster reads -abcVALUE: it adds -a and -b, and returns the last option.
func (c *command) cluster(g grammar, arg string) (flag, value string) {
	for i := 1; ; i++ {
		flag = "-" + arg[i:i+1]
		if i == len(arg)-1 || i == longestCluster || g.takesValue(flag) || in(g.attached, flag) {
			return flag, strings.TrimPrefix(arg[i+1:], "=")
		}
		c.options = append(c.options, option{name: flag})
	}
}

// is says whether the option is one of a list, or a long one cut short.
func (o option) is(list string) bool {
	return in(list, o.name) || len(o.name) > 2 && o.name[1] == '-' && strings.Contains(list, o.name)
}

func (c command) has(list string) bool {
	return slices.ContainsFunc(c.options, func(o option) bool { return o.is(list) })
}

func (c command) values(list string) (values []string) {
	for _, o := range c.options {
		if in(list, o.name) {
			values = append(values, o.value)
		}
	}
	return values
}

func (c command) operand(i int) string {
	if i < len(c.operands) {
		return c.operands[i]
	}
	return ""
}

// from returns the words from position i on, if there are any.
func from(words []string, i int) []string { return words[min(i, len(words)):] }

// in says whether a list separated by spaces holds the word.
func in(list, word string) bool {
	for start := 0; word != ""; {
		i := strings.Index(list[start:], word)
		if i < 0 {
			return false
		}
		i, start = start+i, start+i+1
		end := i + len(word)
		if (i == 0 || list[i-1] == ' ') && (end == len(list) || list[end] == ' ') {
			return !strings.Contains(word, " ")
		}
	}
	return false
}

func isGlob(word string) bool { return strings.ContainsAny(word, "*?[") }

func matches(pattern, word string) bool {
	ok, _ := path.Match(pattern, word) // a malformed pattern matches nothing
	return ok
}

// run judges a command given as its words, and returns its output.
func (a *analysis) run(words []string) (out stream) {
	out = opaque()
	if len(words) == 0 {
		return out
	}
	for _, word := range words {
		if a.spend(2); strings.HasPrefix(word, "-") {
			a.spend(min(len(word), longestCluster) / 2)
		}
	}
	a.spend(8)
	a.nested(func() {
		program := words[0]
		if !known(program) || isGlob(program) && program != "[" {
			a.unseen("the program's name is only known when it runs")
		}
		if strings.Contains(program, "/") {
			a.fresh(program)
		}
		name := path.Base(program)
		if strings.Contains(program, "/init.d/") || strings.Contains(program, "/rc.d/") {
			name, words = "service", append([]string{"service"}, words...)
		}
		c := grammarOf(family(name)).read(name, words[1:])
		a.listed(c)
		c.name = family(name)
		if !asksForHelp(c) {
			out = a.judge(c)
		}
	})
	return out
}

func (a *analysis) judge(c command) stream {
	reports := a.reports
	ruled := a.applyRules(c)
	if out, ok := a.unwrap(c); ok {
		return out
	}
	if a.stdin.takers != nil {
		*a.stdin.takers = append(*a.stdin.takers, c)
	}
	if a.changes != nil && !onlyLooks(c) {
		a.mayChangeHere()
	}
	handled := a.builtin(c) || a.fileProgram(c) || a.interpreter(c) || a.database(c) || a.special(c)
	a.readArguments(c)
	if !handled && !ruled && !in(dataPrograms, c.name) && !in(namePrograms, c.name) {
		a.unfamiliar(c)
	} else if ruled && !handled && a.reports == reports && !c.has(dryRunOptions) && !in("help install search show info", c.operand(0)) {
		a.destructiveVerb(c) // a program's rules seldom name all of its verbs
	}
	return a.output(c)
}

func asksForHelp(c command) bool {
	n := len(c.args)
	if n == 1 {
		return in("--help --version", c.args[0])
	}
	return in("docker git kubectl helm terraform hermes restic rclone gh systemctl", c.name) && n > 1 && n <= 3 && c.args[n-1] == "--help" && len(c.options) == 1
}

// output is what a command prints, as far as a later command in a pipe needs to know.
func (a *analysis) output(c command) stream {
	out := opaque()
	out.download = a.stdin.download || in("curl wget", c.name)
	out.folders = slices.Clip(a.stdin.folders)
	switch {
	case c.name == "echo":
		args := c.args
		for len(args) > 0 && in("-n -e -E -ne -en", args[0]) {
			args = args[1:]
		}
		if out.text = strings.Join(args, " "); strings.Contains(out.text, `\`) {
			out.text += "\n" + formatted(out.text, nil) // some shells apply the escapes
		}
	case c.name == "printf" && c.has("-v"):
		a.forget(c.values("-v")...)
	case c.name == "printf" && len(c.operands) > 0:
		// A width could make the text huge.
		if format := c.operands[0]; strings.Count(format, "%") == strings.Count(format, "%s") {
			out.text = formatted(format, append([]string{}, c.operands[1:]...))
		}
	case c.name == "cat" && len(c.args) == 0 && a.stdin.open:
		return a.stdin
	case in(": true false", c.name), c.name == "cat" && len(c.args) == 1 && c.args[0] == "/dev/null":
		out.text = ""
	case in("find grep ls", c.name):
		for _, operand := range c.operands {
			if path.IsAbs(operand) && len(out.folders) < 4 {
				out.folders = append(out.folders, operand)
			}
		}
	}
	return out
}

const dryRunOptions = "-n -s --dry-run --dryrun --simulate"

func (a *analysis) destructiveVerb(c command) {
	if !a.guessing && !in(projectTools, c.name) && (c.fits(destructiveVerbs) == surely || c.fits("* "+destructiveVerbs) == surely) {
		a.report(Ask, "destructive-verb/"+shown(c.name), shown(c.name)+" is told to delete or reset something")
	}
}

// unfamiliar looks for a destructive verb or a risky command among the arguments of a program without rules.
func (a *analysis) unfamiliar(c command) {
	if a.guessing {
		return
	}
	a.destructiveVerb(c)
	a.carriedQueries(c)
	a.guessing = true
	state, written := a.shellState, a.written
	for i, arg := range c.args {
		if _, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(arg, "--") {
			arg = value
		}
		first, _, phrase := strings.Cut(strings.TrimSpace(arg), " ")
		switch {
		case i > 0 && in("-m --message --title --subject --body --text --comment --description", c.args[i-1]):
		case phrase:
			if len(arg) < 4096 && !in(everydayWords, first) {
				a.child(arg)
			}
		case in(everydayWords, arg) || strings.HasPrefix(arg, "-"):
		case !strings.Contains(arg, "/") || strings.Contains(arg, "bin/"):
			a.shellState = shellState{dirs: state.dirs, stdin: state.stdin}
			a.run(c.args[i:min(i+32, len(c.args))])
		}
	}
	a.guessing, a.shellState, a.written = false, state, written
}
