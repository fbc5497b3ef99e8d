package gateway

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"slices"

	"hermes/internal/profile"
	"hermes/internal/store/presence"
)

func (t *tenant) status() presence.Status {
	t.mu.Lock()
	status := presence.Status{
		PID: os.Getpid(), Started: t.started, Serving: t.opened, Problem: t.describe(t.problem), DiskProblem: t.describe(t.diskErr),
		Address: t.listening, APIProblem: t.describe(t.serviceErr), Platforms: map[string]presence.PlatformStatus{},
	}
	for name, l := range t.links {
		status.Platforms[name] = l.status()
	}
	t.mu.Unlock()
	if status.Serving { // a database that fails is logged by all else that uses it
		status.Turns, status.Waiting = t.live.Turns.Running.Load(), t.live.Waiting()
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
	if string(data) == t.savedStatus {
		return
	}
	// Not synced: it is worth nothing after a crash. ReadStatus tells of a file that is missing.
	file := presence.StatusFile(t.home)
	err := os.WriteFile(file+".new", data, 0o600)
	if t.savedStatus = string(data); err == nil {
		err = os.Rename(file+".new", file)
	}
	t.mu.Lock()
	news := err != nil && t.diskErr == nil
	t.diskErr = err
	t.mu.Unlock()
	if err != nil {
		t.savedStatus = ""
		_ = os.WriteFile(file, data, 0o600) // a full disk still has the room that the old one took
	}
	if news && t.live != nil {
		t.note("saving the status", err)
		t.alertOfDisk(err)
	}
}

func metricsOf(s presence.Status) (list []profile.Metric) {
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
