package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
)

const consentFile = "shell-hooks-allowlist.json"

// ErrNoConsent is why a hook that the user has not accepted is passed over.
var ErrNoConsent = errors.New("it has not been accepted; run `hermes hooks accept`")

type consent struct {
	Event      string `json:"event"`
	Command    string `json:"command"`
	ApprovedAt string `json:"approved_at,omitempty"`
	ScriptTime string `json:"script_mtime_at_approval,omitempty"` // the Python Hermes's, which we only keep
}

type consents struct {
	Approvals []consent `json:"approvals"`
}

func readConsents(home config.Home) (all consents, _ error) {
	text, err := config.ReadText(home.Path(consentFile))
	if err == nil && strings.TrimSpace(text) != "" {
		if err = json.Unmarshal([]byte(text), &all); err != nil {
			err = fmt.Errorf("mend or remove %s: %w", home.Path(consentFile), err)
		}
	}
	return all, err
}

func changeConsents(home config.Home, change func([]consent) []consent) error {
	if err := os.MkdirAll(home.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(home.Path(consentFile + ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	all, err := readConsents(home)
	if err != nil {
		return err
	}
	data, _ := json.MarshalIndent(consents{append([]consent{}, change(all.Approvals)...)}, "", "  ") // only strings
	return atomicfile.Write(home.Path(consentFile), append(data, '\n'), 0o600)
}

func (h Shell) is(c consent) bool {
	return c.Event == h.Event && c.Command == strings.TrimSpace(h.Command)
}

// Consent reads the file anew, so that a hook stops as soon as it is revoked.
func (h Shell) Consent() error {
	if h.cfg.HooksAutoAccept || config.SwitchedOn(h.cfg.Var("HERMES_ACCEPT_HOOKS")) {
		return nil
	}
	all, err := readConsents(h.cfg.Home)
	if err == nil && !slices.ContainsFunc(all.Approvals, h.is) {
		return ErrNoConsent
	}
	return err
}

// Accept records the user's consent to this command at this event.
func (h Shell) Accept() error {
	return changeConsents(h.cfg.Home, func(all []consent) []consent {
		return append(slices.DeleteFunc(all, h.is), consent{Event: h.Event, Command: strings.TrimSpace(h.Command), ApprovedAt: time.Now().UTC().Format(time.RFC3339)})
	})
}

// Revoke withdraws consent to a command at every event, and counts those.
func Revoke(home config.Home, command string) (events int, _ error) {
	err := changeConsents(home, func(all []consent) []consent {
		had := len(all)
		all = slices.DeleteFunc(all, func(c consent) bool { return c.Command == strings.TrimSpace(command) })
		events = had - len(all)
		return all
	})
	return events, err
}
