package risk

import (
	"encoding/base64"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

func texts(args []argument) []string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg.text
	}
	return words
}

func baseName(program string) string {
	return strings.ToLower(program[strings.LastIndexAny(program, `\/`)+1:])
}

// cmdletOf resolves an alias.
func cmdletOf(name string) string {
	for _, row := range aliases {
		if in(row[1], name) {
			return row[0]
		}
	}
	return name
}

// windowsCommand judges one PowerShell command, and returns its output.
func (a *analysis) windowsCommand(args []argument) stream {
	out := opaque()
	if len(args) == 0 {
		return out
	}
	words := texts(args)
	name := cmdletOf(baseName(words[0]))
	if name == "sc" && wordFits(scVerbs, strings.Join(words[1:min(2, len(words))], "")) == no { // in 5.1 it is an alias
		name = "set-content"
	}
	if in("curl wget", name) && slices.ContainsFunc(words, func(word string) bool { return in("-outfile -uri -method", strings.ToLower(word)) }) { // likewise
		name = "invoke-webrequest"
	}
	verb, _, isCmdlet := strings.Cut(name, "-")
	if !isCmdlet || !in(cmdletVerbs, verb) || !known(name) || strings.Contains(name, ".") {
		return a.windowsProgram(words)
	}
	a.listedWindows(baseName(words[0]), words[1:])
	a.listedWindows(name, words[1:])
	p, hasBlock := bind(args[1:]), slices.ContainsFunc(args, func(arg argument) bool { return arg.block })
	if !a.applyWindowsRules(name, words[1:]) && in(destructiveCmdletVerbs, verb) && !in(harmlessCmdlets, name) {
		a.report(Ask, "destructive-verb/"+shown(name), shown(name)+" removes, stops or resets something")
	}
	switch name {
	case "invoke-expression":
		a.unseen("Invoke-Expression runs text as commands")
		for _, text := range append(p.values(0, "command"), a.stdin.text) {
			a.nested(func() { a.powerShell(text) })
		}
	case "invoke-command", "start-job", "start-threadjob":
		if !hasBlock {
			a.unseen("what " + name + " runs is only known when it runs")
		}
	case "foreach-object":
		if member := p.values(0, "membername", "process"); len(member) > 0 && !hasBlock && !in(plainProperties, strings.ToLower(member[0])) {
			a.method("", member[0])
		}
	case "start-process":
		line := cmdWords(strings.Join(p.values(1, "argumentlist", "args"), " "))
		for i := range line {
			line[i] = strings.ReplaceAll(line[i], `"`, "")
		}
		a.windowsProgram(append(p.values(0, "filepath", "path"), line...))
	case "invoke-sqlcmd":
		for _, query := range p.values(0, "query") {
			a.run([]string{"sqlcmd", "-Q", query})
		}
		if p.has("inputfile") {
			a.unseen("it runs SQL from a file")
		}
	case "write-output":
		out.text = strings.Join(words[1:], "\n")
	case "get-childitem", "get-item":
		if !p.filters() && len(p.positional) < 2 {
			out.folders = p.paths()
			if len(out.folders) == 0 {
				out.folders = []string{"*"}
			}
		}
	default:
		a.fileCmdlet(name, p)
	}
	return out
}

// parameters are a cmdlet's arguments. A name may be any prefix of the real one.
type parameters struct {
	named      []parameter
	positional [][]string
}

type parameter struct {
	name   string
	values []string
}

func bind(args []argument) (p parameters) {
	var open *[]string // takes the next value
	for _, arg := range args {
		name, value, joined := strings.Cut(arg.text, ":")
		switch name = strings.ToLower(name); {
		case !arg.quoted && len(name) > 1 && name[0] == '-':
			p.named = append(p.named, parameter{name: name[1:]})
			if open = &p.named[len(p.named)-1].values; value != "" {
				*open = []string{value}
			} else if !joined && strings.Contains(" "+switchParameters, " "+name[1:]) {
				open = nil
			}
		case open != nil && (arg.listed || len(*open) == 0):
			*open = append(*open, arg.text)
		default:
			p.positional = append(p.positional, []string{arg.text})
			open = &p.positional[len(p.positional)-1]
		}
	}
	return p
}

func (p parameters) has(name string) bool {
	return slices.ContainsFunc(p.named, func(given parameter) bool { return strings.HasPrefix(name, given.name) })
}

