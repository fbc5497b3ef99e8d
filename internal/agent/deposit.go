package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path"
	"strings"
	"time"
	"unicode"

	"hermes/internal/turn"
)

// cacheLife is how long a deposited file stays in the cache.
const cacheLife = 7 * 24 * time.Hour

// Deposit is tool.Env.Deposit between turns.
func (c *Conversation) Deposit(ctx context.Context, caller turn.Caller, name string, data []byte) (target string, err error) {
	err = c.between(ctx, caller, func(turn.Event) {}, func(r *run) error {
		target, err = r.deposit(ctx, name, data)
		return err
	})
	return target, err
}

// deposit writes a file on the caller's host: in the cache, or in the starting folder if path limits keep the tools from that.
func (r *run) deposit(ctx context.Context, name string, data []byte) (string, error) {
	facts, err := r.Host.Facts(ctx)
	if err != nil {
		return "", err
	}
	files, err := r.Host.Files(ctx)
	if err != nil {
		return "", err
	}
	dir := path.Join(r.Dir, "attachments")
	if facts.Limits == "" {
		if dir, err = r.Cache(ctx); err != nil {
			return "", err
		}
		entries, _ := files.ReadDir(dir) // there are none at first
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheLife {
				_ = files.Remove(path.Join(dir, entry.Name())) // the next deposit tries again
			}
		}
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	target := path.Join(dir, strings.ToLower(rand.Text()[:6])+"_"+harmless(name))
	file, err := files.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return facts.Native(target), errors.Join(err, file.Close())
}

// harmless keeps the end of a name, with nothing in it that a shell or a path would read.
func harmless(name string) string {
	runes := []rune(name)
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, string(runes[max(0, len(runes)-60):]))
}
