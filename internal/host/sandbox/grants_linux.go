package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
)

// systemPaths is what programs need to run, as globs. It takes no folder of /etc that
// holds keys, as /etc/ssh, /etc/ssl and /etc/pki do.
const systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /gnu/store /proc
	/sys/devices/system/cpu /sys/devices/system/node /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage
	/etc/ld.so.* /etc/ld-musl-* /etc/alternatives /etc/os-release /etc/debian_version /etc/localtime /etc/timezone
	/etc/locale.alias /etc/terminfo /etc/inputrc /etc/magic /etc/mime.types /etc/fonts
	/etc/resolv.conf /etc/hosts /etc/host.conf /etc/nsswitch.conf /etc/gai.conf /etc/services /etc/protocols
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/ca-bundle.pem /etc/ssl/openssl.cnf /etc/ca-certificates /var/lib/ca-certificates
	/etc/pki/ca-trust /etc/pki/tls/certs /etc/pki/tls/openssl.cnf /etc/crypto-policies /etc/gnutls
	/etc/gitconfig /etc/gitattributes /etc/ssh/ssh_config /etc/ssh/ssh_config.d /etc/ssh/ssh_known_hosts
	/etc/python3* /etc/pip.conf /etc/npmrc /etc/perl /etc/java* /etc/wgetrc`

const (
	accountPaths = "/etc/passwd /etc/group"
	// devices leaves out /dev/pts, which has the user's own terminals, and the shared /dev/shm.
	devices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty"
)

// granter adds what the user did not list but programs need, without ever opening a secret.
type granter struct {
	rules  *ruleset
	limits *resolved
	files  host.FS
	home   string
	// sensitive folders are not opened as a whole, though a program inside one may be.
	sensitive []string
	opened    []string
	scanned   map[string]bool
}

// grant fills the ruleset, and returns the environment for what runs under it.
func grant(rules *ruleset, p policy, inherited []string) ([]string, error) {
	files, err := local.New(nil).Files(context.Background())
	if err != nil {
		return nil, err
	}
	limits, err := resolve(p.Limits, files, p.Home)
	if err != nil {
		return nil, err
	}
	for _, entry := range limits.Terminal.Allowed {
		rules.add(entry.Path, accessWrite)
	}
	for _, entry := range limits.Terminal.ReadOnly {
		rules.add(entry.Path, accessRead)
	}
	env := config.ParseEnv(Environment(inherited, p.KeepEnv))
	maps.DeleteFunc(env, func(name, _ string) bool { return p.Guest && strings.HasSuffix(strings.ToUpper(name), "_PROXY") }) // they may hold passwords
	if limits.Terminal.Limited() {
		env["HOME"], env["TMPDIR"], env["HERMES_REAL_HOME"] = limits.Private+"/home", limits.Private+"/tmp", p.Home
		for _, dir := range []string{env["HOME"], env["TMPDIR"]} {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return nil, fmt.Errorf("make the private folders: %w", err)
			}
			rules.add(dir, accessWrite|accessSocket)
		}
	}
	if err := grantOwnFiles(rules); err != nil {
		return nil, err
	}

	g := &granter{rules: rules, limits: limits, files: files, scanned: map[string]bool{}}
	g.home, _ = files.Resolve(p.Home)
	g.sensitive = []string{g.home, "/usr/local/etc", "/usr/local/var", "/etc", "/tmp"}
	g.offerSystem(env)
	for _, dir := range filepath.SplitList(env["PATH"]) {
		if g.offerPrograms(dir); exists(dir+"/rustup") && path.IsAbs(dir) { // it looks for its toolchains in HOME
			env["RUSTUP_HOME"] = cmp.Or(env["RUSTUP_HOME"], p.Home+"/.rustup")
			g.offer(env["RUSTUP_HOME"])
		}
	}
	return env.Pairs(), nil
}

// grantOwnFiles opens the harmless devices, this program for the keeper, and our terminal
// for those who write to /dev/stderr.
func grantOwnFiles(rules *ruleset) error {
	for device := range strings.FieldsSeq(devices) {
		rules.add(device, accessDevice)
	}
	if _, err := unix.IoctlGetTermios(0, unix.TCGETS); err == nil {
		rules.addFile(os.Stdin, accessDevice)
	}
	self, err := os.OpenFile(Self, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer self.Close()
	rules.addFile(self, accessRead)
	return nil
}

func (g *granter) offerSystem(env config.Env) {
	patterns := strings.Fields(systemPaths)
	if g.limits.Accounts {
		patterns = append(patterns, strings.Fields(accountPaths)...)
	}
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern) // the patterns are valid
		for _, name := range names {
			if target, ok := g.follow(name); ok {
				g.open(target)
			}
		}
	}
	for variable := range strings.FieldsSeq(certificateVariables + " LD_LIBRARY_PATH") {
		for _, name := range filepath.SplitList(env[variable]) {
			g.offer(name)
		}
	}
}

// follow resolves a path, unless it leads into a Hermes home, or the tools have a say in where it leads.
func (g *granter) follow(name string) (target string, ok bool) {
	if !path.IsAbs(name) {
		return "", false
	}
	target, links, err := g.files.Trace(name)
	changeable := slices.ContainsFunc(links, func(link string) bool { return holds(g.limits.writable, link) })
	return target, err == nil && !changeable && !inside(g.limits.closed, target)
}

// offer opens a path that the environment or a program's layout suggests, if that is safe.
func (g *granter) offer(name string) {
	if target, ok := g.follow(name); ok && !g.isBroad(target) {
		g.open(target)
	}
}

// open makes a resolved path readable. Landlock knows no exceptions, so a folder with
// something closed below it is opened entry by entry.
func (g *granter) open(name string) {
	if inside(g.opened, name) || inside(g.limits.closed, name) || slices.Contains(g.sensitive, name) {
		return
	}
	if !g.isBroad(name) {
		g.rules.add(name, accessRead)
		g.opened = append(g.opened, name)
		return
	}
	if !above(g.limits.closed, name) && !within(name, g.home) {
		g.rules.add(name, accessList)
	}
	entries, _ := os.ReadDir(name) // what cannot be listed stays closed
	for _, entry := range entries {
		g.open(path.Join(name, entry.Name())) // add refuses a symlink
	}
}

// isBroad tells whether opening all of dir would open something that must stay closed.
func (g *granter) isBroad(dir string) bool {
	return above(g.limits.closed, dir) || above(g.sensitive, dir)
}

func inside(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(dir, name) })
}

func above(names []string, dir string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return within(dir, name) })
}

func exists(name string) bool { return unix.Access(name, unix.F_OK) == nil }
