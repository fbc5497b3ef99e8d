package gateway

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
)

// Status is how a running gateway does for one profile.
type Status struct {
	PID     int       `json:"pid"`
	Started time.Time `json:"started_at"`
	Serving bool      `json:"serving"`
	// Problem is why the profile is not served, or not with the settings in its files.
	Problem    string                    `json:"problem,omitempty"`
	Address    string                    `json:"address,omitempty"`
	APIProblem string                    `json:"api_problem,omitempty"`
	Platforms  map[string]PlatformStatus `json:"platforms"`
	Turns      int64                     `json:"running_turns"`
	Unanswered int                       `json:"unanswered"`
	Unsent     int                       `json:"unsent"`
	Failed     int                       `json:"undeliverable"`
}

// PlatformStatus is how one connection does.
type PlatformStatus struct {
	State     string    `json:"state"` // connecting, connected, failing or refused
	Contact   time.Time `json:"last_contact,omitzero"`
	Error     string    `json:"error,omitempty"`
	Conflicts int       `json:"conflicts_last_hour,omitempty"`
	Received  int       `json:"received"`
	Sent      int       `json:"sent"`
}

func statusFile(home config.Home) string { return home.Path("gateway_state.json") }

// ReadStatus returns what a profile's gateway last said of itself, or ErrNotRunning.
func ReadStatus(home config.Home) (Status, error) {
	holder, held := Running(home)
	if !held {
		return Status{}, ErrNotRunning
	}
	var status Status
	if data, _ := os.ReadFile(statusFile(home)); json.Unmarshal(data, &status) != nil || status.PID != holder.PID {
		return Status{PID: holder.PID, Problem: "it is starting, or cannot write " + statusFile(home)}, nil
	}
	return status, nil
}

func (t *tenant) status() Status {
	t.mu.Lock()
	status := Status{
		PID: os.Getpid(), Started: t.started, Serving: t.opened, Problem: t.describe(t.problem),
		Address: t.listening, APIProblem: t.describe(t.serviceErr), Platforms: map[string]PlatformStatus{},
	}
	for name, l := range t.links {
		status.Platforms[name] = l.status()
	}
	t.mu.Unlock()
	if status.Serving { // a database that fails is logged by all else that uses it
		status.Turns = t.live.Turns.Running.Load()
		status.Unanswered, _ = t.inbox.Count("")
		unsent, failures, _ := t.outbox.Fate(0, math.MaxInt64)
		status.Unsent, status.Failed = unsent, len(failures)
	}
	return status
}

func (t *tenant) describe(err error) string {
	if err == nil {
		return ""
	}
	return t.mask(err.Error())
}

func (t *tenant) saveStatus() {
	if t.lock == nil {
		return
	}
	data, _ := json.Marshal(t.status()) // only plain values
	if string(data) != t.savedStatus {
		t.savedStatus = string(data)
		// Not synced: it is worth nothing after a crash. ReadStatus tells of a file that is missing.
		if draft := statusFile(t.home) + ".new"; os.WriteFile(draft, data, 0o600) == nil {
			_ = os.Rename(draft, statusFile(t.home))
		}
	}
}

func (s Status) metrics() (list []profile.Metric) {
	var labels [][2]string
	add := func(kind, name, help string, value float64) {
		list = append(list, profile.Metric{Name: "hermes_" + name, Help: help, Kind: kind, Labels: labels, Value: value})
	}
	one := func(is bool) float64 { return map[bool]float64{true: 1}[is] }
	add("gauge", "config_ok", "Whether the settings in force are those in the files.", one(s.Problem == ""))
	add("gauge", "inbox_unanswered", "Chat messages that wait for their answer.", float64(s.Unanswered))
	add("gauge", "outbox_unsent", "Messages that wait to be sent.", float64(s.Unsent))
	add("gauge", "outbox_undeliverable", "Messages that a platform has refused.", float64(s.Failed))
	for _, name := range slices.Sorted(maps.Keys(s.Platforms)) {
		p := s.Platforms[name]
		labels = [][2]string{{"platform", name}}
		add("gauge", "platform_up", "Whether the platform is connected.", one(p.State == connected))
		add("gauge", "platform_last_contact_timestamp_seconds", "When the platform last answered.", float64(max(p.Contact.Unix(), 0)))
		add("gauge", "platform_conflicts", "Signs in the last hour that another program uses the token.", float64(p.Conflicts))
		add("counter", "platform_received_total", "Messages taken in.", float64(p.Received))
		add("counter", "platform_sent_total", "Messages sent from the outbox.", float64(p.Sent))
	}
	return list
}
