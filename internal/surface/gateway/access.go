package gateway

import (
	"regexp"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/store/people"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

// door decides who may talk on one platform, and in which role. Only ids count: never a name, nor what anyone writes.
type door struct {
	config.Platform
	cfg    *config.Config
	name   string
	paired map[string]people.Person
}

func newDoor(cfg *config.Config, name string) (d door, err error) {
	d.Platform, _ = cfg.Platforms.Chat(name)
	d.cfg, d.name = cfg, name
	d.paired, err = people.Book{Home: cfg.Home}.Approved(name)
	return d, err
}

// door is the one in force now. If the pairings cannot be read, nobody is paired.
func (t *tenant) door(name string) door {
	d, err := newDoor(t.config(), name)
	t.note("reading the pairings", err)
	return d
}

func covers(list []string, ids ...string) bool {
	return slices.Contains(list, "*") || names(list, ids...)
}

func names(list []string, ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return id != "" && id != "*" && slices.Contains(list, id) })
}

// admit returns the role of one who writes or clicks in a chat, and whether they may at all.
func (d door) admit(from platform.Sender, chat string, chatType platform.ChatType) (turn.Role, bool) {
	inGroup := chatType != platform.Direct
	role := d.role(from.ID, inGroup)
	_, paired := d.paired[from.ID]
	known := d.AllowAllUsers || paired || covers(d.AllowedUsers, from.ID) || names(d.AllowedRoles, from.Roles...) ||
		covers(d.cfg.Gateway.AllowedUsers, from.ID) || d.cfg.Gateway.AllowAllUsers
	if !inGroup || from.ID == "" {
		return role, known && from.ID != ""
	}
	known = known || covers(d.GroupAllowedUsers, from.ID) || covers(d.GroupAllowedChats, chat)
	rule := d.GroupRules[chat]
	if rule.Policy == "" {
		rule.Policy = d.GroupPolicy
	}
	switch {
	case rule.Policy == "disabled" || names(rule.Blacklist, from.ID):
		return role, false
	case rule.Policy == "admin_only":
		return role, known && role == turn.Admin
	case rule.Policy == "open" || rule.Policy == "blacklist":
		return role, true
	case len(rule.Allowlist) > 0:
		return role, covers(rule.Allowlist, from.ID) || known && role == turn.Admin
	}
	return role, known
}

// adminList returns the admins that the settings list. If they list none, it is not set.
func (d door) adminList(inGroup bool) (ids []string, set bool) {
	ids = slices.Clone(d.AllowAdminFrom)
	if inGroup && len(d.GroupAllowAdminFrom) > 0 {
		ids = slices.Clone(d.GroupAllowAdminFrom)
	}
	set = len(ids)+len(d.cfg.Team.Admins) > 0
	for _, entry := range d.cfg.Team.Admins {
		if on, id, qualified := strings.Cut(entry, ":"); !qualified {
			ids = append(ids, entry)
		} else if strings.EqualFold(on, d.name) {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	return ids, set
}

func (d door) admins(inGroup bool) []string {
	ids, set := d.adminList(inGroup)
	if !set {
		ids = slices.Concat(d.AllowedUsers, d.cfg.Gateway.AllowedUsers)
		for id, person := range d.paired {
			if person.Role() == turn.Admin {
				ids = append(ids, id)
			}
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "*" })
}

func (d door) role(id string, inGroup bool) turn.Role {
	if names(d.admins(inGroup), id) {
		return turn.Admin
	}
	return turn.Member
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
		!covers(d.IgnoredChannels, m.At.Chat, m.At.Thread) && (len(d.AllowedChannels) == 0 || covers(d.AllowedChannels, m.At.Chat, m.At.Thread))
}

// isFor reports whether a message is meant for the bot. Joined tells whether that has been spoken to in its thread.
func (d door) isFor(m platform.Message, joined func() bool) bool {
	required := d.RequireMention
	if rule := d.GroupRules[m.At.Chat].RequireMention; rule != "" {
		required = rule == "on"
	}
	inThread := m.At.Thread != "" && !m.OpensThread
	switch {
	case m.ChatType == platform.Direct || m.Addressed || covers(d.FreeResponseChannels, m.At.Chat, m.At.Thread):
		return true
	case slices.ContainsFunc(d.MentionPatterns, func(pattern string) bool {
		found, _ := regexp.MatchString("(?i)"+pattern, m.Text) // config checked it
		return found
	}):
		return true
	}
	return !required || inThread && !d.ThreadRequireMention && joined()
}

// AdminsOf tells whether a profile has an admin in chat, and whether the settings list the admins of a
// platform, so that no pairing makes one there.
func AdminsOf(cfg *config.Config, name string) (some, listed bool, err error) {
	for _, other := range config.ChatPlatforms() {
		d, err := newDoor(cfg, other)
		if err != nil {
			return false, false, err
		}
		if some = some || len(d.admins(false))+len(d.admins(true)) > 0; other == name {
			_, listed = d.adminList(false)
		}
	}
	return some, listed, nil
}

// Standing returns the role that someone has in a direct chat, and whether they may talk there.
func Standing(cfg *config.Config, name, id string) (_ turn.Role, admitted bool, _ error) {
	d, err := newDoor(cfg, name)
	role, admitted := d.admit(platform.Sender{ID: id}, "", platform.Direct)
	return role, admitted, err
}

// Welcome is what someone is told when they have been paired.
func Welcome(cfg *config.Config) string {
	return say(cfg, "You are paired. Tell me what you need.", "配对成功，请告诉我你需要什么。")
}
