package profile

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// An idle chat keeps its shells and its grants for so long, and so many are kept. Its session stays in any case.
const (
	chatLife     = time.Hour
	maxIdleChats = 128
)

type pool struct {
	mu    sync.Mutex
	chats map[string]*pooled
	idle  int
}

type pooled struct {
	chat  *Chat
	users int
	left  time.Time
}

// Join returns the chat that a surface keeps under key, and opens it if there is none or it is in
// another session than opening names. Call leave when the Send is over. Until then others who
// join get the same chat, whatever session they name.
func (l *Live) Join(ctx context.Context, key string, opening Opening) (_ *Chat, leave func(), _ error) {
	entry, stale := l.pool.take(key, opening.Session, nil)
	if stale != nil {
		stale.park()
	}
	if entry == nil {
		p := l.Profile()
		defer p.Close()
		opening.Dir = p.overrides.Dir
		chat, notices, err := p.Chat(ctx, opening)
		if err != nil {
			return nil, nil, err
		}
		for _, notice := range notices {
			p.Log.Warn(notice, "session", chat.Session())
		}
		if entry, stale = l.pool.take(key, "", chat); stale != nil {
			stale.park()
		}
	}
	return entry.chat, func() {
		l.pool.mu.Lock()
		if entry.users, entry.left = entry.users-1, time.Now(); entry.users == 0 {
			l.pool.idle++
		}
		crowded := l.pool.idle > maxIdleChats
		l.pool.mu.Unlock()
		if crowded {
			l.Sweep()
		}
	}, nil
}

// take joins the chat under key, or puts fresh there. It also returns a chat that nobody wants any more.
func (p *pool) take(key, session string, fresh *Chat) (entry *pooled, stale *Chat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch entry, stale = p.chats[key], fresh; {
	case entry == nil && fresh == nil:
		return nil, nil
	case entry == nil:
		entry, stale = &pooled{chat: fresh}, nil
		p.chats[key] = entry
	case entry.users > 0:
	case session != "" && session != entry.chat.Session():
		p.idle--
		delete(p.chats, key)
		return nil, entry.chat
	default:
		p.idle--
	}
	entry.users++
	return entry, stale
}

// Working reports whether the chat under key has a background process, or is in use.
func (l *Live) Working(key string) bool {
	l.pool.mu.Lock()
	defer l.pool.mu.Unlock()
	entry := l.pool.chats[key]
	return entry != nil && (entry.users > 0 || entry.chat.hasProcesses())
}

// Sweep closes the idle chats that are too old or too many, unless they have background processes,
// and all those whose processes run under limits that have since been changed.
func (l *Live) Sweep() {
	p := l.Profile()
	defer p.Close()
	cutoff := time.Now().Add(-chatLife)
	l.pool.mu.Lock()
	if l.pool.idle > maxIdleChats {
		idle := slices.DeleteFunc(slices.Collect(maps.Values(l.pool.chats)), func(entry *pooled) bool { return entry.users > 0 })
		slices.SortFunc(idle, func(a, b *pooled) int { return b.left.Compare(a.left) })
		cutoff = idle[maxIdleChats*3/4].left // some room, so that not every turn sweeps
	}
	l.pool.mu.Unlock()
	p.Note("closing idle conversations", l.closeChats(func(entry *pooled) bool {
		return entry.chat.profile.hosts != p.hosts || entry.left.Before(cutoff) && !entry.chat.hasProcesses()
	}))
}

func (l *Live) closeChats(due func(*pooled) bool) error {
	var closing []*Chat
	l.pool.mu.Lock()
	maps.DeleteFunc(l.pool.chats, func(_ string, entry *pooled) bool {
		if entry.users > 0 || !due(entry) {
			return false
		}
		closing = append(closing, entry.chat)
		return true
	})
	l.pool.idle -= len(closing)
	l.pool.mu.Unlock()
	errs := make([]error, len(closing))
	var all sync.WaitGroup
	for i, chat := range closing {
		all.Go(func() { errs[i] = chat.Close("") })
	}
	all.Wait()
	return errors.Join(errs...)
}
