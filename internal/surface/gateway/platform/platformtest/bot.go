package platformtest

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/surface/gateway/platform"
)

// Bot is an adapter under test, with a gateway's side that only takes notes.
type Bot struct {
	platform.Adapter
	t    *testing.T
	mu   sync.Mutex
	log  BotLog
	read int
}

// BotLog is what a Bot has been handed. A repeated message is noted once.
type BotLog struct {
	Messages  []platform.Message
	Clicks    []platform.Click
	Troubles  []error // and what each Run returned
	Contacts  int
	Bookmarks map[string]string
	// Failures is how many more times Receive is to fail.
	Failures int
}

// Options is a profile with only these variables, and the commands stop and help.
func Options(t *testing.T, env ...string) platform.Options {
	t.Helper()
	dir := t.TempDir()
	cfg, err := config.Load(config.Home{Root: dir, Dir: dir, Profile: config.DefaultProfile}, config.ParseEnv(env))
	if err != nil {
		t.Fatal(err)
	}
	return platform.Options{Config: cfg, Commands: []platform.Command{{Name: "stop", Help: "Stop"}, {Name: "help", Help: "Help"}}}
}

// NewBot makes an adapter, and does not run it.
func NewBot(t *testing.T, create platform.New, env ...string) *Bot {
	t.Helper()
	adapter, err := create(Options(t, env...))
	if err != nil {
		t.Fatal(err)
	}
	return &Bot{Adapter: adapter, t: t, log: BotLog{Bookmarks: map[string]string{}}}
}

// Start keeps the adapter running until stop is called or the test ends. It returns at the first contact.
func (b *Bot) Start() (stop func()) {
	b.t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	before := b.Log().Contacts
	running.Go(func() {
		for err := b.Run(ctx, b); ctx.Err() == nil; err = b.Run(ctx, b) {
			b.Trouble(err)
			time.Sleep(10 * time.Millisecond)
		}
	})
	stop = func() { cancel(); running.Wait() }
	b.t.Cleanup(stop)
	b.Await("contact", func() bool { return b.Log().Contacts > before })
	return stop
}

// Await waits for a condition, far longer than it should take.
func (b *Bot) Await(what string, done func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if troubles := b.Log().Troubles; time.Now().After(deadline) {
			b.t.Fatalf("still waiting for %s; troubles: %v", what, troubles[:min(5, len(troubles))])
		}
	}
}

// Next waits for the message after the one that it last returned.
func (b *Bot) Next() platform.Message {
	b.t.Helper()
	b.Await("a message", func() bool { return len(b.Log().Messages) > b.read })
	b.read++
	return b.Log().Messages[b.read-1]
}

// Post formats and sends markdown, and returns the id of its last piece.
func (b *Bot) Post(to platform.Target, markdown string, buttons ...platform.Button) (id string) {
	b.t.Helper()
	for _, piece := range b.Format(markdown) {
		var err error
		if id, err = b.Send(b.t.Context(), to, platform.Outgoing{Piece: piece, Buttons: buttons}); err != nil {
			b.t.Fatal(err)
		}
	}
	return id
}

// Fetch downloads an attachment.
func (b *Bot) Fetch(attachment platform.Attachment) (string, error) {
	body, err := b.Download(b.t.Context(), attachment)
	if err != nil {
		return "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return string(data), err
}

// Change edits the log.
func (b *Bot) Change(edit func(*BotLog)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	edit(&b.log)
}

// Log returns a copy.
func (b *Bot) Log() BotLog {
	b.mu.Lock()
	defer b.mu.Unlock()
	log := b.log
	log.Bookmarks = maps.Clone(log.Bookmarks)
	return log
}

func (b *Bot) Receive(m platform.Message) (err error) {
	b.Change(func(log *BotLog) {
		if log.Failures > 0 {
			log.Failures, err = log.Failures-1, errors.New("the disk is full")
		} else if !slices.ContainsFunc(log.Messages, func(old platform.Message) bool { return old.ID == m.ID && old.At.Chat == m.At.Chat }) {
			log.Messages = append(log.Messages, m)
		}
	})
	return err
}

func (b *Bot) Click(click platform.Click) string {
	b.Change(func(log *BotLog) { log.Clicks = append(log.Clicks, click) })
	return "got " + click.Data
}

func (b *Bot) Contact() { b.Change(func(log *BotLog) { log.Contacts++ }) }

func (b *Bot) Trouble(err error) {
	b.Change(func(log *BotLog) { log.Troubles = append(log.Troubles, err) })
}

func (b *Bot) Bookmark(name string) string { return b.Log().Bookmarks[name] }

func (b *Bot) SetBookmark(name, value string) error {
	b.Change(func(log *BotLog) { log.Bookmarks[name] = value })
	return nil
}
