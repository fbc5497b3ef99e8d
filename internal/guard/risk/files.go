package risk

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

// fileProgram judges the programs whose arguments are files to change.
func (a *analysis) fileProgram(c command) bool {
	switch c.name {
	case "rm", "unlink":
		a.remove(c)
	case "cp", "mv", "install", "ln", "rsync", "scp":
		a.transfer(c)
	case "tee":
		how := overwrite
		if c.has("-a --append") {
			how = write
		}
		a.touchAs("overwrite system file via tee", how, c.operands...)
	case "touch", "vi", "vim", "nvim", "nano", "ed", "ex", "emacs", "sudoedit", "patch", "dos2unix":
		a.touch(write, c.operands...)
	case "sponge", "shred", "truncate", "blkdiscard":
		a.touch(write|rewrite, c.operands...)
	case "rmdir", "trash", "trash-put":
		a.touch(remove, c.operands...)
	case "gzip", "bzip2", "xz":
		if !c.has("-c -k -l -t -d --stdout --keep --list --test --decompress") {
			a.touch(restrict, c.operands...) // nothing is lost, but the file is no longer where it was
		}
	case "ssh-keygen":
		if c = (grammar{valued: "-f -t -b -C -N -P -R -F"}).read(c.name, c.args); !c.has("-l -y -F -R -L -e") {
			a.touch(write, c.values("-f")...)
		}
	case "yq":
		if c.has("-i --inplace --in-place") {
			a.touch(write, from(c.operands, 1)...)
		}
	case "dd":
		a.diskCopy(c)
	case "chmod", "chown", "chgrp", "setfacl":
		a.permissions(c)
	case "find":
		a.find(c)
	case "tar", "unzip":
		a.archive(c)
	case "curl", "wget":
		a.download(c)
		a.carriedQueries(c)
	default:
		a.touch(write|rewrite, c.values(outputOptions(c.name))...)
		return false
	}
	return true
}

func (a *analysis) remove(c command) {
	how, rooted := remove, ""
	if len(c.operands) > 0 && !slices.ContainsFunc(c.operands, func(file string) bool { return !path.IsAbs(file) }) {
		rooted = "delete in root path"
	}
	switch {
	case c.has("-r -R --recursive"):
		how |= wipe
		long := ""
		if c.has("--recursive") {
			long = "recursive delete (long flag)"
		}
		a.report(Ask, "recursive-delete", "rm deletes a folder and all that is in it", "recursive delete", long, rooted, a.deleteKey)
	case a.deleteKey != "":
		a.report(Ask, "bulk-delete", "rm deletes every file that it is handed", a.deleteKey)
	case slices.ContainsFunc(c.args, func(arg string) bool { return strings.HasPrefix(strings.TrimLeft(arg, "-"), unknown) }):
		a.unseen("what rm deletes is only known when it runs")
	default:
		for _, file := range c.operands {
			disposable := in(".o .a .so .pyc .class .tmp .temp .log .out .bak .orig .rej .swp .pid .lock .aux .whl .test", path.Ext(file))
			if isGlob(file) && !disposable && (path.Base(file) == "*" || !strings.HasPrefix(absolute(a.dirs[0], file), "/tmp/")) {
				a.report(Ask, "bulk-delete", "rm deletes every file that matches "+shown(file), rooted)
			}
		}
	}
	a.touchAs(rooted, how, c.operands...)
}

// onHost drops the host from host:path.
func onHost(file string) string {
	if host, rest, ok := strings.Cut(file, ":"); ok && !strings.Contains(host, "/") {
		return rest
	}
	return file
}

func hasExtension(file string) bool {
	return !strings.HasSuffix(file, "/") && strings.Contains(strings.TrimLeft(path.Base(file), "."), ".")
}

// transfer judges copying, moving and linking.
func (a *analysis) transfer(c command) {
	sources, targets := c.operands, []string(nil)
	if !in("rsync scp", c.name) {
		targets = c.values("-t --target-directory")
	}
	if c.name == "install" {
		for _, mode := range c.values("-m --mode") {
			a.mode(c, mode, nil)
		}
		if c.has("-d --directory") {
			return
		}
	}
	if c.name == "rsync" {
		for _, mode := range c.values("--chmod") {
			for clause := range strings.SplitSeq(mode, ",") {
				a.mode(c, strings.TrimLeft(clause, "DF"), nil)
			}
		}
	}
	if n := len(sources); len(targets) == 0 && n > 1 {
		sources, targets = sources[:n-1], sources[n-1:]
	}
	how, key := write|rewrite, ""
	if in("cp mv install", c.name) {
		key = "copy/move file into /etc/"
	}
	if slices.Contains(sources, "/dev/null") && c.name != "install" {
		how |= empty
	}
	if c.name == "rsync" && c.has("-n --dry-run") {
		return
	}
	if c.name == "mv" {
		a.touch(remove, sources...)
		for _, source := range sources {
			full := absolute(a.dirs[0], source)
			parent, name := path.Split(full)
			if !strings.Contains(name, ".") && in(dataParents, parent) || parent == a.home+"/" && in(homeFolders, name) {
				a.report(Ask, "data-file", "mv takes "+shown(full)+" away from the programs that use it")
			}
		}
	}
	for _, source := range sources {
		a.readWhole(onHost(source))
	}
	for _, target := range targets {
		target = onHost(target)
		if c.name == "mv" && target == "/dev/null" {
			a.report(Ask, "files", "mv to /dev/null loses the file")
		}
		// The target may be a file or a folder. As a folder, it is not itself new.
		written := a.written
		a.touchAs(key, how, target)
		if strings.HasSuffix(target, "/") || target == "." || target == a.home || len(sources) > 1 {
			a.written = written
		}
		for _, source := range sources {
			if target != "/dev/null" && (len(sources) > 1 || !hasExtension(target)) {
				a.touchAs(key, how&^empty, path.Join(target, path.Base(onHost(source))))
			}
			if absolute(a.dirs[0], target) == "/" && (isGlob(source) || strings.HasSuffix(source, "/") || strings.HasSuffix(source, "/.")) {
				a.report(Ask, "system-file", c.name+" writes over the root folder")
			}
		}
	}
}

