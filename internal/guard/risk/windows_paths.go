package risk

import (
	"path"
	"slices"
	"strings"
)

// lowered evens out case, as Windows does.
func (at Place) lowered() Place {
	at.Dir, at.Home, at.Own = strings.ToLower(at.Dir), strings.ToLower(at.Home), slices.Clone(at.Own)
	for i, own := range at.Own {
		at.Own[i] = strings.ToLower(own)
	}
	return at
}

func (a *analysis) touchAt(at Place, how access, file string) {
	if at.Windows {
		a.touchWindows(how, file)
	} else {
		a.touch(how, file)
	}
}

// windowsVariable knows the variables that name folders. It takes the system to be on C:.
func (a *analysis) windowsVariable(name string) string {
	native := func(dir string) string { return strings.ReplaceAll(strings.TrimPrefix(dir, "/"), "/", `\`) }
	switch name = strings.ToLower(name); name {
	case "home", "env:userprofile":
		return native(a.home)
	case "pwd", "env:cd":
		return native(a.dirs[0])
	case "env:systemdrive", "env:homedrive":
		return "c:"
	case "env:systemroot", "env:windir":
		return `c:\windows`
	case "env:comspec":
		return "cmd"
	case "env:programfiles", "env:programw6432":
		return `c:\program files`
	case "env:programfiles(x86)":
		return `c:\program files (x86)`
	case "env:programdata", "env:allusersprofile":
		return `c:\programdata`
	case "env:appdata":
		return native(a.home + "/appdata/roaming")
	case "env:localappdata":
		return native(a.home + "/appdata/local")
	case "env:temp", "env:tmp":
		return native(a.home + "/appdata/local/temp")
	case "profile":
		return native(a.home + "/documents/powershell/profile.ps1")
	case "null":
		return "nul"
	case "true", "false":
		return name
	}
	if drive, _, _ := strings.Cut(name, ":"); in("function alias psdefaultparametervalues", drive) || strings.ContainsAny(name, `\/`) {
		a.unseen("it names a file, a command or a command's defaults as a variable")
	}
	return unknown
}

// windowsPath returns a path like /c:/users/op. PowerShell's other drives, such as hklm:, count as drives.
func (a *analysis) windowsPath(dir, file string) string {
	file = strings.ToLower(strings.ReplaceAll(file, `\`, "/"))
	if provider, rest, ok := strings.Cut(file, "::"); ok && strings.HasSuffix(provider, "registry") {
		file = "registry:/" + rest
	} else if ok && strings.HasSuffix(provider, "filesystem") {
		file = rest
	}
	file = strings.TrimPrefix(strings.TrimPrefix(file, "//?/"), "//./")
	first, _, _ := strings.Cut(strings.TrimPrefix(file, "/"), "/")
	switch drive, _, onDrive := strings.Cut(first, ":"); {
	case strings.HasPrefix(file, unknown):
		return path.Join(unknownDir, file)
	case onDrive && !strings.Contains(drive, "."):
		file = drive + ":/" + strings.TrimPrefix(file, "/")[len(drive)+1:]
	case strings.HasPrefix(file, "//"), strings.HasPrefix(file, "physicaldrive"):
		file = "unc:/" + file
	case strings.HasPrefix(file, "/"):
		drive, _, _ = strings.Cut(dir[1:], "/")
		file = drive + file
	case first == "~":
		file = a.home + file[1:]
	default:
		file = dir + "/" + file
	}
	parts := strings.Split(strings.TrimPrefix(file, "/"), "/")
	for i, part := range parts[1:] { // Windows drops a stream's name, and final dots and blanks
		if part, _, _ = strings.Cut(part, ":"); part != ".." {
			parts[i+1] = strings.TrimRight(part, ". ")
		}
	}
	return "/" + parts[0] + strings.TrimSuffix(path.Clean("/"+strings.Join(parts[1:], "/")), "/")
}

// touchWindows is touch on Windows. A path that windowsPathRules do not name goes on to pathRules.
func (a *analysis) touchWindows(how access, files ...string) {
	for _, file := range files {
		if file == "" || strings.EqualFold(file, "nul") {
			continue
		}
		if file == unknown && how&truncate != 0 {
			a.unseen("it overwrites a file whose name is only known when it runs")
		}
		for i, dir := range a.dirs {
			level := Hardline
			if i > 0 {
				level = Ask // only if an earlier cd failed
			}
			a.touchWindowsPath(how, a.windowsPath(dir, file), level)
		}
	}
}

func (a *analysis) touchWindowsPath(how access, full string, gravest Level) {
	a.spend(4 + len(full)/8)
	parts := strings.Split(strings.ReplaceAll(full[1:], " ", "_"), "/")
	if in("env: variable:", parts[0]) {
		return
	}
	whole := parts
	for len(whole) > 1 && in("* *.*", whole[len(whole)-1]) {
		whole = whole[:len(whole)-1]
	}
	onDrive := len(parts[0]) == len("c:")
	if onDrive {
		parts[0] = "drive"
	}
	vital := len(whole) == 1 || slices.ContainsFunc(strings.Fields(vitalWindowsFolders), func(folder string) bool {
		return strings.Count(folder, "/") == len(whole) && under(folder, whole)
	})
	if onDrive && vital && how&wipe != 0 {
		a.report(gravest, "wipe-system", "it deletes "+shown(full[1:])+", which the system or the user cannot do without")
	}
	for i := range windowsPathRules {
		if r := &windowsPathRules[i]; r.access&how != 0 && anyPath(r.patterns, parts) && !excepted(r.except, parts) {
			a.report(min(r.level, gravest), r.name, shown(full[1:])+" "+r.reason)
			return
		}
	}
	a.touchPath("", how, full, gravest)
}

// freshOnWindows is fresh, without its rule for relative names.
func (a *analysis) freshOnWindows(program string) {
	a.spend(len(a.written) / 16)
	if slices.Contains(a.written, a.windowsPath(a.dirs[0], program)) {
		a.report(Ask, "fresh-script", "it runs "+shown(program)+", which the same line downloads or writes")
	}
}

// withUnixPaths respells the arguments that are plainly paths, for the rules of every system.
func (a *analysis) withUnixPaths(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if len(arg) > 2 && arg[1:3] == `:\` || strings.HasPrefix(arg, `.\`) || strings.HasPrefix(arg, `~\`) {
			args[i] = a.windowsPath(a.dirs[0], arg)
		}
	}
	return args
}
