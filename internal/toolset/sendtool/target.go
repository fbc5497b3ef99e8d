package sendtool

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/store/people"
	"hermes/internal/turn"
)

// Directory knows where a profile can send.
type Directory struct {
	Config *config.Config
	Inbox  *inbox.Inbox
}

// Entry is a chat that can be named as a target.
type Entry struct {
	Target string `json:"target"`
	Name   string `json:"name,omitempty"`
	Home   bool   `json:"home,omitempty"`
}

// Home returns a platform's home channel, which has no Chat if none is set.
func (d Directory) Home(platform string) outbox.Address {
	settings, _ := d.Config.Platforms.Chat(platform)
	if settings.HomeChannel == "" || d.isShutOut(platform, settings.HomeChannel) {
		return outbox.Address{Platform: platform}
	}
	return outbox.Address{Platform: platform, Chat: settings.HomeChannel, Thread: settings.HomeChannelThreadID}
}

// isShutOut reports whether a chat is known to be the direct one of somebody who may no longer talk.
func (d Directory) isShutOut(platform, id string) bool {
	chats, _ := d.Inbox.Chats(platform) // alerts must get out when the database fails
	door, err := people.DoorOf(d.Config, platform)
	return err == nil && slices.ContainsFunc(chats, func(chat inbox.Chat) bool {
		// Their roles are known only when they write, so they are taken to have one that admits.
		_, admitted := door.Admit(chat.Partner, turn.Origin{Roles: door.AllowedRoles})
		return chat.Chat == id && chat.Partner != "" && !admitted
	})
}

// Admins returns the home channels, and the direct chats that admins have had with the bot.
func (d Directory) Admins() (homes, direct []outbox.Address, err error) {
	for _, platform := range d.Config.Platforms.InUse() {
		if home := d.Home(platform); home.Chat != "" {
			homes = append(homes, home)
		}
		chats, chatsErr := d.Inbox.Chats(platform)
		door, doorErr := people.DoorOf(d.Config, platform)
		err = errors.Join(err, chatsErr, doorErr)
		for _, chat := range chats {
			if role, admitted := door.Admit(chat.Partner, turn.Origin{}); admitted && role == turn.Admin {
				direct = append(direct, chat.Address)
			}
		}
	}
	return homes, direct, err
}

// Alerts returns where an alert goes: to the home channels, or else to the admins themselves.
func (d Directory) Alerts() ([]outbox.Address, error) {
	homes, direct, err := d.Admins()
	if len(homes) == 0 {
		return direct, err
	}
	return homes, err
}

// ResolveAll reads a list of targets with commas between, where "origin" is the chat that asked,
// "all" every home channel, and "local" none.
func (d Directory) ResolveAll(targets string, origin outbox.Address) (all []outbox.Address, err error) {
	add := func(to outbox.Address) {
		if to.Chat != "" && !slices.Contains(all, to) {
			all = append(all, to)
		}
	}
	for target := range strings.SplitSeq(targets, ",") {
		switch word := strings.ToLower(strings.TrimSpace(target)); {
		case word == "" || word == "local" || word == "log":
		case word == "origin" && origin.Chat != "":
			add(origin)
		case word == "all" || word == "origin":
			for _, platform := range d.Config.Platforms.InUse() {
				add(d.Home(platform))
			}
			if len(all) == 0 {
				err = errors.Join(err, fmt.Errorf("the target %s needs a home channel; say /sethome in a chat", word))
			}
		default:
			to, unresolved := d.Resolve(target)
			add(to)
			err = errors.Join(err, unresolved)
		}
	}
	return all, err
}

// List returns the home channels, and the chats that the agent has been spoken to in.
func (d Directory) List() (entries []Entry, _ error) {
	for _, platform := range d.Config.Platforms.InUse() {
		chats, err := d.Inbox.Chats(platform)
		if err != nil {
			return nil, err
		}
		home := d.Home(platform)
		if home.Chat != "" && !slices.ContainsFunc(chats, func(chat inbox.Chat) bool { return chat.Address == home }) {
			chats = append(chats, inbox.Chat{Address: home})
		}
		for _, chat := range chats {
			entries = append(entries, Entry{chat.String(), chat.Name, chat.Address == home})
		}
	}
	return entries, nil
}

// Resolve reads PLATFORM, PLATFORM:CHAT[:THREAD] or PLATFORM:#NAME. A blank target means the only platform.
func (d Directory) Resolve(target string) (outbox.Address, error) {
	platform, rest, _ := strings.Cut(strings.TrimSpace(target), ":")
	inUse := d.Config.Platforms.InUse()
	if platform = strings.ToLower(platform); platform == "" && len(inUse) == 1 {
		platform = inUse[0]
	}
	name, byName := strings.CutPrefix(rest, "#")
	switch {
	case len(inUse) == 0:
		return outbox.Address{}, fmt.Errorf("profile %s has no chat platform; add one with `hermes gateway setup`", d.Config.Home.Profile)
	case !slices.Contains(inUse, platform):
		return outbox.Address{}, fmt.Errorf("the target %q must start with a platform that is set up: %s", target, strings.Join(inUse, ", "))
	case rest == "" && d.Home(platform).Chat == "":
		return outbox.Address{}, fmt.Errorf("%s has no home channel; say /sethome in a chat there, or name one as %[1]s:CHAT", platform)
	case rest == "":
		return d.Home(platform), nil
	case !byName:
		chat, thread, _ := strings.Cut(rest, ":")
		if chat == "" || strings.ContainsAny(rest, "/?#% \n") {
			return outbox.Address{}, fmt.Errorf("the target %q names no chat; give its id, or #NAME", target)
		}
		return outbox.Address{Platform: platform, Chat: chat, Thread: thread}, nil
	}
	chats, err := d.Inbox.Chats(platform)
	if err != nil {
		return outbox.Address{}, err
	}
	// Anyone can call themselves "ops", so a person is never found by name.
	chats = slices.DeleteFunc(chats, func(chat inbox.Chat) bool {
		return chat.Partner != "" || !strings.EqualFold(strings.TrimPrefix(chat.Name, "#"), name)
	})
	if len(chats) != 1 {
		return outbox.Address{}, fmt.Errorf("%d groups called %q are known on %s; list the targets, and name one by its id", len(chats), name, platform)
	}
	return chats[0].Address, nil
}
