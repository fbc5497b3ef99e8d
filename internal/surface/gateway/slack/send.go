package slack

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	slackapi "github.com/slack-go/slack"

	"hermes/internal/surface/gateway/platform"
)

const workingReaction = "eyes"

// post makes one call that carries a message, and another with plain text if Slack refuses the blocks.
func (a *adapter) post(message platform.Outgoing, call func(...slackapi.MsgOption) error) error {
	with := func(text string, mrkdwn bool) error {
		options := []slackapi.MsgOption{
			slackapi.MsgOptionText(text, false), slackapi.MsgOptionParse(false), slackapi.MsgOptionBlocks(blocks(text, mrkdwn, message.Buttons)...),
			slackapi.MsgOptionDisableLinkUnfurl(), slackapi.MsgOptionDisableMediaUnfurl(), // Slack would fetch any address that a model wrote
		}
		if !mrkdwn {
			options = append(options, slackapi.MsgOptionDisableMarkdown())
		}
		return call(options...)
	}
	if message.Markup != "" {
		err := with(strings.ReplaceAll(message.Markup, "<!", "&lt;!"), true)
		if message.Plain == "" || code(err) != "invalid_blocks" && code(err) != "msg_too_long" {
			return a.explain(err)
		}
	}
	return a.explain(with(escape(message.Plain), false))
}

func blocks(text string, mrkdwn bool, buttons []platform.Button) []slackapi.Block {
	if len(buttons) == 0 {
		return nil
	}
	body := &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: text}
	if mrkdwn {
		body.Type, body.Verbatim = slackapi.MarkdownType, true // or a bare @here would notify
	}
	var row []slackapi.BlockElement
	for i, button := range buttons {
		label := &slackapi.TextBlockObject{Type: slackapi.PlainTextType, Text: fmt.Sprintf("%.75s", button.Label)}
		row = append(row, slackapi.NewButtonBlockElement(fmt.Sprint("button", i), button.Data, label))
	}
	return []slackapi.Block{slackapi.NewSectionBlock(body, nil, nil), slackapi.NewActionBlock("", row...)}
}

func (a *adapter) Send(ctx context.Context, to platform.Target, message platform.Outgoing) (id string, err error) {
	at, err := a.locate(ctx, to.Chat)
	if err != nil {
		return "", err
	}
	err = a.post(message, func(options ...slackapi.MsgOption) (err error) {
		if to.Thread != "" {
			options = append(options, slackapi.MsgOptionTS(to.Thread))
			if a.settings.ReplyBroadcast && message.ReplyTo != "" {
				options = append(options, slackapi.MsgOptionBroadcast())
			}
		}
		_, id, err = at.api.PostMessageContext(ctx, at.channel, options...)
		return err
	})
	return id, err
}

func (a *adapter) Edit(ctx context.Context, to platform.Target, id string, message platform.Outgoing) error {
	at, err := a.locate(ctx, to.Chat)
	if err != nil {
		return err
	}
	return a.post(message, func(options ...slackapi.MsgOption) error {
		_, _, _, err := at.api.UpdateMessageContext(ctx, at.channel, id, options...)
		return err
	})
}

func (a *adapter) SendFile(ctx context.Context, to platform.Target, file platform.File) error {
	if len(file.Data) == 0 {
		return platform.Refusal{Err: errors.New("an empty file cannot be sent to Slack")}
	}
	at, err := a.locate(ctx, to.Chat)
	if err != nil {
		return err
	}
	_, err = at.api.UploadFileContext(ctx, slackapi.UploadFileParameters{
		Filename: file.Name, Title: file.Name, FileSize: len(file.Data), Reader: bytes.NewReader(file.Data),
		Channel: at.channel, ThreadTimestamp: to.Thread,
	})
	return a.explain(err)
}

// Download takes a Ref of TEAM/FILE. The library sends the token to Slack's own hosts only.
func (a *adapter) Download(ctx context.Context, attachment platform.Attachment) (io.ReadCloser, error) {
	team, id, _ := strings.Cut(attachment.Ref, "/")
	w, err := a.workspaceOf(ctx, team)
	if err != nil {
		return nil, err
	}
	file, _, _, err := w.api.GetFileInfoContext(ctx, id, 0, 0)
	if err != nil {
		return nil, a.explain(err)
	}
	reader, writer := io.Pipe()
	go func() {
		writer.CloseWithError(w.api.GetFileContext(ctx, cmp.Or(file.URLPrivateDownload, file.URLPrivate), writer))
	}()
	body := bufio.NewReader(reader)
	if _, err := body.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		status, _ := errors.AsType[slackapi.StatusCodeError](err)
		if errors.As(err, new(*url.Error)) || errors.As(err, new(*slackapi.RateLimitedError)) || status.Code >= http.StatusTooManyRequests {
			return nil, a.explain(err)
		}
		return nil, platform.Refusal{Err: a.secrets.Error(err)}
	}
	return struct {
		io.Reader
		io.Closer
	}{body, reader}, nil
}

// Working puts a reaction on the message, as a bot cannot be seen to type. It is no loss if that fails.
func (a *adapter) Working(ctx context.Context, to platform.Target, id string) {
	at, err := a.locate(ctx, to.Chat)
	if err != nil || id == "" || strings.HasPrefix(id, slashPrefix) {
		<-ctx.Done()
		return
	}
	react := func(call func(context.Context, string, slackapi.ItemRef) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout) // one cut short might land after its removal
		defer cancel()
		_ = call(ctx, workingReaction, slackapi.NewRefToMessage(at.channel, id))
	}
	react(at.api.AddReactionContext)
	<-ctx.Done()
	react(at.api.RemoveReactionContext)
}
