package risk

import (
	"slices"
	"strings"
)

// Changes is what shell text may do to files. Its paths are absolute, and may not exist.
type Changes struct {
	Dirs    []string // where it runs what may change files; none if it surely changes nothing
	Files   []string // what it names to be written or removed
	Removed []string // those of Files that it removes
}

// lookingPrograms change no file, except by a redirection or in a way that touch hears of.
const lookingPrograms = "echo printf : true false test [ ls stat file du df wc realpath readlink dirname basename namei lsattr getfacl lsof" +
	" sha256sum sha1sum md5sum which type whereis man cd pushd popd pwd export declare local set unset read shift exit return wait" +
	" cat tac head tail less more grep egrep fgrep rg jq cut tr diff cmp comm column nl strings od zcat date sleep seq xargs" +
	" ps pgrep pidof top free uptime uname hostname whoami who w last id groups getent dig host nslookup ping ss netstat lsblk printenv"

func onlyLooks(c command) bool {
	switch c.name {
	case "git":
		return in("status log diff show blame grep ls-files rev-parse describe shortlog", c.operand(0)) && !c.has("--output")
	case "find":
		return !slices.ContainsFunc(c.args, func(arg string) bool { return arg == "-delete" || strings.HasPrefix(arg, "-fp") || arg == "-fls" })
	case "sort":
		return !c.has("-o --output")
	case "systemctl":
		return in("status is-active is-enabled is-failed show cat list-units list-timers", c.operand(0))
	}
	return in(lookingPrograms, c.name)
}

// MayChange says what text may change. Any program that is not known only to look may.
func MayChange(text string, at Place) Changes {
	var changes Changes
	var inDir []string
	verdict := new(Policy).analyse(at, func(a *analysis) {
		a.changes, inDir = &changes, a.dirs
		a.script(text)
	})
	if slices.ContainsFunc(verdict, func(f Finding) bool { return f.Rule == unseenRule || f.Rule == "too-complex" }) {
		changes.Dirs = append(changes.Dirs, inDir...)
	}
	for _, list := range []*[]string{&changes.Dirs, &changes.Files, &changes.Removed} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return changes
}

func (a *analysis) mayChangeHere() {
	if a.changes == nil {
		return
	}
	for _, dir := range a.dirs {
		if known(dir) {
			a.changes.Dirs = append(a.changes.Dirs, dir)
		}
	}
	if len(a.changes.Dirs) == 0 {
		a.unseen("its folder is only known when it runs")
	}
}

func (a *analysis) mayChangeFile(how access, full string) {
	if a.changes == nil || how == read || strings.HasPrefix(full, "/dev/") {
		return
	}
	if a.mayChangeHere(); known(full) && !a.guessing {
		if a.changes.Files = append(a.changes.Files, full); how&(remove|wipe) != 0 {
			a.changes.Removed = append(a.changes.Removed, full)
		}
	}
}
