package tui

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
)

const (
	historyRead  = 1 << 20  // bytes at the end of the file
	historyEntry = 64 << 10 // a longer one is not saved
)

// history is what the user has entered in one profile, in the file and format of the Python Hermes.
type history struct {
	cfg     *config.Config
	entries []string // oldest first; read when first needed
	loaded  bool
	back    int    // how far the user has gone with the arrow keys
	draft   string // what they had typed before that
}

func newHistory(cfg *config.Config) *history { return &history{cfg: cfg} }

func (h *history) path() string { return h.cfg.Home.Path(".hermes_history") }

func (h *history) all() []string {
	if h.loaded {
		return h.entries
	}
	h.loaded = true
	file, err := os.Open(h.path())
	if err != nil {
		return nil // there is none yet, or add will say what is wrong
	}
	defer file.Close()
	_, _ = file.Seek(-historyRead, io.SeekEnd) // a shorter file is read from its start
	data, _ := io.ReadAll(file)
	var entry []string
	for line := range strings.SplitSeq(string(data)+"\n", "\n") {
		if text, within := strings.CutPrefix(strings.TrimSuffix(line, "\r"), "+"); within {
			entry = append(entry, text)
		} else if entry != nil {
			h.entries, entry = append(h.entries, strings.Join(entry, "\n")), nil
		}
	}
	h.entries = slices.Compact(h.entries)
	return h.entries
}

// remember keeps text for this run only.
func (h *history) remember(text string) (isNew bool) {
	h.back = 0
	if isNew = !slices.Equal(tail(h.all(), 1), []string{text}); isNew {
		h.entries = append(h.entries, text)
	}
	return isNew
}

// add saves text without its secrets, even where security.redact_secrets is off.
func (h *history) add(text string, now time.Time) error {
	if text = secret.New(h.cfg.Secrets()).Mask(text); !h.remember(text) || len(text) > historyEntry {
		return nil
	}
	file, err := os.OpenFile(h.path(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = file.Chmod(0o600); err == nil {
		_, err = file.WriteString(now.Format("\n# 2006-01-02 15:04:05.000000\n+") + strings.ReplaceAll(text, "\n", "\n+") + "\n")
	}
	return errors.Join(err, file.Close())
}

// step goes to an older entry, or with -1 to a newer one and at last back to the draft.
func (h *history) step(by int, current string) (text string, moved bool) {
	entries := h.all()
	if h.back+by < 0 || h.back+by > len(entries) {
		return "", false
	}
	if h.back == 0 {
		h.draft = current
	}
	if h.back += by; h.back == 0 {
		return h.draft, true
	}
	return entries[len(entries)-h.back], true
}

// showing reports whether text is the entry that step last gave, unchanged.
func (h *history) showing(text string) bool {
	return h.back > 0 && h.entries[len(h.entries)-h.back] == text
}
