package discord

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"hermes/internal/surface/gateway/platform"
)

func (a *adapter) compose(out platform.Outgoing) posting {
	const actionRow, button, grey = 1, 2, 2
	p := posting{Content: cmp.Or(out.Markup, out.Plain), Components: []component{}}
	p.Mentions.Parse, p.Mentions.RepliedUser = []string{"users"}, true
	if a.settings.AllowMentionEveryone {
		p.Mentions.Parse = append(p.Mentions.Parse, "everyone")
	}
	if a.settings.AllowMentionRoles {
		p.Mentions.Parse = append(p.Mentions.Parse, "roles")
	}
	for buttons := range slices.Chunk(out.Buttons, 5) {
		row := component{Type: actionRow}
		for _, b := range buttons {
			row.Components = append(row.Components, component{Type: button, Style: grey, Label: fmt.Sprintf("%.80s", b.Label), Data: b.Data})
		}
		p.Components = append(p.Components, row)
	}
	return p
}

func (a *adapter) Send(ctx context.Context, to platform.Target, out platform.Outgoing) (string, error) {
	var sent message
	err := a.within(ctx, to, func(channel string) error {
		p := a.compose(out)
		if out.ReplyTo != channel { // a thread's first message is outside it
			p.Reply.ID = out.ReplyTo
		}
		if out.Key != "" {
			p.Nonce, p.EnforceNonce = fmt.Sprintf("%.12x", sha256.Sum256([]byte(channel+" "+out.Key))), true
		}
		return a.call(ctx, http.MethodPost, route("channels", channel, "messages"), p, &sent)
	})
	return sent.ID, err
}

func (a *adapter) Edit(ctx context.Context, to platform.Target, id string, out platform.Outgoing) error {
	edit := func(channel string) error {
		return a.call(ctx, http.MethodPatch, route("channels", channel, "messages", id), a.compose(out), nil)
	}
	err := edit(a.place(to))
	if to.Thread != "" && hasCode(err, unknownChannel) {
		return edit(to.Chat)
	}
	return err
}

func (a *adapter) SendFile(ctx context.Context, to platform.Target, file platform.File) error {
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	payload, err := json.Marshal(a.compose(platform.Outgoing{}))
	if err != nil {
		return err
	}
	body, contentType := platform.Form(map[string]string{"payload_json": string(payload)}, "files[0]", file)
	return a.within(ctx, to, func(channel string) error {
		return a.request(ctx, http.MethodPost, route("channels", channel, "messages"), body, contentType, nil)
	})
}

// place is the channel that stands for a target.
func (a *adapter) place(to platform.Target) string {
	if threadless, _ := a.threadless.Known(to.Thread); threadless {
		return to.Chat
	}
	return cmp.Or(to.Thread, to.Chat)
}

// within posts to a target. A thread that is not there is started from the message with its id.
func (a *adapter) within(ctx context.Context, to platform.Target, post func(channel string) error) error {
	err := post(a.place(to))
	if to.Thread == "" || !hasCode(err, unknownChannel) {
		return err
	}
	// With no such message it may have been a private thread, whose answers must not go to the channel.
	var first message
	if err := a.call(ctx, http.MethodGet, route("channels", to.Chat, "messages", to.Thread), nil, &first); err != nil {
		return fmt.Errorf("the thread is gone, or the bot lacks Read Message History: %w", err)
	}
	words := slices.DeleteFunc(strings.Fields(first.Content), func(word string) bool { return strings.HasPrefix(word, "<@") })
	params := map[string]string{"name": fmt.Sprintf("%.50s", cmp.Or(strings.Join(words, " "), "Hermes"))}
	switch err := a.call(ctx, http.MethodPost, route("channels", to.Chat, "messages", to.Thread, "threads"), params, nil); {
	case err == nil, hasCode(err, threadExists):
	case isRefusal(err):
		a.threadless.Set(to.Thread, true)
	default:
		return err
	}
	return post(a.place(to))
}

// Download asks for the message anew, because the address of an attachment expires.
func (a *adapter) Download(ctx context.Context, attachment platform.Attachment) (io.ReadCloser, error) {
	if limit := int64(a.settings.MaxAttachmentBytes); limit > 0 && attachment.Size > limit {
		return nil, platform.Refusal{Err: fmt.Errorf("the file is over DISCORD_MAX_ATTACHMENT_BYTES (%d)", limit)}
	}
	ids := append(strings.Fields(attachment.Ref), "", "", "")
	var m message
	if err := a.call(ctx, http.MethodGet, route("channels", ids[0], "messages", ids[1]), nil, &m); err != nil {
		return nil, err
	}
	for _, file := range m.Attachments {
		if file.ID == ids[2] {
			return a.fetch(ctx, file.URL)
		}
	}
	return nil, platform.Refusal{Err: errors.New("the file has been removed from its message")}
}

func (a *adapter) fetch(ctx context.Context, address string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, unreached(err)
	}
	response, err := (&http.Client{Transport: a.client.Transport, Timeout: fileTimeout}).Do(request)
	if err != nil {
		return nil, unreached(err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the download from Discord gave HTTP %d", response.StatusCode)
	}
	return response.Body, nil
}

// Working ignores failures: the answer matters, and these signs of it do not.
func (a *adapter) Working(ctx context.Context, to platform.Target, id string) {
	if a.settings.Reactions && id != "" {
		channel := a.place(to)
		if id == to.Thread {
			channel = to.Chat
		}
		react := func(method string) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
			defer cancel()
			_ = a.call(ctx, method, route("channels", channel, "messages", id, "reactions", "👀")+"/@me", nil, nil)
		}
		react(http.MethodPut)
		defer react(http.MethodDelete)
	}
	for {
		err := a.call(ctx, http.MethodPost, route("channels", a.place(to), "typing"), nil, nil)
		if id == to.Thread && hasCode(err, unknownChannel) { // not started yet
			err = a.call(ctx, http.MethodPost, route("channels", to.Chat, "typing"), nil, nil)
		}
		limit, _ := errors.AsType[platform.RateLimit](err)
		if !platform.Pause(ctx, max(limit.Wait, 8*time.Second)) {
			return
		}
	}
}
