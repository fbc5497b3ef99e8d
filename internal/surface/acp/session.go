package acp

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"hermes/internal/config"
	"hermes/internal/profile"
	stored "hermes/internal/store/session"
	"hermes/internal/turn"
)

const (
	folderKey = "editor folder" // of a stored session's state
	pageSize  = 200
)

// session is one thread of the editor. It has a profile to itself, since its folder decides what
// a container mounts.
type session struct {
	*server
	id      sdk.SessionId
	dir     string
	caller  turn.Caller
	profile *profile.Profile
	chat    *profile.Chat
	life    context.Context
	end     context.CancelFunc

	working sync.Mutex // held for a prompt, and guards what follows
	notices []string   // for the next prompt: an editor may drop what comes before it
	title   string

	modelsMu sync.Mutex
	models   []profile.ModelOption
}

func (s *server) NewSession(ctx context.Context, request sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	session, err := s.open(ctx, "", request.Cwd, request.McpServers)
	if err != nil {
		return sdk.NewSessionResponse{}, failure(err)
	}
	return sdk.NewSessionResponse{SessionId: session.id, Modes: session.modes(), ConfigOptions: session.options()}, nil
}

func (s *server) ResumeSession(ctx context.Context, request sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	session, err := s.open(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err != nil {
		return sdk.ResumeSessionResponse{}, failure(err)
	}
	return sdk.ResumeSessionResponse{Modes: session.modes(), ConfigOptions: session.options()}, nil
}

func (s *server) LoadSession(ctx context.Context, request sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	session, err := s.open(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err == nil {
		err = session.replay()
	}
	if err != nil {
		return sdk.LoadSessionResponse{}, failure(err)
	}
	return sdk.LoadSessionResponse{Modes: session.modes(), ConfigOptions: session.options()}, nil
}

// open opens the stored session with an id, or a new one. The context is that of the request.
func (s *server) open(ctx context.Context, id sdk.SessionId, dir string, servers []sdk.McpServer) (*session, error) {
	if !filepath.IsAbs(dir) {
		return nil, invalid("cwd must be an absolute path, and %q is not", dir)
	}
	dir = filepath.Clean(dir)
	cfg, err := s.Config()
	if err != nil {
		return nil, err
	}
	leftOut := profile.AddEditorServers(cfg, surface, serversOf(servers, dir))
	p, err := profile.Open(cfg, profile.Overrides{Dir: dir})
	if err != nil {
		return nil, err
	}
	opened := &session{server: s, dir: dir, profile: p, caller: turn.Caller{ID: s.User, Surface: surface, Role: turn.Admin}}
	opening := profile.Opening{
		Surface: surface, Dir: dir, InDir: true,
		Yolo: config.SwitchedOn(cfg.Var("HERMES_YOLO_MODE")), NoRules: config.SwitchedOn(cfg.Var("HERMES_IGNORE_RULES")),
	}
	if id != "" {
		opening.Session, err = p.Sessions.Resumable(string(id))
	}
	if err == nil {
		opened.chat, opened.notices, err = p.Chat(ctx, opening)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	opened.id, opened.models = cmp.Or(id, sdk.SessionId(opened.chat.Session())), opened.chat.Models(ctx)
	opened.notices = append(opened.notices, leftOut...)
	opened.life, opened.end = context.WithCancel(context.Background())

	s.mu.Lock()
	replaced, left := s.sessions[opened.id], s.sessions == nil
	if !left {
		s.sessions[opened.id] = opened
	}
	s.mu.Unlock()
	if left {
		return nil, errors.Join(context.Canceled, opened.close())
	}
	// A request's context ends once it is answered. Before that, the editor does not know the session.
	context.AfterFunc(ctx, opened.announceCommands)
	return opened, replaced.close()
}

func (s *session) announceCommands() {
	var commands []sdk.AvailableCommand
	for _, c := range s.profile.Commands() {
		if slices.Contains([]string{"stop", "queue", "steer"}, c.Name) { // no prompt reaches a running turn
			continue
		}
		command := sdk.AvailableCommand{Name: c.Name, Description: c.Help}
		if c.Args != "" {
			command.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: c.Args}}
		}
		commands = append(commands, command)
	}
	s.send(sdk.SessionUpdate{AvailableCommandsUpdate: &sdk.SessionAvailableCommandsUpdate{AvailableCommands: commands}})
}

// send also works for a turn that was cancelled, whose last updates are still due.
func (s *session) send(update sdk.SessionUpdate) {
	if err := s.conn.SessionUpdate(context.Background(), sdk.SessionNotification{SessionId: s.id, Update: update}); err != nil && s.life.Err() == nil {
		s.log.Warn("the editor cannot be reached", "error", err)
		s.end()
	}
}

// close stops the session's turn and ends its processes. A nil session is closed already.
func (s *session) close() error {
	if s == nil {
		return nil
	}
	s.end()
	s.working.Lock()
	defer s.working.Unlock()
	return errors.Join(s.chat.Close("acp_close"), s.profile.Close())
}

func (s *server) ListSessions(_ context.Context, request sdk.ListSessionsRequest) (sdk.ListSessionsResponse, error) {
	var start int
	if request.Cursor != nil {
		var err error
		if start, err = strconv.Atoi(*request.Cursor); err != nil || start < 0 {
			return sdk.ListSessionsResponse{}, invalid("%q is not a cursor that session/list gave", *request.Cursor)
		}
	}
	var dir string
	if request.Cwd != nil {
		dir = filepath.Clean(*request.Cwd)
	}
	page, err := s.list(dir, start)
	return page, failure(err)
}

func (s *server) list(dir string, start int) (page sdk.ListSessionsResponse, err error) {
	cfg, err := s.Config()
	if err != nil {
		return page, err
	}
	stores, err := profile.OpenStores(cfg.Home, cfg.Audit)
	if err != nil {
		return page, err
	}
	defer stores.Close()
	summaries, err := stores.Sessions.List(stored.Scope{}, surface, 0)
	for i := start; i < len(summaries); i++ {
		if len(page.Sessions) == pageSize {
			page.NextCursor = new(strconv.Itoa(i))
			break
		}
		summary := summaries[i]
		folder, err := stores.Sessions.State(summary.ID, folderKey)
		if err != nil {
			return page, err
		}
		// The Python Hermes left no folder, so its sessions are offered in any.
		if folder = cmp.Or(folder, dir, "/"); dir == "" || folder == dir {
			page.Sessions = append(page.Sessions, sdk.SessionInfo{
				SessionId: sdk.SessionId(summary.ID), Cwd: folder, Title: &summary.Title, UpdatedAt: new(summary.LastActive.Format(time.RFC3339)),
			})
		}
	}
	return page, err
}

// replay shows the editor a stored session.
func (s *session) replay() error {
	messages, err := s.profile.Sessions.Transcript(s.chat.Session())
	v := s.newView()
	defer v.finish()
	var calls []turn.ToolCall
	for _, message := range messages {
		text := s.profile.Mask(message.Text) // the Python Hermes stored it unmasked
		switch message.From {
		case turn.User:
			if message.Aside {
				continue
			}
			v.spoke = false
			s.send(sdk.UpdateUserMessageText(text))
			for _, image := range message.Images {
				if kind, data, inline := strings.Cut(strings.TrimPrefix(image.URL, "data:"), ";base64,"); inline {
					s.send(sdk.UpdateUserMessage(sdk.ImageBlock(data, kind)))
				}
			}
		case turn.Assistant:
			calls = message.Calls
			v.show(turn.Event{Kind: turn.EventReasoning, Text: s.profile.Mask(message.Reasoning.Text)})
			v.show(turn.Event{Kind: turn.EventText, Text: text})
		case turn.Tool:
			call := &turn.ToolEvent{CallID: message.CallID, Name: message.ToolName, Result: text}
			if i := slices.IndexFunc(calls, func(c turn.ToolCall) bool { return c.ID == message.CallID }); i >= 0 {
				call.Name, call.Summary = cmp.Or(call.Name, calls[i].Name), summarise(s.profile.MaskArguments(calls[i].Arguments))
			}
			call.Failure = readResult(text).failure()
			v.show(turn.Event{Kind: turn.EventToolStart, Tool: call})
			v.show(turn.Event{Kind: turn.EventToolEnd, Tool: call})
		}
	}
	return err
}
