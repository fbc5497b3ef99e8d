package dashboard

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"hermes/internal/config"
)

const (
	linkLife     = time.Hour
	onceLinkLife = 2 * time.Minute
)

// passes is a folder of sign-ins and links, each in a file that is named by its hash. So they outlive a restart,
// another process can make or void them, and a copy of the folder lets nobody in.
type passes string

// pass is what a token is good for.
type pass struct {
	Expires time.Time `json:"expires"`
	Once    bool      `json:"once,omitempty"`
	Key     string    `json:"key,omitempty"` // the hash of what must come with each change
}

// passesOf is under auth/, which no file tool may open.
func passesOf(root string) passes { return passes(filepath.Join(root, "auth", "dashboard")) }

func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func linkName(token string) string { return digest("link", token) }

// signInName changes with the password, so a new one signs everybody out.
func signInName(token string, auth config.DashboardAuth) string {
	return digest("sign-in", token, auth.Username, auth.Password, auth.PasswordHash)
}

func (p passes) add(name string, given pass) error {
	if err := os.MkdirAll(string(p), 0o700); err != nil {
		return err
	}
	entries, _ := os.ReadDir(string(p)) // only to clear out those that have expired
	for _, entry := range entries {
		if old, valid := p.find(entry.Name()); !valid && !old.Expires.IsZero() {
			_ = p.remove(entry.Name())
		}
	}
	data, _ := json.Marshal(given) // only plain values
	return os.WriteFile(filepath.Join(string(p), name), data, 0o600)
}

func (p passes) find(name string) (found pass, valid bool) {
	data, err := os.ReadFile(filepath.Join(string(p), name))
	return found, err == nil && json.Unmarshal(data, &found) == nil && time.Now().Before(found.Expires)
}

func (p passes) remove(name string) error { return os.Remove(filepath.Join(string(p), name)) }

// Link returns an address that signs a browser in to the dashboard at address, and shows a profile.
func Link(home config.Home, address string, once bool) (string, error) {
	token, life := rand.Text(), linkLife
	if once {
		life = onceLinkLife
	}
	host, port, _ := net.SplitHostPort(address)
	if ip, _ := netip.ParseAddr(host); ip.IsUnspecified() {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	link := "http://" + address + "/login?token=" + token
	if home.Profile != config.DefaultProfile {
		link += "&profile=" + url.QueryEscape(home.Profile)
	}
	return link, passesOf(home.Root).add(linkName(token), pass{Expires: time.Now().Add(life), Once: once})
}

// SignOutAll voids every sign-in and link.
func SignOutAll(root string) error { return os.RemoveAll(string(passesOf(root))) }

// Failed sign-ins that are let through in a minute: from one address, and from all.
const (
	attemptsEach = 5
	attemptsAll  = 30
)

// attempts limits guessing.
type attempts struct {
	mu     sync.Mutex
	recent []attempt
}

type attempt struct {
	from string
	at   time.Time
}

// take counts an attempt before it is judged, so that many at once get no further. It returns how long to wait if there is no room.
func (a *attempts) take(from string, now time.Time) (wait time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent = slices.DeleteFunc(a.recent, func(t attempt) bool { return now.Sub(t.at) >= time.Minute })
	if own := slices.DeleteFunc(slices.Clone(a.recent), func(t attempt) bool { return t.from != from }); len(own) >= attemptsEach {
		return time.Minute - now.Sub(own[0].at)
	} else if len(a.recent) >= attemptsAll {
		return time.Minute - now.Sub(a.recent[0].at)
	}
	a.recent = append(a.recent, attempt{from, now})
	return 0
}

// forgive takes back one that succeeded.
func (a *attempts) forgive(from string, at time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent = slices.DeleteFunc(a.recent, func(t attempt) bool { return t == attempt{from, at} })
}
