package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"hermes/internal/agent"
	"hermes/internal/profile"
	"hermes/internal/store/pause"
)

// command is one of the terminal's own. One that shares its name with a command of the profile's
// takes only the arguments that it knows, and leaves the rest to that.
type command struct {
	names, args, help string
	takes             func(args string) bool // nil for all
	run               func(m *model, args string)
}

func ownCommands() []command {
	bare := func(args string) bool { return args == "" }
	return []command{
		{"resume sessions", "[SESSION]", "Pick a session, or carry on in the one named", bare, func(m *model, _ string) { m.pickSession() }},
		{"model", "[NAME] [--global]", "Pick a model for this session, or name one", bare, func(m *model, _ string) { m.pickModel() }},
		{"rollback", "[N [FILE] | diff N]", "Pick a checkpoint, to restore it and undo the last turn", bare, func(m *model, _ string) { m.pickCheckpoint() }},
		{"reasoning", "[LEVEL | show | hide]", "Set the reasoning effort, or unfold and fold the reasoning", func(args string) bool {
			return strings.EqualFold(args, "show") || strings.EqualFold(args, "hide")
		}, (*model).showReasoning},
		{"profile", "[list | create | use]", "Show, list or make profiles, or move to another", func(args string) bool { return args != "" }, (*model).profile},
		{"help commands", "", "List the commands and keys", nil, (*model).help},
		{"image", "PATH", "Attach a picture to the next message", nil, (*model).attach},
		{"copy", "[N]", "Copy the last reply, or the Nth from last", nil, (*model).copy},
		{"busy", "[MODE]", "What Enter does during a turn: interrupt, queue or steer", nil, (*model).setBusy},
		{"verbose", "[LEVEL]", "How much of each tool call to show: off, new, all or verbose", nil, (*model).setVerbose},
		{"clear", "", "Clear the screen and start a new session", nil, (*model).clear},
		{"quit exit", "", "Leave", nil, func(m *model, _ string) { m.leave() }},
	}
}

func (c command) describe() profile.Command {
	return profile.Command{Name: strings.Fields(c.names)[0], Args: c.args, Help: c.help}
}

// commands lists the profile's commands and ours.
func (m *model) commands() []profile.Command {
	list := m.seat.Profile.Commands()
	for _, own := range ownCommands() {
		c := own.describe()
		if i := slices.IndexFunc(list, func(other profile.Command) bool { return other.Name == c.Name }); i >= 0 {
			list[i] = c
		} else {
			list = append(list, c)
		}
	}
	return list
}

// resolve returns the name of the command that a word such as /res stands for, or "".
func (m *model) resolve(word string) string {
	typed, isCommand := strings.CutPrefix(strings.ToLower(word), "/")
	if !isCommand {
		return ""
	}
	var started []string
	for _, c := range ownCommands() {
		if slices.Contains(strings.Fields(c.names), typed) {
			return c.describe().Name
		} else if strings.HasPrefix(c.names, typed) && len(typed) > 1 {
			started = append(started, c.describe().Name)
		}
	}
	if c, _ := m.seat.Profile.Command(word); c.Name != "" || len(started) != 1 {
		return c.Name
	}
	return started[0]
}

// run acts on what the user entered.
func (m *model) run(line string) {
	word := strings.Fields(line)[0]
	name, args := m.resolve(word), strings.TrimSpace(line[len(word):])
	unpauses := name == "resume" && pause.Check(m.seat.Profile.Config.Home) != nil
	for _, c := range ownCommands() {
		if c.describe().Name != name || unpauses || c.takes != nil && !c.takes(args) {
			continue
		}
		msg := &message{line: line, said: said{text: m.seat.Profile.Mask(line)}, run: func() { c.run(m, args) }}
		switch {
		case c.args == "" && args != "" && !slices.Contains([]string{"now", "-y", "--yes"}, args) || c.args == "PATH" && args == "":
			msg.run = func() { m.report(fmt.Errorf("usage: /%s %s", name, c.args)) }
		case name == "quit" || args == "" && c.takes != nil: // a picker takes the very next key
			msg.run()
			return
		}
		m.held, m.scrolled = append(m.held, msg), false
		return
	}
	m.submit(line)
}

