package gateway

import (
	"cmp"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/inbox"
	"hermes/internal/store/outbox"
	"hermes/internal/surface/gateway/platform"
)

// adoptChats has each chat carry on in the session that the Python Hermes left it in.
func adoptChats(cfg *config.Config, in *inbox.Inbox, stores *profile.Stores) error {
	routes, unreadable := inbox.PythonRoutes(cfg.Home, stores.DB)
	var chats []inbox.Chat
	for _, route := range routes {
		o := route.Origin
		m := platform.Message{At: platform.Target{Chat: cmp.Or(o.Parent, o.Chat), Thread: o.Thread}, ChatType: platform.Group, From: platform.Sender{ID: o.User}}
		chat := inbox.Chat{Name: route.Name, Active: route.Active(), Address: outbox.Address{Platform: o.Platform, Chat: m.At.Chat, Thread: o.Thread}}
		if o.Type == "dm" {
			m.ChatType, chat.Partner = platform.Direct, o.User
		} else if o.Type == "channel" && o.Platform == "telegram" {
			m.ChatType = platform.Channel
		}
		key, shared := sessionKey(cfg, o.Platform, m)
		if shared && route.Personal() {
			continue // one person's session must not become the whole group's
		}
		if id, err := stores.Sessions.Resumable(route.Session); err == nil {
			chat.Key, chat.Session = key, id
			chats = append(chats, chat)
		}
	}
	return cmp.Or(in.Adopt(chats), unreadable)
}
