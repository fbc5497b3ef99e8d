package risk

import (
	"path"
	"slices"
	"strings"
)

// wrapper is a program that runs a command given in its arguments.
type wrapper struct {
	programs string
	verbs    string // the subcommands that do so, if it has subcommands
	grammar
	skip   int    // operands before the command, such as a host or a duration
	code   string // options whose value is shell text
	chdir  string // options whose value is the command's folder
	joined bool   // the command's words are joined and given to a shell
	shell  bool   // given no command, it starts a shell on its input
	unless string // options with which it runs nothing
}

const containerSwitches = "-d -i -t -T -P -q --detach --interactive --tty --rm --init --privileged --read-only --no-deps --no-TTY --no-tty --quiet" +
	" --service-ports --build --remove-orphans --publish-all --no-healthcheck --oom-kill-disable --use-aliases --replace --latest"

// An option missing here is no hole: its value is taken for an unfamiliar program, whose arguments are searched.
var wrappers = [...]wrapper{
	{programs: "sudo doas pkexec run0", shell: true, chdir: "-D --chdir", unless: "-l --list -e --edit",
		grammar: grammar{valued: "-u -g -h -p -C -D -R -r -t -T -U --user --group --host --prompt --chdir --chroot --role --type"}},
	{programs: "su runuser sg", shell: true, code: "-c --command --session-command", grammar: grammar{valued: "-u -g -G -s -w --user --group --shell"}},
	{programs: "env", chdir: "-C --chdir", grammar: grammar{valued: "-u -C -S -a --unset --chdir --split-string"}},
	{programs: "command", unless: "-v -V"},
	{programs: "builtin nohup setsid busybox toybox unbuffer chronic eatmydata fakeroot torsocks caffeinate valgrind noglob daemonize"},
	{programs: "exec", grammar: grammar{valued: "-a"}},
	{programs: "nice ionice", grammar: grammar{valued: "-n -c --adjustment --class --classdata"}},
	{programs: "time", grammar: grammar{valued: "-f -o --format --output"}},
	{programs: "stdbuf", grammar: grammar{valued: "-i -o -e"}},
	{programs: "timeout", skip: 1, grammar: grammar{valued: "-s -k --signal --kill-after"}},
	{programs: "taskset chrt gosu su-exec setuidgid faketime", skip: 1},
	{programs: "strace ltrace", grammar: grammar{valued: "-e -o -p -s -u -E -P"}},
	{programs: "sshpass proxychains proxychains4", grammar: grammar{valued: "-p -f -d -P"}},
	{programs: "watch", joined: true, grammar: grammar{valued: "-n --interval"}},
	{programs: "flock", skip: 1, code: "-c --command", grammar: grammar{valued: "-w -E --timeout --wait"}},
	{programs: "script", skip: 1, code: "-c --command"},
	{programs: "nix-shell", skip: 99, code: "--run --command"},
	{programs: "chroot", skip: 1, shell: true, grammar: grammar{valued: "--userspec --groups"}},
	{programs: "nsenter unshare setpriv", shell: true, grammar: grammar{valued: "-t -S -G --target --reuid --regid"}},
	{programs: "systemd-run systemd-inhibit systemd-cat", chdir: "--working-directory",
		grammar: grammar{valued: "-u -p -E -M -H --unit --property --setenv --machine --host --uid --gid --slice --description --on-calendar --on-active --working-directory"}},
	{programs: "at batch", skip: 99, shell: true, unless: "-l -c"},
	{programs: "ssh autossh mosh", skip: 1, joined: true, shell: true,
		grammar: grammar{valued: "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"}},
	{programs: "pssh parallel-ssh pdsh clush", joined: true, grammar: grammar{valued: "-h -H -l -p -t -w -g -x -o -e"}},
	{programs: "screen", unless: "-X", grammar: grammar{valued: "-S -c -t -p -h"}},
	{programs: "tmux", verbs: "new new-session new-window neww split-window splitw run run-shell respawn-pane respawn-window", joined: true, chdir: "-c",
		grammar: grammar{valued: "-s -n -t -c -x -y -e -l -p -F"}},
	{programs: "docker", verbs: "exec run create", skip: 1, chdir: "-w --workdir", grammar: grammar{switches: containerSwitches}},
	{programs: "kubectl", verbs: "exec run debug rsh", skip: 1, grammar: grammar{switches: "-i -t -q --stdin --tty --rm --quiet --command --attach"}},
	{programs: "pct qm lxc incus multipass machinectl", verbs: "exec shell enter", skip: 1, shell: true, chdir: "--cwd", grammar: grammar{valued: "--env --user --group --cwd"}},
	{programs: "lxc-attach", shell: true, grammar: grammar{valued: "-n --name"}},
	{programs: "ip", verbs: "exec", skip: 1},
	{programs: "uv poetry pipenv pdm conda mamba micromamba bundle npm pnpm yarn", verbs: "exec", grammar: grammar{valued: "-n -p --with"}},
	{programs: "uv poetry pipenv pdm conda mamba micromamba pipx", verbs: "run", grammar: grammar{valued: "-n -p --with --python --project --name"}},
	{programs: "npx bunx uvx", code: "-c --call", grammar: grammar{valued: "-p --package --from --with"}},
}

