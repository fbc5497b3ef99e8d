// Package mcp serves a profile's chat conversations to another program's agent. It runs no model and no tool.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/guard/secret"
	"hermes/internal/store/outbox"
	"hermes/internal/store/session"
	"hermes/internal/toolset/sendtool"
)

// Bridge is what the tools work on.
type Bridge struct {
	sendtool.Directory
	Sessions *session.Store
	Masker   *secret.Masker
	Send     func(context.Context, *outbox.Letter) error
	Version  string

	start int64 // the newest message from before the client came
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }

// Serve answers one client until it leaves or ctx ends.
func (b *Bridge) Serve(ctx context.Context, in io.Reader, out io.Writer) (err error) {
	if b.start, err = b.Inbox.LastSaid(); err != nil {
		return err
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "hermes", Version: b.Version}, nil)
	add(b, server, "conversations_list", "List the chat conversations, the last active first.", b.conversations)
	add(b, server, "conversation_get", "Describe one conversation.", b.conversation)
	add(b, server, "messages_read", "Read the last messages of a conversation, oldest first.", b.messages)
	add(b, server, "attachments_fetch", "List the pictures and files of one message.", b.attachments)
	add(b, server, "events_poll", "Return the messages after a cursor. Cursor 0 is when this server started.", b.poll)
	add(b, server, "events_wait", "Wait for the next message after a cursor.", b.wait)
	add(b, server, "messages_send", "Send text to a target that channels_list gives.", b.send)
	add(b, server, "channels_list", "List the targets that can be sent to.", b.channels)
	err = server.Run(ctx, &sdk.IOTransport{Reader: io.NopCloser(in), Writer: keptOpen{out}})
	if ctx.Err() != nil || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// add registers a tool whose answer is masked JSON text.
func add[A any](b *Bridge, server *sdk.Server, name, description string, run func(context.Context, A) (any, error)) {
	sdk.AddTool(server, &sdk.Tool{Name: name, Description: description}, func(ctx context.Context, _ *sdk.CallToolRequest, args A) (*sdk.CallToolResult, any, error) {
		value, err := run(ctx, args)
		if err != nil {
			return nil, nil, b.Masker.Error(err)
		}
		text, err := json.Marshal(value)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: b.Masker.MaskJSON(string(text))}}}, nil, err
	})
}
