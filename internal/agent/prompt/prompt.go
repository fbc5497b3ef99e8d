// Package prompt writes the system prompt. Nothing in it depends on the clock, so that a
// provider can cache it for as long as a session lasts.
package prompt

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/host"
)

var (
	//go:embed identity.md
	identity string
	//go:embed rules.md
	rules string
)

// Setting is where a session works and with what. A session keeps its prompt until this changes.
type Setting struct {
	Host       string
	Facts      host.Facts
	Dir        string
	OtherHosts []string
	OnDemand   []string // tools whose schemas are not sent
}

// String is the part of the prompt that tells of the setting.
func (s Setting) String() string {
	text := fmt.Sprintf("# Where your tools run\nHost %s (%s): %s, %s. User %s, home %s. The shell starts in %s.",
		s.Facts.Hostname, s.Host, cmp.Or(s.Facts.Release, s.Facts.OS), s.Facts.Arch, s.Facts.User, s.Facts.Native(s.Facts.Home), s.Facts.Native(s.Dir))
	if s.Facts.Windows() {
		text += "\nCommands are PowerShell, not sh. Only the directory and $env: carry over, there is no pty, and what a command starts ends with it " +
			`unless you use background. File tools take C:\x, and show it as /C:/x.`
	}
	if s.Facts.Limits != "" {
		text += "\nLimits: " + s.Facts.Limits + "."
	}
	if len(s.OtherHosts) > 0 {
		text += "\nThe host argument runs a tool on another host instead: " + strings.Join(s.OtherHosts, ", ") + "."
	}
	if len(s.OnDemand) > 0 {
		text += "\nOn-demand tools (tool_describe, then tool_call): " + strings.Join(s.OnDemand, ", ") + "."
	}
	return text
}

// Build joins the parts. A soul replaces the built-in identity, but not the rules.
func Build(soul string, context []File, notes []string, setting Setting) string {
	parts := []string{cmp.Or(strings.TrimSpace(soul), strings.TrimSpace(identity)), strings.TrimSpace(rules)}
	for _, file := range context {
		parts = append(parts, file.String())
	}
	// What changes most often comes last, so that a provider's cache serves the rest.
	parts = append(append(parts, setting.String()), notes...)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}
