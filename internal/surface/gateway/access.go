package gateway

import (
	"regexp"
	"slices"
	"strings"

	"hermes/internal/store/people"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

// door is who may talk on a platform, and what of their talk is for the bot.
type door struct{ people.Door }

func (t *tenant) door(name string) door {
	d, err := people.DoorOf(t.config(), name)
	t.note("reading the pairings", err)
	return door{d}
}

func (d door) admit(from platform.Sender, chat string, chatType platform.ChatType) (turn.Role, bool) {
	return d.Admit(from.ID, turn.Origin{Chat: chat, Group: chatType != platform.Direct, Roles: from.Roles})
}

// allowsCommand applies the list of commands for those who are not admins, which upstream's admin lists bring with them.
func (d door) allowsCommand(name string, role turn.Role, inGroup bool) bool {
	list, tiered := d.UserAllowedCommands, len(d.AllowAdminFrom) > 0
	if inGroup && (d.GroupUserAllowedCommands != nil || len(d.GroupAllowAdminFrom) > 0) {
		list, tiered = d.GroupUserAllowedCommands, true
	}
	return role == turn.Admin || !tiered && list == nil || name == "help" || name == "whoami" ||
		slices.ContainsFunc(list, func(entry string) bool { return commandWord("/"+strings.TrimPrefix(entry, "/")) == name })
}

// listens reports whether the bot heeds a message's place and kind of sender at all.
func (d door) listens(m platform.Message) bool {
	if m.From.Bot && (d.AllowBots == "none" || d.AllowBots == "mentions" && !m.Addressed) {
		return false
	}
	return m.ChatType == platform.Direct ||
		!people.Covers(d.IgnoredChannels, m.At.Chat, m.At.Thread) && (len(d.AllowedChannels) == 0 || people.Covers(d.AllowedChannels, m.At.Chat, m.At.Thread))
}

// isFor reports whether a message is meant for the bot. Joined tells whether that has been spoken to in its thread.
func (d door) isFor(m platform.Message, joined func() bool) bool {
	required := d.RequireMention
	if rule := d.GroupRules[m.At.Chat].RequireMention; rule != "" {
		required = rule == "on"
	}
	inThread := m.At.Thread != "" && !m.OpensThread
	switch {
	case m.ChatType == platform.Direct || m.Addressed || people.Covers(d.FreeResponseChannels, m.At.Chat, m.At.Thread):
		return true
	case slices.ContainsFunc(d.MentionPatterns, func(pattern string) bool {
		found, _ := regexp.MatchString("(?i)"+pattern, m.Text) // config checked it
		return found
	}):
		return true
	}
	return !required || inThread && !d.ThreadRequireMention && joined()
}
