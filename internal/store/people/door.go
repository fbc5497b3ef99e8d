package people

import (
	"fmt"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/turn"
)

// Door decides who may talk on one platform, and in which role. Only ids count: never a name, nor what anyone writes.
type Door struct {
	config.Platform
	Config *config.Config
	name   string
	paired map[string]Person
}

// DoorOf returns the one in force now. If the pairings cannot be read, nobody is paired.
func DoorOf(cfg *config.Config, name string) (d Door, err error) {
	d.Platform, _ = cfg.Platforms.Chat(name)
	d.Config, d.name = cfg, name
	d.paired, err = Book{Home: cfg.Home}.Approved(name)
	return d, err
}

// Covers reports whether a list holds one of ids, or *.
func Covers(list []string, ids ...string) bool {
	return slices.Contains(list, "*") || names(list, ids...)
}

func names(list []string, ids ...string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return id != "" && id != "*" && slices.Contains(list, id) })
}

// Admit returns the role of one who writes or clicks somewhere, and whether they may at all.
func (d Door) Admit(id string, at turn.Origin) (turn.Role, bool) {
	chat, inGroup := at.Chat, at.Group
	role := d.role(id, inGroup)
	_, paired := d.paired[id]
	known := d.AllowAllUsers || paired || Covers(d.AllowedUsers, id) || names(d.AllowedRoles, at.Roles...) ||
		Covers(d.Config.Gateway.AllowedUsers, id) || d.Config.Gateway.AllowAllUsers
	if !inGroup || id == "" {
		return role, known && id != ""
	}
	known = known || Covers(d.GroupAllowedUsers, id) || Covers(d.GroupAllowedChats, chat)
	rule := d.GroupRules[chat]
	if rule.Policy == "" {
		rule.Policy = d.GroupPolicy
	}
	switch {
	case rule.Policy == "disabled" || names(rule.Blacklist, id):
		return role, false
	case rule.Policy == "admin_only":
		return role, known && role == turn.Admin
	case rule.Policy == "open" || rule.Policy == "blacklist":
		return role, true
	case len(rule.Allowlist) > 0:
		return role, Covers(rule.Allowlist, id) || known && role == turn.Admin
	}
	return role, known
}

// adminList returns the admins that the settings list. If they list none, it is not set.
func (d Door) adminList(inGroup bool) (ids []string, set bool) {
	ids = slices.Clone(d.AllowAdminFrom)
	if inGroup && len(d.GroupAllowAdminFrom) > 0 {
		ids = slices.Clone(d.GroupAllowAdminFrom)
	}
	set = len(ids)+len(d.Config.Team.Admins) > 0
	for _, entry := range d.Config.Team.Admins {
		if on, id, qualified := strings.Cut(entry, ":"); !qualified {
			ids = append(ids, entry)
		} else if strings.EqualFold(on, d.name) {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	return ids, set
}

func (d Door) admins(inGroup bool) []string {
	ids, set := d.adminList(inGroup)
	if !set {
		ids = slices.Concat(d.AllowedUsers, d.Config.Gateway.AllowedUsers)
		for id, person := range d.paired {
			if person.Role() == turn.Admin {
				ids = append(ids, id)
			}
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "*" })
}

func (d Door) role(id string, inGroup bool) turn.Role {
	if names(d.admins(inGroup), id) {
		return turn.Admin
	}
	return turn.Member
}

// AdminsOf tells whether a profile has an admin in chat, and whether the settings list the admins of a
// platform, so that no pairing makes one there.
func AdminsOf(cfg *config.Config, name string) (some, listed bool, err error) {
	for _, other := range config.ChatPlatforms() {
		d, err := DoorOf(cfg, other)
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
	d, err := DoorOf(cfg, name)
	role, admitted := d.Admit(id, turn.Origin{})
	return role, admitted, err
}

// Author is someone whose word starts work later, when their role may be another.
type Author struct {
	ID      string      `json:"id"`
	Surface string      `json:"surface"`
	Role    string      `json:"role"`
	Origin  turn.Origin `json:"origin,omitzero"`
	// Tools names those that they had, with spaces between. Blank sets no limit.
	Tools string `json:"tools,omitempty"`
}

// Caller returns the author with the lower of the role that they had and the one that they have.
func (a Author) Caller(cfg *config.Config) (turn.Caller, error) {
	caller := turn.Caller{ID: a.ID, Surface: a.Surface}
	if a.Role == turn.Admin.String() {
		caller.Role = turn.Admin
	}
	if !slices.Contains(config.ChatPlatforms(), a.Surface) {
		return caller, nil
	}
	d, err := DoorOf(cfg, a.Surface)
	role, admitted := d.Admit(a.ID, a.Origin)
	if caller.Role = min(caller.Role, role); !admitted && err == nil {
		err = fmt.Errorf("its author, %s on %s, may no longer talk to this profile", a.ID, a.Surface)
	} else if admitted {
		err = nil
	}
	return caller, err
}
