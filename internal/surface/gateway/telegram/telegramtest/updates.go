package telegramtest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/go-telegram/bot/models"
)

func conflict(description string) *failure {
	return &failure{code: http.StatusConflict, description: "Conflict: " + description}
}

// getUpdates keeps an update until a higher offset is asked for. A new poll ends the one before.
func (s *Server) getUpdates(ctx context.Context, p params) ([]models.Update, *failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hangs > 0 {
		s.hangs--
		s.await(ctx, nil)
		return nil, bad("hung")
	}
	s.updates = slices.DeleteFunc(s.updates, func(u models.Update) bool { return u.ID < number(p["offset"]) })
	s.poller++
	mine := s.poller
	s.wake()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(number(p["timeout"]))*time.Second)
	defer cancel()
	for waiting := true; ; waiting = s.await(ctx, s.changed) {
		switch {
		case s.webhook != nil:
			return nil, conflict("can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first")
		case s.poller != mine:
			return nil, conflict("terminated by other getUpdates request; make sure that only one bot instance is running")
		case len(s.updates) > 0 || !waiting:
			return append([]models.Update{}, s.updates[:min(len(s.updates), 100, int(cmp.Or(number(p["limit"]), 100)))]...), nil
		}
	}
}

// await lets go of the lock until something has changed, and says false if nothing did.
func (s *Server) await(ctx context.Context, changed <-chan struct{}) bool {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-changed:
		return true
	case <-ctx.Done():
	case <-s.closed:
	}
	return false
}

// push posts each update to the webhook until that answers 2xx.
func (s *Server) push() {
	client := &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		changed := s.changed
		if s.webhook != nil && len(s.updates) > 0 {
			next, webhook := s.updates[0], s.webhook
			s.mu.Unlock()
			problem := post(client, webhook, next)
			s.mu.Lock()
			if s.pushError = problem; problem == "" {
				s.updates = slices.DeleteFunc(s.updates, func(u models.Update) bool { return u.ID == next.ID })
				continue
			}
			again := make(chan struct{})
			time.AfterFunc(50*time.Millisecond, func() { close(again) })
			changed = again
		}
		if !s.await(context.Background(), changed) {
			return
		}
	}
}

func post(client *http.Client, webhook params, u models.Update) (problem string) {
	body, _ := json.Marshal(u)
	request, err := http.NewRequest(http.MethodPost, webhook["url"], bytes.NewReader(body))
	if err != nil {
		return err.Error()
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Telegram-Bot-Api-Secret-Token", webhook["secret_token"])
	response, err := client.Do(request)
	if err != nil {
		return "Connection refused"
	}
	response.Body.Close()
	if response.StatusCode/100 != 2 {
		return "Wrong response from the webhook: " + response.Status
	}
	return ""
}
