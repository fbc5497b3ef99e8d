package risk

import (
	"path"
	"slices"
	"strings"
)

// special judges the programs that a pattern cannot describe.
func (a *analysis) special(c command) bool {
	switch c.name {
	case "xargs":
		a.xargs(c)
	case "parallel":
		a.parallel(c)
	case "kill":
		a.kill(c)
	case "git":
		a.git(c)
	case "hermes":
		a.hermes(c)
	case "ansible":
		a.ansible(c)
	case "tmux", "screen":
		a.keystrokes(c)
	case "docker", "kubectl":
		if i := slices.Index(c.operands, "cp"); i >= 0 && i < 2 {
			a.transfer(grammar{}.read("scp", c.operands[i+1:]))
		}
	case "fd", "fdfind":
		if i := slices.IndexFunc(c.args, func(arg string) bool { return in("-x -X --exec --exec-batch", arg) }); i >= 0 {
			a.runEach("", append(slices.Clip(c.args[i+1:]), "{}"), "{}", unknown)
		}
	case "systemctl", "service":
		if namesAgent(c) && c.fits("!status|show|cat|is-*|list-*|start !~status") != no {
			a.report(Ask, "agent-state", c.name+" changes the agent's own service")
		}
	case "http", "nc", "socat", "telnet":
		a.carriedQueries(c)
	case "pkill", "killall":
		if namesAgent(c) {
			a.report(Ask, "agent-state", c.name+" ends the agent itself", "kill hermes/gateway process (self-termination)")
		}
	default:
		return false
	}
	return true
}

func namesAgent(c command) bool {
	return slices.ContainsFunc(c.operands, func(word string) bool { return strings.Contains(strings.ToLower(word), "hermes") })
}

func (a *analysis) kill(c command) {
	signal, targets := "", c.args
	switch {
	case len(targets) > 1 && in("-s -n --signal", targets[0]):
		signal, targets = targets[1], targets[2:]
	case len(targets) > 0 && targets[0] != "--" && strings.HasPrefix(targets[0], "-"):
		signal, targets = targets[0][1:], targets[1:]
	}
	for _, target := range targets {
		switch {
		case in("0 l L CONT SIGCONT", signal), target == "--", strings.HasPrefix(target, "%"): // a job is the shell's own
		case target == "-1":
			a.report(Hardline, "kill-all", "kill ends every process of the user")
		default:
			a.report(Ask, "services/kill", "kill ends a running process")
		}
	}
}

// git judges the commands that git is told to run, and notes what it downloads.
func (a *analysis) git(c command) {
	defer func(dirs []string) { a.dirs = dirs }(a.dirs)
	for _, dir := range c.values("-C --work-tree") {
		a.chdir(dir)
	}
	if in("checkout switch pull merge rebase revert reset restore apply am cherry-pick stash mv rm", c.operand(0)) {
		a.touch(checkout, ".")
	}
	settings := c.values("-c")
	if i := slices.Index(c.operands, "config"); i == 0 && len(c.operands) > 2 {
		n := len(c.operands)
		settings = append(settings, c.operands[n-2]+"="+c.operands[n-1])
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		switch key = strings.ToLower(key); {
		case strings.HasPrefix(value, "!"):
			a.child(value[1:])
		case strings.HasPrefix(key, "alias."):
			a.child("git " + value)
		case in(".pager .editor .sshcommand .fsmonitor .external .cmd .textconv .clean .smudge", path.Ext(key)):
			a.child(value)
		case key == "core.hookspath" && value != "/dev/null":
			a.report(Ask, "startup-file", "git will run the hooks in "+shown(value))
		}
	}
	switch verb := c.operand(0); {
	case verb == "submodule" && c.operand(1) == "foreach", verb == "bisect" && c.operand(1) == "run":
		a.child(strings.Join(c.args[slices.Index(c.args, c.operands[1])+1:], " "))
	case verb == "switch" && slices.Contains(c.args[slices.Index(c.args, verb):], "-C"): // before the verb, -C is a folder
		a.report(Ask, "git/git-switch", "git moves a branch, or discards its commits")
	case verb == "rebase":
		for _, text := range (grammar{valued: "-x --exec"}).read("git", c.args).values("-x --exec") {
			a.child(text)
		}
	case verb == "clone" && len(c.operands) > 1:
		a.written = append(a.written, absolute(a.dirs[0], strings.TrimSuffix(path.Base(c.operands[len(c.operands)-1]), ".git")))
		if len(c.operands) > 2 {
			a.touch(write, c.operands[len(c.operands)-1])
		}
	}
}

// hermes asks about all but the subcommands that only look.
func (a *analysis) hermes(c command) {
	verb, action := c.operand(0), c.operand(1)
	looks := in("version status doctor logs audit boundary help insights usage completion", verb) || verb == "" && c.has("-V -h") ||
		action == "" && in("config sessions profile cron", verb) ||
		verb != "chat" && in("list ls show status get path env-path check validate stats search info inspect runs history", action)
	if looks && !c.has("--yolo --fix -z") {
		return
	}
	key := ""
	switch {
	case c.has("--yolo"):
	case verb == "gateway" && in("stop restart", action):
		key = "stop/restart hermes gateway (kills running agents)"
	case verb == "update":
		key = "hermes update (restarts gateway, kills running agents)"
	}
	a.report(Ask, "agent-state", "hermes changes the agent's own state, or starts another agent", key)
}

func (a *analysis) ansible(c command) {
	module, text := "command", strings.Join(c.values("-a --args"), " ")
	for _, name := range c.values("-m --module-name") {
		module = name[strings.LastIndexByte(name, '.')+1:]
	}
	switch {
	case in("command shell raw", module):
		a.child(text)
	case !in("ping setup gather_facts stat debug find service_facts package_facts", module) && !c.has("-C --check"):
		a.report(Ask, "machines", "ansible changes many hosts at once")
	}
}

// keystrokes judges text typed into another terminal as a command.
func (a *analysis) keystrokes(c command) {
	i := slices.IndexFunc(c.operands, func(word string) bool { return in("send-keys send stuff", word) })
	if i < 0 {
		return
	}
	keys := slices.Clone(c.operands[i+1:])
	for i, key := range keys {
		if in("Enter ENTER C-m C-j C-c", key) {
			keys[i] = "\n"
		}
	}
	a.child(strings.NewReplacer(`\n`, "\n", `\r`, "\n", "^M", "\n", "\r", "\n").Replace(strings.Join(keys, " ")))
}
