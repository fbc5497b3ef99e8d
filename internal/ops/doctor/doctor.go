// Package doctor finds what is wrong with an installation, and says how to put it right.
package doctor

import (
	"context"
	"errors"
	"slices"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

// Status is how much a finding matters.
type Status string

const (
	OK      Status = "ok"
	Fixed   Status = "fixed"
	Skipped Status = "skipped" // a blocker above it must go first
	Warning Status = "warning"
	Blocker Status = "blocker" // the agent cannot work
)

// Finding is one line of the report.
type Finding struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Text    string `json:"text"`
	Fix     string `json:"fix,omitempty"`
	Fixable bool   `json:"fixable,omitempty"` // by --fix

	repair func() error // safe to run unasked
}

// Subject is the profile to examine, and how a conversation would open it.
type Subject struct {
	Home    config.Home
	Env     config.Env
	Load    func() (*config.Config, error)
	Opening profile.Opening
	Caller  turn.Caller
	AskOSV  bool // which a page that is merely opened does not
}

// exam is what the checks share. Each part is blank until a check has found it sound.
type exam struct {
	Subject
	cfg       *config.Config
	storeWell bool
	hostWell  bool
	profile   *profile.Profile
	probe     *profile.Probe
}

type check struct {
	name string
	run  func(*exam, context.Context) []Finding
}

// checks lists them in order; a feature adds its own here. One that offers a repair runs again after it.
func checks() []check {
	return []check{
		{"config", (*exam).settings},
		{"file modes", (*exam).modes},
		{"database", (*exam).database},
		{"model", (*exam).models},
		{"host", (*exam).host},
		{"sandboxes", (*exam).sandboxes},
		{"tools", (*exam).tools},
		{"checkpoints", (*exam).checkpoints},
		{"mcp", (*exam).mcpServers},
		{"hooks", (*exam).hooks},
		{"advisories", (*exam).advisories},
		{"risks", (*exam).risks},
	}
}

// Run makes every check that can be made and, with fix, the safe repairs.
func Run(ctx context.Context, subject Subject, fix bool) (findings []Finding, err error) {
	e := &exam{Subject: subject}
	for _, c := range checks() {
		found := c.run(e, ctx)
		if fix && slices.ContainsFunc(found, func(f Finding) bool { return f.repair != nil }) {
			found = e.repair(ctx, c, found)
		}
		for _, f := range found {
			f.Check, f.Fixable = c.name, f.repair != nil
			findings = append(findings, f)
		}
	}
	masker := secret.New(e.secrets())
	for i, f := range findings {
		findings[i].Text, findings[i].Fix = masker.Mask(f.Text), masker.Mask(f.Fix)
	}
	if e.probe != nil {
		err = e.probe.Close()
	}
	if e.profile != nil {
		err = errors.Join(err, e.profile.Close())
	}
	return findings, err
}

// repair calls fixed only what the check no longer finds.
func (e *exam) repair(ctx context.Context, c check, before []Finding) (fixed []Finding) {
	failures := map[string]string{}
	for _, f := range before {
		if f.repair == nil {
			continue
		}
		if err := f.repair(); err != nil {
			failures[f.Text] = ": " + err.Error()
		}
	}
	after := c.run(e, ctx)
	for _, f := range before {
		if f.repair != nil && !slices.ContainsFunc(after, func(still Finding) bool { return still.Text == f.Text }) {
			fixed = append(fixed, Finding{Status: Fixed, Text: f.Text})
		}
	}
	for i, f := range after {
		if f.repair != nil {
			after[i].Text, after[i].repair = f.Text+", and --fix failed"+failures[f.Text], nil
		}
	}
	return append(fixed, after...)
}

func (e *exam) secrets() []string {
	if e.cfg != nil {
		return e.cfg.Secrets()
	}
	if cfg, err := config.LoadDefaults(e.Home, e.Env); err == nil {
		return cfg.Secrets()
	}
	return nil // the faults of a file that does not load quote no value
}

func one(status Status, text, fix string) []Finding {
	return []Finding{{Status: status, Text: text, Fix: fix}}
}

// orWell returns the findings, or one that says that all is well.
func orWell(findings []Finding, text string) []Finding {
	if len(findings) == 0 {
		return one(OK, text, "")
	}
	return findings
}

const needsConfig = "needs a config that loads"