// unwrap judges the command within a wrapper, if c is one.
func (a *analysis) unwrap(c command) (stream, bool) {
	for i := range wrappers {
		w := &wrappers[i]
		if !in(w.programs, c.name) {
			continue
		}
		args := c.args
		if w.verbs != "" {
			verb := 0
			for verb < len(c.operands) && !in(w.verbs, c.operands[verb]) && (c.loose[verb] || in("compose container netns vrf guest", c.operands[verb])) {
				verb++
			}
			if !in(w.verbs, c.operand(verb)) {
				continue
			}
			args = args[slices.Index(args, c.operands[verb])+1:]
		}
		return a.wrapped(w, c.name, args), true
	}
	return stream{}, false
}

func (a *analysis) wrapped(w *wrapper, name string, args []string) stream {
	g := w.grammar
	g.valued += " " + w.code
	g.prefixes = in("su runuser env flock script", name)
	g.leading = !in("su runuser sg nix-shell", name)
	c := g.read(name, args)
	words := from(c.operands, w.skip)
	if w.skip > 0 && name != "docker" { // options may also follow the host or file
		rest := g.read(name, words)
		c.options, words = append(c.options, rest.options...), rest.operands
	}
	if name == "sudo" && c.has("-e --edit") {
		a.touch(write, words...)
	}
	if slices.ContainsFunc(c.options, func(o option) bool { return in(w.unless, o.name) }) {
		a.special(c)
		return opaque()
	}
	if !in("command builtin", name) { // these two run in the shell itself
		defer func(dirs []string) { a.dirs = dirs }(a.dirs)
	}
	for _, dir := range c.values(w.chdir) {
		a.chdir(dir)
	}
	words = a.particulars(c, words)
	for len(words) > 0 && (words[0] == "-" || words[0] == "--" || !w.joined && strings.IndexByte(words[0], '=') > 0) {
		if name, value, ok := strings.Cut(words[0], "="); ok {
			a.environment(name, value)
		}
		words = words[1:]
	}
	texts := c.values(w.code)
	for _, text := range texts {
		a.child(text)
	}
	switch {
	case len(words) == 0 && len(texts) == 0 && w.shell && !c.has("-v --validate"):
		a.shellInput(name)
	case w.joined:
		a.child(strings.Join(words, " "))
		if len(words) > 1 && in("tmux watch", name) { // which may also run them as they are
			a.run(words)
		}
	case name == "sudo" && c.has("-s -i") && len(words) == 1:
		a.child(words[0])
	default:
		return a.run(words)
	}
	return opaque()
}