// values returns those of the first of names that is given, or else those at a position.
func (p parameters) values(position int, names ...string) []string {
	for _, given := range p.named {
		if len(given.values) > 0 && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, given.name) }) {
			return given.values
		}
	}
	if position < 0 || len(p.positional) == 0 {
		return nil
	}
	return p.positional[min(position, len(p.positional)-1)]
}

// filters tells whether only some of the files are meant.
func (p parameters) filters() bool {
	return slices.ContainsFunc(p.values(-1, "filter", "include"), func(glob string) bool { return !in("* *.*", glob) })
}

func (p parameters) paths() []string {
	return p.values(0, "path", "literalpath", "lp", "pspath", "filepath")
}

func (a *analysis) fileCmdlet(name string, p parameters) {
	paths := p.paths()
	if len(paths) == 0 && a.stdin.open {
		paths = []string{unknown}
	}
	switch name {
	case "set-location", "push-location":
		for _, dir := range paths {
			before := a.dirs
			a.dirs = []string{a.windowsPath(a.dirs[0], dir)}
			a.mayBeIn(before)
		}
	case "remove-item":
		a.removeItem(append(slices.Concat(p.positional...), paths...), p)
	case "get-content", "import-csv", "format-hex", "compress-archive":
		a.touchWindows(read, paths...)
	case "select-string":
		a.touchWindows(read, p.values(1, "path", "literalpath")...)
	case "set-content", "out-file", "export-csv", "export-clixml", "tee-object", "set-item", "new-item":
		if p.has("append") || name == "new-item" && !p.has("force") {
			a.touchWindows(write, paths...)
		} else {
			a.touchWindows(overwrite, paths...)
		}
	case "add-content", "set-itemproperty", "new-itemproperty", "rename-itemproperty":
		if a.touchWindows(write, paths...); name != "add-content" && slices.ContainsFunc(paths, func(p string) bool { return !known(p) }) {
			a.unseen("it sets a value, perhaps in the registry, whose place is only known when it runs")
		}
	case "copy-item", "move-item", "rename-item":
		how := remove
		if name == "copy-item" {
			how = read
		}
		a.touchWindows(how, paths...)
		a.touchWindows(write, p.values(1, "destination", "newname")...)
	case "expand-archive":
		a.touchWindows(write, p.values(1, "destinationpath")...)
	case "invoke-webrequest", "invoke-restmethod":
		a.touchWindows(overwrite, p.values(-1, "outfile")...)
		a.touchWindows(read, p.values(-1, "infile")...)
		for _, method := range p.values(-1, "method") {
			a.run([]string{"curl", "-X", method, strings.Join(p.values(0, "uri"), "")})
		}
	}
}

func (a *analysis) removeItem(paths []string, p parameters) {
	how := remove
	if p.has("recurse") {
		a.report(Ask, "files/remove-item-recurse", "it deletes a folder with all that is in it", "recursive delete")
		if !p.filters() {
			how |= wipe
		}
		paths = append(paths, a.stdin.folders...)
	}
	for _, file := range paths {
		if file == unknown || baseName(file) == unknown {
			a.unseen("what it deletes is only known when it runs")
		} else if in("* *.*", baseName(file)) && how&wipe == 0 {
			a.report(Ask, "files/remove-item-all", "it deletes every file in a folder")
		}
	}
	a.touchWindows(how, paths...)
}

// windowsProgram judges a program that is not a cmdlet. What the Windows tables do not name is
// left to the rules for every system.
func (a *analysis) windowsProgram(words []string) (out stream) {
	if out = opaque(); len(words) == 0 {
		return out
	}
	a.nested(func() {
		name, args := strings.TrimSuffix(strings.TrimSuffix(baseName(words[0]), ".exe"), ".com"), words[1:]
		if !known(words[0]) || isGlob(name) {
			a.unseen("the program's name is only known when it runs")
		}
		a.listedWindows(name, args)
		a.freshOnWindows(words[0])
		switch ruled := a.applyWindowsRules(name, args); {
		case name == "cmd":
			a.cmdProgram(args)
		case name == "powershell", name == "pwsh":
			a.powerShellProgram(args)
		case name == "wsl":
			if slices.Contains(args, "--unregister") {
				a.report(Ask, "windows/wsl-unregister", "wsl deletes a distribution with its files")
			}
			for len(args) > 0 && strings.HasPrefix(args[0], "-") {
				if in("-d --distribution -u --user --cd", args[0]) {
					args = args[1:]
				}
				args = from(args, 1)
			}
			a.run(args)
		case in("robocopy xcopy", name) && len(args) > 1:
			a.touchWindows(write, args[1])
		case !ruled:
			out = a.run(append([]string{strings.TrimSuffix(name, ".cmd")}, a.withUnixPaths(args)...))
		}
	})
	return out
}

