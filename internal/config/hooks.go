package config

import (
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// Hooks are the programs to run at each event.
type Hooks struct {
	PreToolCall          []ShellHook `yaml:"pre_tool_call"`
	PostToolCall         []ShellHook `yaml:"post_tool_call"`
	PreLLMCall           []ShellHook `yaml:"pre_llm_call"`
	PostLLMCall          []ShellHook `yaml:"post_llm_call"`
	OnSessionStart       []ShellHook `yaml:"on_session_start"`
	OnSessionEnd         []ShellHook `yaml:"on_session_end"`
	OnSessionFinalize    []ShellHook `yaml:"on_session_finalize"`
	OnSessionReset       []ShellHook `yaml:"on_session_reset"`
	SubagentStart        []ShellHook `yaml:"subagent_start"`
	SubagentStop         []ShellHook `yaml:"subagent_stop"`
	PreGatewayDispatch   []ShellHook `yaml:"pre_gateway_dispatch"`
	PreApprovalRequest   []ShellHook `yaml:"pre_approval_request"`
	PostApprovalResponse []ShellHook `yaml:"post_approval_response"`
}

// ShellHook is a program that gets an event as JSON.
type ShellHook struct {
	Command string  `yaml:"command" expand:"no"`
	Matcher string  `yaml:"matcher"`
	Timeout Seconds `yaml:"timeout" max:"300"`
}

// EventHook is a hook with the event that it stands under.
type EventHook struct {
	Event string
	ShellHook
}

// Plugins chooses among the Python plugins in the home.
type Plugins struct {
	Enabled  []string `yaml:"enabled"`
	Disabled []string `yaml:"disabled"`
	Python   string   `yaml:"python"`
}

// HookEvents names the keys of Hooks.
func HookEvents() (events []string) {
	for field := range keyFields(reflect.TypeFor[Hooks]()) {
		events = append(events, field.Tag.Get("yaml"))
	}
	return events
}

// All lists the hooks.
func (h Hooks) All() (all []EventHook) {
	for i, event := range HookEvents() {
		for _, hook := range reflect.ValueOf(h).Field(i).Interface().([]ShellHook) {
			all = append(all, EventHook{event, hook})
		}
	}
	return all
}

// Pattern compiles Matcher, which must match the whole of a tool's name. A blank one matches all.
func (h ShellHook) Pattern() (*regexp.Regexp, error) {
	if matcher := strings.TrimSpace(h.Matcher); matcher != "" && matcher != "*" {
		return regexp.Compile("^(?:" + matcher + ")$")
	}
	return regexp.Compile("")
}

func (l *loader) checkHooks() {
	seen := map[string]int{}
	for _, hook := range l.Hooks.All() {
		at := []string{"hooks", hook.Event, strconv.Itoa(seen[hook.Event])}
		seen[hook.Event]++
		if _, err := hook.Pattern(); err != nil {
			l.fault(at, l.file.at(at[:2]...), "has a matcher that is no regular expression: "+err.Error())
		} else if strings.TrimSpace(hook.Command) == "" {
			l.fault(at, l.file.at(at[:2]...), "needs a command")
		}
	}
}