func (a *analysis) diskCopy(c command) {
	for _, arg := range c.args {
		if file, ok := strings.CutPrefix(arg, "of="); ok {
			a.touch(write|rewrite, file)
			if !excepted(scratch+" "+notDevices, strings.Split(absolute(a.dirs[0], file)[1:], "/")) {
				a.report(Ask, "disks", "dd writes over "+shown(file), "disk copy")
			}
		} else if strings.HasPrefix(arg, unknown) {
			a.unseen("where dd writes is only known when it runs")
		}
	}
}

func (a *analysis) permissions(c command) {
	setting, files := c.operand(0), from(c.operands, 1)
	if c.name == "setfacl" || c.has("--reference") || c.name == "chmod" && len(c.args) > 0 && in("-x -w -r -rwx", c.args[0]) {
		setting, files = "", c.operands
	}
	a.touch(restrict, files...)
	recursive, long := c.has("-R --recursive"), ""
	owner, _, _ := strings.Cut(setting, ":")
	if recursive && c.name == "chown" && in("root 0", owner) {
		if c.has("--recursive") {
			long = "recursive chown to root (long flag)"
		}
		a.report(Ask, "permissions", "chown gives a whole folder to root", "recursive chown to root", long)
	}
	if recursive && slices.ContainsFunc(files, func(file string) bool { return file == unknown || absolute(a.dirs[0], file) == a.home }) {
		a.report(Ask, "permissions", c.name+" changes every file in the home, or in a folder that is only known when it runs")
	}
	if c.name == "chmod" {
		a.mode(c, setting, files)
	}
}

// mode judges giving files a mode, in chmod's notation.
func (a *analysis) mode(c command, setting string, files []string) {
	mode, err := strconv.ParseUint(setting, 8, 32)
	open, setID, shut := mode&0o002 != 0, mode&0o6000 == 0o4000 || mode&0o6000 == 0o6000, err == nil && mode&0o500 == 0
	for clause := range strings.SplitSeq(setting, ",") {
		if i := strings.IndexAny(clause, "+="); i >= 0 {
			open = open || strings.ContainsAny(clause[:i], "oa") && strings.Contains(clause[i:], "w")
			setID = setID || clause[:i] != "g" && strings.Contains(clause[i:], "s")
		}
	}
	switch {
	case setID:
		a.report(Ask, "permissions", c.name+" lets a program run with its owner's rights")
	case open:
		long := ""
		if c.has("--recursive") {
			long = "recursive world/other-writable (long flag)"
		}
		a.report(Ask, "permissions", c.name+" lets every user write", "world/other-writable permissions", long)
	case shut:
		a.report(Ask, "permissions", c.name+" locks the owner out")
	case !known(setting):
		a.unseen("the mode that " + c.name + " sets is only known when it runs")
	case mode&0o044 != 0 && mode&0o111 == 0 || strings.Contains(setting, "+r"):
		a.touch(read, files...) // it lets others read
	}
}

