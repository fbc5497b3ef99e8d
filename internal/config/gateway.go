package config

import (
	"fmt"
	"strings"
)

// Gateway is the daemon itself, and who may talk on any platform.
type Gateway struct {
	MultiplexProfiles bool     `yaml:"multiplex_profiles"`
	AllowedUsers      []string `yaml:"allowed_users" env:"GATEWAY_ALLOWED_USERS"`
	AllowAllUsers     bool     `yaml:"allow_all_users" env:"GATEWAY_ALLOW_ALL_USERS"`
}

// Team says who the admins are in chat, and what everyone else may do.
type Team struct {
	Admins         []string `yaml:"admins"` // ids, each with or without PLATFORM: before it
	History        string   `yaml:"history" enum:"own shared"`
	MemberToolsets []string `yaml:"member_toolsets"`
	MemberSandbox  string   `yaml:"member_sandbox" enum:"workspace|on off"`
}

func defaultTeam() Team {
	return Team{
		History: "own", MemberSandbox: SandboxWorkspace,
		MemberToolsets: []string{"terminal", "file", "code_execution", "web", "todo", "clarify", "session_search", "memory"},
	}
}

// SessionReset says when a chat moves on to a new session by itself.
type SessionReset struct {
	Mode        string `yaml:"mode" enum:"both idle daily none|off"`
	IdleMinutes int    `yaml:"idle_minutes" min:"1"`
	AtHour      int    `yaml:"at_hour" max:"23"`
	Notify      bool   `yaml:"notify"`
}

// Streaming shows a reply in chat while it is written, by editing one message.
type Streaming struct {
	Enabled      bool    `yaml:"enabled"`
	EditInterval Seconds `yaml:"edit_interval" min:"0.05"`
}

// Display is how turns look.
type Display struct {
	Language                 string                     `yaml:"language" env:"HERMES_LANGUAGE"`
	ToolProgress             string                     `yaml:"tool_progress" enum:"all|on new verbose off"`
	BusyInputMode            string                     `yaml:"busy_input_mode" enum:"interrupt queue steer"`
	BusyAckEnabled           bool                       `yaml:"busy_ack_enabled"`
	InterimAssistantMessages bool                       `yaml:"interim_assistant_messages"`
	Platforms                map[string]PlatformDisplay `yaml:"platforms"`

	// These are the terminal's alone.
	Interface     string `yaml:"interface" enum:"cli tui"`
	Theme         string `yaml:"theme" enum:"auto dark light"`
	ShowReasoning bool   `yaml:"show_reasoning"`
}

// Chinese reports whether Language names Chinese, the one language with words of its own.
func (d Display) Chinese() bool {
	language := strings.ToLower(d.Language)
	return strings.HasPrefix(language, "zh") || language == "chinese" || language == "中文"
}

// PlatformDisplay replaces parts of Display and Streaming on one platform.
type PlatformDisplay struct {
	ToolProgress string `yaml:"tool_progress" enum:"all|on new verbose off"`
	Streaming    string `yaml:"streaming" enum:"on off"`
}

// Say words one of the program's own chat messages in display.language. Only Chinese has its own.
func (c *Config) Say(english, chinese string, args ...any) string {
	if c.Display.Chinese() {
		english = chinese
	}
	return fmt.Sprintf(english, args...)
}