// particulars handles what the table cannot say, and returns the wrapped command's words.
func (a *analysis) particulars(c command, words []string) []string {
	switch c.name {
	case "su", "runuser", "sg":
		if !c.has("-u --user") {
			if len(words) > 0 && words[0] == "-" {
				words = words[1:]
			}
			if words = from(words, 1); len(words) > 0 {
				return slices.Concat([]string{"sh", "-c"}, slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == "-c" }))
			}
		}
	case "env":
		if split := c.values("-S --split-string"); len(split) > 0 {
			a.child("env " + strings.ReplaceAll(strings.Join(append(split, words...), " "), `\_`, " "))
			return nil
		}
	case "ssh", "autossh":
		for _, setting := range c.values("-o") {
			if i := strings.IndexAny(setting, "= "); i > 0 && strings.HasSuffix(strings.ToLower(setting[:i]), "command") {
				a.child(setting[i+1:])
			}
		}
		a.mayBeIn([]string{a.home})
	case "docker":
		return a.container(c, words)
	}
	return words
}

// container judges what a container may reach, and returns the words of its command.
func (a *analysis) container(c command, words []string) []string {
	if c.fits("--privileged|--pid=host|--userns=host|--cap-add=all|--cap-add=*sys_admin|--cap-add=*sys_module|--security-opt=*unconfined|--device=/dev/sd*|--device=/dev/nvme*") != no {
		a.report(Ask, "containers", "the container gets control of its host")
	}
	for _, mount := range c.values("-v --volume --mount") {
		source, _, _ := strings.Cut(mount, ":")
		for field := range strings.SplitSeq(mount, ",") {
			if key, value, _ := strings.Cut(field, "="); in("source src", key) {
				source = value
			}
		}
		if !path.IsAbs(source) {
			continue
		}
		a.readWhole(source)
		readOnly := strings.HasSuffix(mount, ":ro") || strings.Contains(mount, ":ro,") || strings.Contains(mount, "readonly")
		if path.Clean(source) == "/" || strings.HasSuffix(source, ".sock") {
			a.report(Ask, "containers", "the container gets "+shown(source)+", and so control of its host")
		} else if !readOnly {
			a.touch(restrict, source)
		}
	}
	if entry := c.values("--entrypoint"); len(entry) > 0 && entry[0] != "" {
		return append(entry[:1], words...)
	}
	// An image is often named after the program that it starts.
	if image, _, _ := strings.Cut(path.Base(c.operand(0)), ":"); len(words) > 0 && known(image) {
		a.applyRules(grammarOf(family(image)).read(family(image), words))
	}
	return words
}

// runEach judges a command that is run for many items, with one of them in place of a marker.
func (a *analysis) runEach(deleteKey string, words []string, marker, item string) {
	a.spend(len(words) * (1 + len(item)/64))
	words = slices.Clone(words)
	for i, word := range words {
		a.spend(strings.Count(word, marker) * len(item) / 64)
		words[i] = strings.ReplaceAll(word, marker, item)
	}
	outerKey, stdin := a.deleteKey, a.stdin
	a.deleteKey, a.stdin = deleteKey, stream{}
	a.subshell(func() { a.run(words) })
	a.deleteKey, a.stdin = outerKey, stdin
}

// items are what xargs or parallel may read from their input.
func (a *analysis) items() []string {
	items := []string{unknown}
	for _, folder := range a.stdin.folders {
		items = append(items, folder+"/"+unknown)
	}
	if words := strings.Fields(a.stdin.text); known(a.stdin.text) && len(words) <= 16 {
		items = append(items, words...)
	}
	return items
}

func (a *analysis) xargs(c command) {
	if len(c.operands) == 0 {
		return
	}
	marker, words := "{}", c.operands
	if markers := c.values("-I -J -i --replace"); len(markers) == 0 {
		marker = "\x00"
		words = append(slices.Clip(words), marker)
	} else if markers[0] != "" {
		marker = markers[0]
	}
	for _, item := range a.items() {
		a.runEach("xargs with rm", words, marker, item)
	}
}

func (a *analysis) parallel(c command) {
	words, items := c.operands, a.items()
	if i := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, ":::") }); i >= 0 {
		words, items = words[:i], append(items, words[i+1:]...)
	}
	text := strings.Join(words, " ")
	if !strings.Contains(text, "{") {
		text += " {}"
	}
	for _, item := range items {
		a.runEach("", []string{"sh", "-c", text}, "{}", item)
	}
}