func (a *analysis) cmdProgram(args []string) {
	for i, arg := range args {
		if len(arg) < 2 || !in("/c /k /r", strings.ToLower(arg[:2])) {
			continue
		}
		line := slices.DeleteFunc(append([]string{arg[2:]}, args[i+1:]...), func(word string) bool { return word == "" })
		for i, word := range line {
			if len(line) > 1 && strings.Contains(word, " ") {
				line[i] = `"` + word + `"`
			}
		}
		a.cmd(strings.Join(line, " "))
		return
	}
	a.unseen("cmd reads its commands from its input")
}

func (a *analysis) powerShellProgram(args []string) {
	dirs := a.dirs
	defer func() { a.dirs = dirs }()
	for ; len(args) > 0; args = from(args, 1) {
		flag, value := strings.ToLower(strings.TrimLeft(args[0], "-/")), strings.Join(args[1:min(2, len(args))], "")
		switch is := func(name string) bool { return flag != "" && strings.HasPrefix(name, flag) }; {
		case flag == "":
			a.unseen("PowerShell reads its commands from its input")
			return
		case len(flag) == len(args[0]):
			a.computedScript(strings.Join(args, " "))
			return
		case is("command"), flag == "cwa", flag == "commandwithargs":
			a.computedScript(strings.Join(args[1:], " "))
			return
		case is("encodedcommand"), flag == "ec":
			data, err := base64.StdEncoding.DecodeString(value)
			if err == nil {
				data, err = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder().Bytes(data)
			}
			if err != nil {
				data = []byte(unknown)
			}
			a.computedScript(string(data))
			return
		case is("file") && value != "-":
			a.windowsProgram(args[1:])
			return
		case is("version") && len(args) == 1:
			return
		case is("executionpolicy"), is("windowstyle"), is("workingdirectory"), is("inputformat"), is("outputformat"), is("version"), in("ep wd", flag):
			args = args[1:]
		}
	}
	a.unseen("PowerShell reads its commands from its input")
}

func (a *analysis) computedScript(text string) {
	if !known(text) || text == "-" {
		a.unseen("the commands for PowerShell are only known when it runs")
	}
	a.powerShell(text)
}

// applyWindowsRules is applyRules for windowsSubjects, in which case does not count.
func (a *analysis) applyWindowsRules(name string, args []string) (named bool) {
	c := command{name: name}
	for _, arg := range args {
		if c.args = append(c.args, strings.ToLower(arg)); strings.HasPrefix(arg, "-") {
			arg = "/" + arg[1:] // most programs take either
		}
		c.operands, c.loose = append(c.operands, strings.ToLower(strings.ReplaceAll(arg, `\`, "/"))), append(c.loose, false)
	}
	for _, s := range windowsSubjects {
		for i := range s.rules {
			r := &s.rules[i]
			if !slices.ContainsFunc(strings.Fields(r.programs), func(pattern string) bool { return matches(pattern, name) }) {
				continue
			}
			named = true
			a.spend(1 + len(args)/4)
			switch found := c.fits(r.pattern); {
			case len(args) == 1 && in("/? -?", args[0]):
			case found == surely:
				a.report(s.level, r.name(s, c), shown(name)+" "+r.reason)
			case found == perhaps, strings.Contains(r.pattern, "~") && slices.Contains(args, unknown):
				a.unseen("what " + shown(name) + " does depends on a word that is only known when it runs")
			}
		}
	}
	return named
}

// listedWindows is listed for words in which a backslash is no escape.
func (a *analysis) listedWindows(name string, args []string) {
	plain := func(word string) string {
		return path.Clean(strings.ToLower(strings.ReplaceAll(strings.Trim(word, `'"`), `\`, "/")))
	}
	operands := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	for _, entry := range a.policy.blocked {
		words := cmdWords(entry.text)
		if len(words) == 0 || cmdletOf(strings.TrimSuffix(baseName(words[0]), ".exe")) != cmdletOf(name) {
			continue
		}
		for _, given := range [][]string{args, operands} {
			if len(given) >= len(words)-1 && slices.EqualFunc(words[1:], given[:len(words)-1], func(x, y string) bool { return plain(x) == plain(y) }) {
				a.blocked(entry)
			}
		}
	}
	a.denied(name + " " + strings.Join(args, " "))
}