func (a *analysis) find(c command) {
	args := c.args
	for len(args) > 0 && in("-H -L -P", args[0]) {
		args = args[1:]
	}
	var roots []string
	for ; len(args) > 0 && !strings.HasPrefix(args[0], "-") && !in("( !", args[0]); args = args[1:] {
		if roots = append(roots, args[0]); len(roots) > 1 && args[0] == unknown {
			a.unseen("what find does is only known when it runs")
		}
	}
	if len(roots) == 0 {
		roots = []string{"."}
	}
	name, filtered := unknown, false
	found := func(root string) string {
		if filtered {
			return root + "/" + name
		}
		return root + "/*"
	}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-delete":
			a.report(Ask, "bulk-delete", "find deletes every file that it finds", "find -delete")
			for _, root := range roots {
				a.touch(remove|wipe, found(root))
			}
		case in("-exec -execdir -ok -okdir", arg):
			start := i + 1
			for i++; i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}"); {
				i++
			}
			for _, root := range roots {
				a.runEach("find -exec rm", args[start:i], "{}", found(root))
			}
		case in("-fprint -fprint0 -fprintf -fls", arg) && i+1 < len(args):
			a.touch(overwrite, args[i+1])
		case in("-depth -xdev -mount -print -print0 -ls -empty -o -a -not ! ( )", arg):
			filtered = filtered || arg == "-empty"
		case strings.HasPrefix(arg, unknown), strings.HasPrefix(arg, "-"+unknown):
			a.unseen("what find does is only known when it runs")
		case strings.HasPrefix(arg, "-") && i+1 < len(args) && !in("-delete -exec -execdir -ok -okdir", args[i+1]):
			i++
			filtered = filtered || !in("-mindepth -maxdepth", arg) && (arg != "-type" || args[i] != "f")
			if in("-name -iname", arg) {
				name = strings.ReplaceAll(args[i], "*", unknown)
			}
		default:
			filtered = true
		}
	}
}

func (a *analysis) archive(c command) {
	if c.name == "tar" && len(c.args) > 0 && !strings.HasPrefix(c.args[0], "-") {
		c = grammarOf("tar").read("tar", slices.Concat([]string{"-" + strings.ReplaceAll(c.args[0], "f", "") + "f"}, c.args[1:]))
	}
	for _, text := range c.values("--to-command -I --use-compress-program --checkpoint-action") {
		a.child(strings.TrimPrefix(text, "exec="))
	}
	if c.name == "tar" && !c.has("-x --extract --get") {
		if c.has("-c -r -u --create --append --update") {
			a.touch(write|rewrite, c.values("-f --file")...)
			for _, file := range c.operands {
				a.readWhole(path.Join(append(c.values("-C --directory"), file)...))
			}
		}
		return
	}
	if c.name == "unzip" && c.has("-l -t -p -v") || c.has("-O --to-stdout") {
		return
	}
	written := a.written
	folders := c.values("-C --directory -d")
	if len(folders) == 0 {
		folders = []string{"."}
	}
	for _, folder := range folders {
		if full := absolute(a.dirs[0], folder); full == "/" || c.name == "tar" && c.has("-P --absolute-names") {
			a.report(Ask, "system-file", c.name+" unpacks over the root folder")
		} else if full != "/usr/local" {
			a.touch(write, folder)
		}
	}
	if !a.stdin.download {
		a.written = written
	}
}

func (a *analysis) download(c command) {
	files, folder := c.values("-O --output-document"), c.values("-P --directory-prefix --output-dir")
	named := len(files) == 0
	if c.name == "curl" {
		files, named = c.values("-o --output"), c.has("-O --remote-name")
	}
	for _, address := range c.operands {
		if address, _, _ = strings.Cut(address, "?"); named && strings.Contains(address, "/") {
			files = append(files, path.Base(address))
		}
	}
	for _, file := range files {
		if file != "-" {
			a.touch(write|rewrite, path.Join(append(folder, file)...))
		}
	}
}

// readWhole judges reading a file, or a folder with all that is in it.
func (a *analysis) readWhole(file string) {
	a.touch(read, file)
	full := absolute(a.dirs[0], file)
	if in(credentialFolders, path.Base(full)) || path.Base(path.Dir(full)) == "profiles" || in("/etc/ssl/private /etc/wireguard", full) ||
		slices.ContainsFunc(a.own, func(own string) bool { return path.Clean(own) == full }) {
		a.touch(read, full+"/*", full+"/.env")
	}
}

// readArguments takes every argument for a file that is read, unless the program is known not to.
func (a *analysis) readArguments(c command) {
	if in(namePrograms, c.name) || c.name == "sh" && c.has("-c") {
		return
	}
	files := slices.Clone(c.operands)
	if in("grep sed awk jq", c.name) && !c.has("-e -f --regexp --expression --file") {
		files = from(files, 1) // the pattern or program
	}
	whole := c.name == "grep" && (c.has("-r -R --recursive --hidden") || len(files) > 0) || in("zip 7z rclone", c.name)
	if c.name == "grep" && len(files) == 0 && c.has("-r -R --recursive") {
		files = []string{"."}
	}
	for _, o := range c.options {
		if o.value != "" && !o.is(keyOptions) && (c.name != "grep" || o.name == "-f") {
			files = append(files, o.value)
		}
	}
	for _, file := range files {
		a.spend(len(c.args) / 256)
		if i := slices.Index(c.args, file); i > 0 && in(keyOptions, c.args[i-1]) {
			continue
		}
		// As in if=FILE, field=@FILE, host:FILE and file://FILE.
		if !strings.Contains(file, "://") || strings.HasPrefix(file, "file:") {
			file = file[strings.LastIndexAny(file, "=@<:")+1:]
		}
		if whole {
			a.readWhole(file)
		} else if !strings.Contains(file, "\n") {
			a.touch(read, file)
		}
	}
}
