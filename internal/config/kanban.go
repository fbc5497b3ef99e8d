package config

import (
	"slices"
	"strings"
)

// Kanban says how a profile works on the shared board, and for whom.
type Kanban struct {
	AcceptFrom        []string `yaml:"accept_from"`
	DispatchInGateway bool     `yaml:"dispatch_in_gateway"`
	RetryAfter        Seconds  `yaml:"dispatch_interval_seconds"` // new work starts at once
	FailureLimit      int      `yaml:"failure_limit" min:"1"`
	MaxInProgress     int      `yaml:"max_in_progress" min:"1"`
	MaxRuntime        Seconds  `yaml:"max_runtime_seconds" min:"0.1"`
}

func defaultKanban() Kanban {
	return Kanban{DispatchInGateway: true, RetryAfter: 60, FailureLimit: 2, MaxInProgress: 4, MaxRuntime: 3600}
}

// Accepts reports whether another profile may give this one tasks.
func (k Kanban) Accepts(profile string) bool {
	return profile != "" && slices.ContainsFunc(k.AcceptFrom, func(name string) bool { return name == "*" || strings.EqualFold(strings.TrimSpace(name), profile) })
}
