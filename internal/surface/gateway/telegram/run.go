package telegram

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"hermes/internal/surface/gateway/platform"
)

// receiver is one Run.
type receiver struct {
	*adapter
	sink platform.Sink
	me   user
}

func (a *adapter) Run(ctx context.Context, sink platform.Sink) error {
	defer a.polls.CloseIdleConnections()
	r := receiver{adapter: a, sink: sink}
	if err := a.call(ctx, "getMe", struct{}{}, &r.me); err != nil {
		return err
	}
	if err := r.publishMenu(ctx); err != nil && ctx.Err() == nil {
		sink.Trouble(fmt.Errorf("the command menu is not set: %w", err))
	}
	if a.settings.WebhookURL != "" {
		return r.serve(ctx)
	}
	return r.poll(ctx)
}

func (r *receiver) poll(ctx context.Context) error {
	params := struct {
		Offset  int64    `json:"offset,omitempty"` // acknowledges every update before it
		Timeout int      `json:"timeout"`          // none at first, for a quick sign of life
		Updates []string `json:"allowed_updates"`
	}{Updates: wantedUpdates()}
	for first := true; ; first = false {
		var updates []update
		started := time.Now()
		err := r.callWith(ctx, r.polls, r.pollWait*3/2, "getUpdates", params, &updates)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, context.DeadlineExceeded):
			r.polls.CloseIdleConnections()
			r.sink.Trouble(errors.New("a poll of Telegram got no answer; connecting anew"))
			continue
		case first && errors.Is(err, platform.ErrConflict) && strings.Contains(err.Error(), "webhook"):
			if err := r.call(ctx, "deleteWebhook", struct{}{}, nil); err != nil {
				return err
			}
			r.sink.Trouble(errors.New("removed this bot's webhook, since TELEGRAM_WEBHOOK_URL is not set"))
			continue
		case err != nil:
			return err
		}
		r.sink.Contact()
		if len(updates) == 0 && params.Timeout > 0 { // a relay may not hold polls
			platform.Pause(ctx, 250*time.Millisecond-time.Since(started))
		}
		// After a quiet week the ids start anew, perhaps lower, so an offset is sent only once.
		params.Offset, params.Timeout = 0, int(r.pollWait.Seconds())
		for _, u := range updates {
			if err := r.handle(ctx, u); err != nil {
				return err
			}
			params.Offset = u.ID + 1
		}
	}
}

func menuName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// publishMenu does so only after a change, because Telegram limits the call severely.
func (r *receiver) publishMenu(ctx context.Context) error {
	var params struct {
		Commands []command `json:"commands"`
	}
	valid := regexp.MustCompile(`^[a-z0-9_]{1,32}$`)
	for _, c := range r.commands {
		if name := menuName(c.Name); valid.MatchString(name) && len(params.Commands) < 100 {
			params.Commands = append(params.Commands, command{name, fmt.Sprintf("%.256s", cmp.Or(c.Help, c.Name))})
		}
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, r.me.ID, params)))
	if params.Commands == nil || r.sink.Bookmark("menu") == digest {
		return nil
	}
	if err := r.call(ctx, "setMyCommands", params, nil); err != nil {
		return err
	}
	return r.sink.SetBookmark("menu", digest)
}
