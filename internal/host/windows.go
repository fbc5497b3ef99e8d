package host

import (
	"cmp"
	"path"
	"strings"
)

// PowerShell is the one program that a Windows host starts. Its one argument is a script of any length.
const PowerShell = "PowerShell"

// uncRoot stands for the two backslashes of \\server\share, which cleaning would lose.
const uncRoot = "/UNC:"

// Windows tells whether the host's commands are PowerShell. Its paths are spelt as its SFTP
// server spells them, /C:/Users/op, so that package path works on them.
func (f Facts) Windows() bool { return f.OS == "windows" }

// Native spells an absolute path as the host's own programs do.
func (f Facts) Native(name string) string {
	if !f.Windows() {
		return name
	}
	if share, ok := strings.CutPrefix(name, uncRoot); ok {
		name = "/" + share
	} else if name = strings.TrimPrefix(name, "/"); len(name) == len("C:") {
		name += "/"
	}
	return strings.ReplaceAll(name, "/", `\`)
}

// HasDrive tells whether name starts like C: or /C:.
func HasDrive(name string) bool {
	name = strings.TrimPrefix(name, "/")
	return len(name) >= 2 && name[1] == ':' && 'a' <= name[0]|0x20 && name[0]|0x20 <= 'z'
}

// joinWindows also cleans, since Windows takes ".." by the letter, and never off the drive.
func joinWindows(home, dir, name string) string {
	name = strings.ReplaceAll(name, `\`, "/")
	if long := cmp.Or(after(name, "//?/"), after(name, "//./")); HasDrive(long) {
		name = long
	}
	switch {
	case HasDrive(name):
		name = strings.TrimPrefix(name, "/")
		drive, rest := "/"+strings.ToUpper(name[:2]), name[2:]
		if !strings.HasPrefix(rest, "/") && rest != "" && rootOf(dir) == drive { // C:notes.txt
			drive = dir
		}
		name = drive + "/" + rest
	case strings.HasPrefix(name, uncRoot):
	case strings.HasPrefix(name, "//"):
		name = uncRoot + name[1:]
	case strings.HasPrefix(name, "/"):
		name = rootOf(dir) + name
	case name == "~" || strings.HasPrefix(name, "~/"):
		name = home + name[1:]
	default:
		name = dir + "/" + name
	}
	root := rootOf(name)
	return root + strings.TrimSuffix(path.Clean("/"+strings.TrimPrefix(name, root)), "/")
}

func after(text, prefix string) string {
	if rest, ok := strings.CutPrefix(text, prefix); ok {
		return rest
	}
	return ""
}

func rootOf(name string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	return "/" + first
}
