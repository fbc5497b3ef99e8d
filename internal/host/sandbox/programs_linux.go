package sandbox

import (
	"io/fs"
	"os"
	"path"
	"strings"
)

// installation is a kind of prefix, known by one of its files, and the parts of it that its
// programs need. The rest stays closed: ~/.cargo has a token, and /srv/app a .env.
type installation struct{ marker, parts string }

func installations() []installation {
	return []installation{
		{".", "lib lib64 libexec"},
		{"include", "include share"},
		{"pyvenv.cfg", "pyvenv.cfg share"},
		{"shims", "bin completions installs plugins pyenv.d rbenv.d nodenv.d shims version versions"},
		{"conda-meta", "bin conda-meta condabin envs etc share ssl"},
		{"Cellar", "Cellar Homebrew opt share etc/ca-certificates"},
		{"go.env", "."},
		{"lib/modules", "conf jmods release"}, // a JDK
	}
}

// offerPrograms makes the programs in a folder on PATH work.
func (g *granter) offerPrograms(name string) {
	dir, ok := g.follow(name)
	if !ok || g.scanned[dir] {
		return
	}
	g.scanned[dir] = true
	whole := isProgramFolder(dir) && !g.isBroad(dir)
	if whole {
		g.open(dir)
		g.offerPrefix(path.Dir(dir))
	}
	if holds(g.limits.writable, dir) {
		return
	}
	entries, _ := os.ReadDir(dir) // PATH often names folders that are not there
	for _, entry := range entries {
		program := dir + "/" + entry.Name()
		if entry.Type() == fs.ModeSymlink {
			if target, err := os.Readlink(program); err == nil && strings.Contains(target, "/") {
				g.offerProgram(program)
			}
		} else if !whole {
			g.offerProgram(program)
		}
	}
}

func isProgramFolder(dir string) bool {
	switch path.Base(dir) {
	case "bin", "sbin", ".bin", "condabin", "shims":
		return true
	}
	return false
}

// offerProgram opens an executable file, and what it needs where it really lives.
func (g *granter) offerProgram(name string) {
	program, ok := g.follow(name)
	if !ok || inside(g.opened, program) {
		return
	}
	if info, err := os.Stat(program); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
		return
	}
	g.open(program)
	if before, _, found := strings.Cut(program, "/node_modules/"); found {
		g.open(before + "/node_modules")
	} else if dir := path.Dir(program); isProgramFolder(dir) {
		g.offerPrograms(dir)
	}
}

func (g *granter) offerPrefix(prefix string) {
	switch {
	case g.isBroad(prefix), inside(g.opened, prefix):
	case path.Base(prefix) == ".local": // its share folder holds every program's data
		g.offer(prefix + "/lib")
	default:
		for _, kind := range installations() {
			if exists(prefix + "/" + kind.marker) {
				for part := range strings.FieldsSeq(kind.parts) {
					g.offer(prefix + "/" + part)
				}
			}
		}
	}
}
