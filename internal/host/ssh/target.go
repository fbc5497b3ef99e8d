package ssh

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const maxJumps = 8

// target is one server, once the settings and ssh_config have had their say.
type target struct {
	*options
	key  string  // ssh_key, if set
	jump *target // the server that leads to this one
	// isJump is set on the way to the profile's server, where ssh_key need not be the right key.
	isJump bool
}

// resolve finds the server that destination names: an alias, or [ssh://][user@]host[:port].
// The given values go before ssh_config's.
func resolve(settings Settings, destination string, given map[string][]string, jumps int) (*target, error) {
	if jumps > maxJumps {
		return nil, errors.New("the ProxyJump lines of ~/.ssh/config go round in a circle")
	}
	o := &options{alias: destination, home: settings.Local["HOME"], localUser: settings.Local["USER"], values: given}
	if account, err := user.Current(); err == nil {
		o.localUser = account.Username
	}
	if !filepath.IsAbs(o.home) {
		return nil, errors.New("HOME is not set, so there is no ~/.ssh to keep host keys in; set it")
	}
	if net.ParseIP(destination) == nil {
		parsed, err := url.Parse("ssh://" + strings.TrimPrefix(destination, "ssh://"))
		if err != nil || parsed.Hostname() == "" || parsed.Path != "" {
			return nil, fmt.Errorf("%q is not a host name or an alias from ~/.ssh/config", destination)
		}
		o.alias = parsed.Hostname()
		for keyword, value := range map[string]string{"user": parsed.User.Username(), "port": parsed.Port()} {
			if o.get(keyword) == "" && value != "" {
				o.values[keyword] = []string{value}
			}
		}
	}
	for _, file := range []string{o.tilde("~/.ssh/config"), systemConfig} {
		if err := o.read(file, filepath.Dir(file), applies, 0); err != nil {
			return nil, err
		}
	}
	t := &target{options: o, key: o.tilde(settings.Key), isJump: jumps > 0}
	if err := t.check(); err != nil {
		return nil, err
	}
	hops := strings.Split(t.expand(t.optional("proxyjump")), ",")
	last := len(hops) - 1
	if hops[last] == "" {
		return t, nil
	}
	given = map[string][]string{}
	if last > 0 {
		given["proxyjump"] = []string{strings.Join(hops[:last], ",")}
	}
	var err error
	t.jump, err = resolve(settings, hops[last], given, jumps+1)
	return t, err
}

func (t *target) check() error {
	if port, err := strconv.ParseUint(t.port(), 10, 16); err != nil || port == 0 {
		return fmt.Errorf("the port %s is not between 1 and 65535", t.port())
	}
	if t.user() == "" {
		return errors.New("no user is named; set ssh_user")
	}
	if strings.ContainsAny(t.alias+t.hostname()+t.user(), "'`\"$;&<>|(){} \t\n") { // ProxyCommand goes to a shell
		return fmt.Errorf("%q is not a user and a host name", t.user()+"@"+t.hostname())
	}
	if mode := strings.ToLower(t.get("canonicalizehostname")); !slices.Contains([]string{"", "no", "false"}, mode) {
		return fmt.Errorf("CanonicalizeHostname is not supported; give %s a full HostName and `CanonicalizeHostname no` in ~/.ssh/config", t.alias)
	}
	return nil
}

func (t *target) port() string    { return cmp.Or(t.get("port"), "22") }
func (t *target) address() string { return net.JoinHostPort(t.hostname(), t.port()) }

// String tells servers apart also where one private address lies behind two proxies.
func (t *target) String() string {
	name := t.user() + "@" + t.address()
	if t.jump != nil {
		return name + " via " + t.jump.String()
	}
	if command := t.optional("proxycommand"); command != "" {
		sum := sha256.Sum256([]byte(t.expand(command)))
		return fmt.Sprintf("%s via ProxyCommand %x", name, sum[:4])
	}
	return name
}

// optional returns a value that "none" switches off.
func (t *target) optional(keyword string) string {
	if value := t.get(keyword); !strings.EqualFold(value, "none") {
		return value
	}
	return ""
}

func (t *target) expand(text string) string {
	return strings.NewReplacer("%%", "%", "%h", t.hostname(), "%p", t.port(), "%r", t.user(), "%n", t.alias,
		"%k", cmp.Or(t.get("hostkeyalias"), t.alias), "%d", t.home, "${HOME}", t.home, "%u", t.localUser).Replace(text)
}

func (t *target) paths(keyword string, defaults ...string) (paths []string) {
	names := t.values[keyword]
	if len(names) == 0 {
		names = defaults
	}
	for _, name := range names {
		if !strings.EqualFold(name, "none") {
			paths = append(paths, t.tilde(t.expand(name)))
		}
	}
	return paths
}

func (t *target) number(keyword string, otherwise int) int {
	if n, err := strconv.Atoi(t.get(keyword)); err == nil && n > 0 {
		return n
	}
	return otherwise
}

func (t *target) seconds(keyword string, otherwise int) time.Duration {
	return time.Duration(t.number(keyword, otherwise)) * time.Second
}
