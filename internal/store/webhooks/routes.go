// Package webhooks keeps a profile's webhook routes, and the deliveries that they have accepted.
package webhooks

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
)

const (
	// NoAuth in place of a secret switches the check of signatures off.
	NoAuth = "INSECURE_NO_AUTH"
	// GitHub is the target that comments on an issue or a pull request.
	GitHub = "github_comment"
	// Log is the target that sends nothing.
	Log = "log"
)

// Route is one with what it inherits filled in.
type Route struct {
	config.WebhookRoute
	Name     string
	InConfig bool
	// Broken is why it takes no deliveries.
	Broken error
}

// Book is one profile's routes. Each call reads the file anew, so a change holds at once.
type Book struct{ Config *config.Config }

func (b Book) path() string { return b.Config.Home.Path("webhook_subscriptions.json") }

// Address is where the profile listens.
func (b Book) Address() string {
	settings := b.Config.Platforms.Webhook
	if strings.EqualFold(settings.Host, "localhost") {
		settings.Host = "127.0.0.1"
	}
	return net.JoinHostPort(strings.Trim(settings.Host, "[]"), strconv.Itoa(settings.Port))
}

// URL is where a sender on this machine reaches a route.
func (b Book) URL(name string) string {
	address := b.Address()
	if at, err := netip.ParseAddrPort(address); err == nil && at.Addr().IsUnspecified() {
		address = fmt.Sprint("127.0.0.1:", at.Port())
	}
	return "http://" + address + "/webhooks/" + name
}

// Routes returns them by name. Those of config.yaml are there even if the subscriptions cannot be read.
func (b Book) Routes() (map[string]Route, error) {
	routes := map[string]Route{}
	subscribed, err := b.read()
	for name, raw := range subscribed {
		var entry struct {
			config.WebhookRoute
			Filters any    `json:"filters"`
			Script  string `json:"script"`
		}
		broken := json.Unmarshal(raw, &entry)
		if filters := fmt.Sprint(entry.Filters); entry.Script != "" || entry.Filters != nil && !strings.HasSuffix(filters, "[]") {
			broken = errors.New("its filters or script would not be applied by this version; remove them")
		}
		routes[name] = b.complete(Route{entry.WebhookRoute, name, false, broken})
	}
	for name, settings := range b.Config.Platforms.Webhook.Routes {
		routes[name] = b.complete(Route{settings, name, true, nil})
	}
	return routes, err
}

// Find returns one route.
func (b Book) Find(name string) (Route, error) {
	routes, err := b.Routes()
	if route, found := routes[name]; found {
		return route, nil
	}
	return Route{}, cmp.Or(err, fmt.Errorf("%w %q; `hermes webhook list` shows them", ErrNoRoute, name))
}

// ErrNoRoute says that no route has a name.
var ErrNoRoute = errors.New("there is no route")

func (b Book) complete(r Route) Route {
	r.Secret, r.Deliver = cmp.Or(r.Secret, b.Config.Platforms.Webhook.Secret), cmp.Or(r.Deliver, Log)
	at, _ := netip.ParseAddrPort(b.Address()) // a name is not known to be loopback
	switch {
	case r.Broken != nil:
	case r.Enabled == "false":
		r.Broken = errors.New("it is switched off")
	case r.Secret == "" || strings.Contains(r.Secret, "${"):
		r.Broken = errors.New("it has no secret; give it one, or set WEBHOOK_SECRET")
	case r.Secret == NoAuth && !at.Addr().IsLoopback():
		r.Broken = errors.New("it checks no signature, which is allowed only while WEBHOOK_HOST is loopback")
	case r.DeliverOnly && r.Deliver == Log:
		r.Broken = errors.New("it only delivers, and has no target to deliver to")
	case r.Deliver == GitHub && (r.DeliverExtra.Repo == "" || r.DeliverExtra.Number == ""):
		r.Broken = errors.New(GitHub + " needs deliver_extra.repo and deliver_extra.pr_number")
	}
	return r
}

func (b Book) read() (routes map[string]json.RawMessage, _ error) {
	data, err := config.ReadRecords(b.path())
	if err != nil || len(data) == 0 {
		return nil, err
	}
	if err := json.Unmarshal(data, &routes); err != nil {
		return nil, fmt.Errorf("%s cannot be read, so its routes take nothing until it is mended: %w", b.path(), err)
	}
	return routes, nil
}

// Subscribe adds a route, or replaces the one of its name.
func (b Book) Subscribe(name string, settings config.WebhookRoute) error {
	if name == "" || len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return fmt.Errorf("the name %q must be up to 64 lowercase letters, digits, - and _", name)
	} else if broken := b.complete(Route{WebhookRoute: settings}).Broken; broken != nil {
		return fmt.Errorf("the route would take nothing: %w", broken)
	}
	return b.change(name, func(routes map[string]json.RawMessage) (err error) {
		routes[name], err = json.Marshal(struct {
			config.WebhookRoute
			Created string `json:"created_at"`
		}{settings, time.Now().UTC().Format(time.RFC3339)})
		return err
	})
}

// Remove takes a subscription away.
func (b Book) Remove(name string) error {
	return b.change(name, func(routes map[string]json.RawMessage) error {
		_, err := b.Find(name)
		delete(routes, name)
		return err
	})
}

func (b Book) change(name string, edit func(map[string]json.RawMessage) error) error {
	if _, inConfig := b.Config.Platforms.Webhook.Routes[name]; inConfig {
		return fmt.Errorf("the route %s is in config.yaml; change it there", name)
	} else if err := os.MkdirAll(b.Config.Home.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(b.Config.Home.Path(".webhook_subscriptions.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	routes, err := b.read()
	if err != nil {
		return err
	} else if routes == nil {
		routes = map[string]json.RawMessage{}
	}
	if err := edit(routes); err != nil {
		return err
	}
	data, _ := json.MarshalIndent(routes, "", "  ") // each part has been parsed or encoded
	return atomicfile.WriteExact(b.path(), append(data, '\n'), 0o600)
}
