package acp

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/agent"
	"hermes/internal/turn"
)

func (s *server) Prompt(ctx context.Context, request sdk.PromptRequest) (sdk.PromptResponse, error) {
	session, err := s.session(request.SessionId)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	input, err := session.input(request.Prompt)
	if err != nil {
		return sdk.PromptResponse{}, err
	}
	return session.prompt(ctx, input)
}

func (s *session) prompt(ctx context.Context, input agent.Input) (sdk.PromptResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	s.working.Lock() // the connection has cancelled any earlier prompt
	defer s.working.Unlock()
	if ctx.Err() != nil || s.life.Err() != nil {
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled}, nil
	}
	if err := s.profile.Sessions.SetState(s.chat.Session(), folderKey, s.dir); err != nil {
		return sdk.PromptResponse{}, failure(err)
	}
	v := s.newView()
	for _, notice := range s.notices {
		v.show(turn.Event{Kind: turn.EventNotice, Text: notice})
	}
	s.notices, input.Asker = nil, v
	command, _ := s.profile.Command(input.Text)
	err := s.chat.Send(ctx, input, v.show)
	if errors.Is(err, agent.ErrUnfinished) {
		v.show(turn.Event{Kind: turn.EventNotice, Text: err.Error()})
		err = nil
	}
	v.finish()
	if ctx.Err() != nil {
		return sdk.PromptResponse{StopReason: sdk.StopReasonCancelled, Usage: tokens(v.usage)}, nil
	}
	if command.Name != "" { // it may have changed the model or the mode
		s.listModels(ctx)
		s.send(sdk.SessionUpdate{CurrentModeUpdate: &sdk.SessionCurrentModeUpdate{CurrentModeId: s.modes().CurrentModeId}})
		s.send(sdk.SessionUpdate{ConfigOptionUpdate: &sdk.SessionConfigOptionUpdate{ConfigOptions: s.options()}})
	}
	if err == nil {
		s.report(ctx)
	}
	return sdk.PromptResponse{StopReason: sdk.StopReasonEndTurn, Usage: tokens(v.usage)}, failure(err)
}

// report tells the editor the session's title, and what it has consumed. Neither is worth failing a turn for.
func (s *session) report(ctx context.Context) {
	if title, _ := s.profile.Sessions.Title(s.chat.Session()); title != "" && title != s.title {
		s.title = title
		s.send(sdk.SessionUpdate{SessionInfoUpdate: &sdk.SessionSessionInfoUpdate{Title: sdk.PatchSet(title)}})
	}
	consumption, err := s.chat.Consumption(ctx, s.caller)
	if err != nil {
		s.profile.Log.Warn("measuring the window failed", "error", err)
		return
	}
	update := &sdk.SessionUsageUpdate{Used: int64(consumption.Used), Size: int64(consumption.Window)}
	if consumption.Cost > 0 {
		update.Cost = &sdk.Cost{Amount: consumption.Cost, Currency: "USD"}
	}
	s.send(sdk.SessionUpdate{UsageUpdate: update})
}

func tokens(u turn.Usage) *sdk.Usage {
	return &sdk.Usage{
		InputTokens: int64(u.Input), OutputTokens: int64(u.Output), TotalTokens: int64(u.Tokens()),
		CachedReadTokens: new(int64(u.CacheRead)), CachedWriteTokens: new(int64(u.CacheWrite)), ThoughtTokens: new(int64(u.Reasoning)),
	}
}

// input keeps what was typed apart from what was attached, in which no command or @ reference counts.
// A link is passed on unread: only a tool opens a file, within its limits.
func (s *session) input(blocks []sdk.ContentBlock) (agent.Input, error) {
	input := agent.Input{Caller: s.caller, Watched: true}
	var typed strings.Builder
	var attached []string
	picture := func(kind, data string) error {
		if _, err := base64.StdEncoding.DecodeString(data); err != nil || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
			return invalid("an attachment of type %q cannot be used: send text, or a PNG, JPEG, GIF or WebP picture in base64", kind)
		}
		input.Images = append(input.Images, turn.Image{URL: "data:" + kind + ";base64," + data})
		return nil
	}
	for i, block := range blocks {
		var err error
		switch {
		case block.Text != nil:
			if i > 0 && blocks[i-1].Text != nil {
				typed.WriteString("\n")
			}
			typed.WriteString(block.Text.Text)
		case block.Image != nil:
			err = picture(block.Image.MimeType, block.Image.Data)
		case block.ResourceLink != nil:
			fmt.Fprintf(&typed, "[%s]", s.locate(block.ResourceLink.Uri))
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			resource := block.Resource.Resource.TextResourceContents
			fmt.Fprintf(&typed, "[%s]", s.locate(resource.Uri))
			attached = append(attached, fmt.Sprintf("[Attached from the editor: %s]\n%s", s.locate(resource.Uri), resource.Text))
		case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil && block.Resource.Resource.BlobResourceContents.MimeType != nil:
			resource := block.Resource.Resource.BlobResourceContents
			err = picture(*resource.MimeType, resource.Blob)
		default:
			err = invalid("a prompt may hold text, pictures, links and text files, but no audio or other binary data")
		}
		if err != nil {
			return input, err
		}
	}
	input.Text, input.Attached = strings.TrimSpace(typed.String()), strings.Join(attached, "\n\n")
	if input.Text == "" && input.Images == nil {
		return input, invalid("the prompt is empty")
	}
	return input, nil
}

// locate spells a file's address as a path, and says so if the tools have other files than the editor.
func (s *session) locate(uri string) string {
	address, err := url.Parse(uri)
	if err != nil || address.Scheme != "file" {
		return uri
	}
	name := strings.TrimSpace(address.Path + " " + address.Fragment) // the lines of a selection
	if s.profile.Remote() {
		name += ", on the editor's machine and not your tools' host"
	}
	return name
}
