package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/surface/gateway/platform/markup"
)

// Format writes HTML, which unlike MarkdownV2 can hold any text anywhere.
func (a *adapter) Format(markdown string) []platform.Piece {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	return markup.Dialect{
		Limit: 4096, Measure: markup.UTF16, Escape: escape,
		Bold: markup.Wrap("<b>", "</b>"), Italic: markup.Wrap("<i>", "</i>"), Strike: markup.Wrap("<s>", "</s>"),
		Quote: markup.Wrap("<blockquote>", "</blockquote>"),
		Code:  func(text string) string { return "<code>" + escape(text) + "</code>" },
		Link:  func(label, url string) string { return `<a href="` + escape(url) + `">` + label + "</a>" },
		CodeBlock: func(language, text string) string {
			if language == "" {
				return "<pre>" + escape(text) + "</pre>"
			}
			return `<pre><code class="language-` + language + `">` + escape(text) + "</code></pre>"
		},
	}.Format(markdown)
}

func number(id string) int64 {
	n, _ := strconv.ParseInt(id, 10, 64)
	return n
}

// topic is blank for a forum's General topic, whose id Telegram refuses.
func topic(to platform.Target) string {
	if to.Thread == "1" {
		return ""
	}
	return to.Thread
}

func (a *adapter) Send(ctx context.Context, to platform.Target, out platform.Outgoing) (string, error) {
	params := posting{Chat: to.Chat, Thread: number(topic(to))}
	if params.Thread == 0 && topic(to) != "" {
		return "", platform.Refusal{Err: fmt.Errorf("%q is not the number of a topic", to.Thread)}
	}
	if id := number(out.ReplyTo); id != 0 {
		params.Reply.MessageID, params.Reply.EvenGone = id, true
	}
	var sent message
	if err := a.write(ctx, "sendMessage", params, out, &sent); err != nil {
		return "", err
	}
	return strconv.FormatInt(sent.ID, 10), nil
}

func (a *adapter) Edit(ctx context.Context, to platform.Target, id string, out platform.Outgoing) error {
	err := a.write(ctx, "editMessageText", posting{Chat: to.Chat, MessageID: number(id)}, out, nil)
	if refusedFor(err, "not modified") {
		return nil
	}
	return err
}

func (a *adapter) write(ctx context.Context, method string, params posting, out platform.Outgoing, result any) error {
	params.Preview.Disabled = a.settings.DisableLinkPreviews
	for pair := range slices.Chunk(out.Buttons, 2) { // more would not fit on a phone
		var row []button
		for _, b := range pair {
			row = append(row, button{b.Label, b.Data})
		}
		params.Keyboard.Rows = append(params.Keyboard.Rows, row)
	}
	if out.Markup != "" {
		params.Text, params.ParseMode = out.Markup, "HTML"
		err := a.call(ctx, method, params, result)
		if !refusedFor(err, "entit") && !refusedFor(err, "url") && !refusedFor(err, "empty") && !refusedFor(err, "too long") {
			return err
		}
	}
	params.Text, params.ParseMode = out.Plain, ""
	return a.call(ctx, method, params, result)
}

func (a *adapter) SendFile(ctx context.Context, to platform.Target, upload platform.File) error {
	send := func(kind string) error {
		body, contentType := platform.Form(map[string]string{"chat_id": to.Chat, "message_thread_id": topic(to)}, strings.ToLower(kind), upload)
		return a.post(ctx, a.client, fileTimeout, "send"+kind, body, contentType, nil)
	}
	if kind := kindOf(upload); kind != "" {
		// A picture may be too large or too narrow, and a person may have turned voice notes off.
		if err := send(kind); !refusedFor(err, "") {
			return err
		}
	}
	return send("Document")
}

// kindOf is blank for a document.
func kindOf(upload platform.File) string {
	is := func(extensions string) bool {
		return slices.Contains(strings.Fields(extensions), strings.ToLower(path.Ext(upload.Name)))
	}
	switch {
	case upload.AsDocument:
		return ""
	case is(".ogg .opus"), upload.AsVoice && is(".mp3 .m4a"):
		return "Voice"
	case is(".mp3 .m4a"):
		return "Audio"
	case is(".jpg .jpeg .png .webp"):
		return "Photo"
	case is(".gif"):
		return "Animation"
	case is(".mp4 .mov"):
		return "Video"
	}
	return ""
}

func (a *adapter) Download(ctx context.Context, attachment platform.Attachment) (io.ReadCloser, error) {
	var found file
	if err := a.call(ctx, "getFile", file{ID: attachment.Ref}, &found); refusedFor(err, "too big") {
		return nil, platform.Refusal{Err: errors.New("the file is over the 20 MB that Telegram lets a bot download")}
	} else if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.files+strings.TrimPrefix(found.Path, "/"), nil)
	if err != nil {
		return nil, a.unreached(err)
	}
	response, err := (&http.Client{Transport: a.client.Transport, Timeout: fileTimeout}).Do(request)
	if err != nil {
		return nil, a.unreached(err)
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		err := fmt.Errorf("the download from Telegram gave HTTP %d", response.StatusCode)
		if response.StatusCode == http.StatusNotFound {
			return nil, platform.Refusal{Err: err}
		}
		return nil, err
	}
	return response.Body, nil
}

// Working ignores failures: the answer matters, and these signs of it do not.
func (a *adapter) Working(ctx context.Context, to platform.Target, id string) {
	if a.settings.Reactions && id != "" {
		react := func(reactions []reaction) {
			params := posting{Chat: to.Chat, MessageID: number(id), Reaction: reactions}
			_ = a.callWith(context.WithoutCancel(ctx), a.client, 3*time.Second, "setMessageReaction", params, nil)
		}
		react([]reaction{{"emoji", "👀"}})
		defer react([]reaction{})
	}
	for {
		err := a.call(ctx, "sendChatAction", posting{Chat: to.Chat, Thread: number(to.Thread), Action: "typing"}, nil)
		limit, _ := errors.AsType[platform.RateLimit](err)
		if !platform.Pause(ctx, cmp.Or(limit.Wait, 4500*time.Millisecond)) {
			return
		}
	}
}
