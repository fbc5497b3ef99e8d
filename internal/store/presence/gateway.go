package presence

import (
	"encoding/json"
	"errors"
	"os"
	"time"

	"hermes/internal/config"
	"hermes/internal/turn"
)

// ErrNotRunning says that no gateway serves a profile.
var ErrNotRunning = errors.New("no gateway is running for this profile")

// GatewayLock is held by the gateway that serves a profile.
func GatewayLock(home config.Home) string { return home.Path("gateway.pid") }

// Gateway returns the gateway that serves a profile, if one does.
func Gateway(home config.Home) (Holder, bool) { return HolderOf(GatewayLock(home)) }

// Status is how a running gateway does for one profile.
type Status struct {
	PID     int       `json:"pid"`
	Started time.Time `json:"started_at"`
	Serving bool      `json:"serving"`
	// Problem is why the profile is not served, or not with the settings in its files.
	Problem     string                    `json:"problem,omitempty"`
	DiskProblem string                    `json:"disk_problem,omitempty"`
	Address     string                    `json:"address,omitempty"`
	APIProblem  string                    `json:"api_problem,omitempty"`
	Platforms   map[string]PlatformStatus `json:"platforms"`
	Turns       int64                     `json:"running_turns"`
	Waiting     []turn.Waiting            `json:"waiting_approvals,omitempty"`
	Unanswered  int                       `json:"unanswered"`
	Unsent      int                       `json:"unsent"`
	Failed      int                       `json:"undeliverable"`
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

// StatusFile is where a gateway writes its Status.
func StatusFile(home config.Home) string { return home.Path("gateway_state.json") }

// ReadStatus returns what a profile's gateway last said of itself, or ErrNotRunning.
func ReadStatus(home config.Home) (Status, error) {
	holder, held := Gateway(home)
	if !held {
		return Status{}, ErrNotRunning
	}
	var status Status
	if data, _ := os.ReadFile(StatusFile(home)); json.Unmarshal(data, &status) != nil || status.PID != holder.PID {
		return Status{PID: holder.PID, Problem: "it is starting, or cannot write " + StatusFile(home)}, nil
	}
	return status, nil
}