func (m *model) help(string) {
	var commands glossary
	for _, c := range m.commands() {
		commands = append(commands, [2]string{"/" + c.Name, strings.TrimSpace(c.Help + "  " + c.Args)})
	}
	m.add(commands)
	m.add(glossary{
		{"ctrl+j", m.say("A new line; so are alt+enter, and \\ before enter")},
		{"tab", m.say("Complete a /command, a skill or an @path")},
		{"ctrl+r", m.say("Search what you have typed before")},
		{"ctrl+g", m.say("Write the message in $EDITOR")},
		{"ctrl+o", m.say("Open the transcript, with all output and reasoning")},
		{"ctrl+s", m.say("Pick a session")},
		{"ctrl+c", m.say("Stop the turn; twice, quit")},
	})
}

func (m *model) showReasoning(args string) {
	if m.reasoning = strings.EqualFold(args, "show"); m.reasoning {
		m.add(output(m.say("Reasoning is shown.")))
	} else {
		m.add(output(m.say("Reasoning is folded.")))
	}
}

// set changes a setting for this run, if value is one of those allowed.
func (m *model) set(setting *string, name, value string, allowed ...string) {
	if value = strings.ToLower(value); !slices.Contains(allowed, value) {
		m.report(fmt.Errorf("%q is none of %s", value, strings.Join(allowed, ", ")))
		return
	}
	*setting = value
	m.add(output(name + ": " + value))
}

func (m *model) setBusy(args string) {
	m.set(&m.busy, m.say("Enter during a turn"), cmp.Or(args, m.busy), "interrupt", "queue", "steer")
}

func (m *model) setVerbose(args string) {
	levels := []string{"off", "new", "all", "verbose"}
	m.set(&m.tools, m.say("Tool calls"), cmp.Or(args, levels[(slices.Index(levels, m.tools)+1)%len(levels)]), levels...)
}

func (m *model) copy(args string) {
	n, err := strconv.Atoi(cmp.Or(args, "1"))
	if err != nil || n < 1 || n > len(m.replies) {
		m.report(fmt.Errorf("there is no such reply: this session has %d", len(m.replies)))
		return
	}
	m.do(tea.SetClipboard(harmless(m.seat.Profile.Mask(m.replies[len(m.replies)-n]))))
	m.add(output(m.say("Sent to the terminal's clipboard.")))
}

func (m *model) attach(name string) {
	// A file that is dropped on a terminal comes quoted or escaped.
	if unquoted := strings.Trim(name, `"'`); unquoted != name {
		name = unquoted
	} else {
		name = strings.ReplaceAll(name, `\ `, " ")
	}
	m.busyWith(func(ctx context.Context, seat Seat, _ *send) update {
		image, err := seat.Chat.Image(ctx, name)
		return func() {
			if !m.failed(err) {
				m.Images = append(m.Images, image)
			}
		}
	})
}

var errBusy = errors.New("a turn is running: wait for it, or /stop it first")

func (m *model) clear(string) {
	if len(m.sends) > 0 {
		m.failed(errBusy)
		return
	}
	m.redraw(false)
	m.start("/new", agent.Input{}, false)
}

func (m *model) profile(args string) {
	words, current := strings.Fields(args), m.status.Profile
	switch words[0] = strings.ToLower(words[0]); {
	case words[0] == "use" && len(words) == 2:
		m.useProfile(words[1])
	case slices.Contains([]string{"list", "ls", "create", "show"}, words[0]):
		m.busyWith(func(ctx context.Context, _ Seat, _ *send) update {
			text, err := m.Profiles(ctx, current, words)
			return func() {
				if text != "" {
					m.add(output(text))
				}
				m.report(err)
			}
		})
	default:
		m.report(errors.New("usage: /profile list | create NAME [--clone [SRC]] | use NAME"))
	}
}

// useProfile opens the new profile first, so that one which fails leaves the user where they were.
func (m *model) useProfile(name string) {
	if len(m.sends) > 0 {
		m.failed(errBusy)
		return
	}
	m.busyWith(func(ctx context.Context, _ Seat, _ *send) update {
		seat, err := m.Open(ctx, name)
		return func() {
			if m.failed(err) {
				return
			}
			m.work.stop()
			m.report(m.seat.Close())
			*m.seat, m.work, m.switched, m.Images, m.sends = seat, newWork(m.root), true, nil, nil
			m.sit()
		}
	})
}
