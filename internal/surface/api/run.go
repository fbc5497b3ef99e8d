package api

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"hermes/internal/agent"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

// run is a turn. It has a goroutine of its own, since with an approval it outlasts its request.
type run struct {
	service *service
	caller  turn.Caller
	session string
	chat    *profile.Chat
	cancel  context.CancelFunc
	release func() // gives the session up

	steps chan step // closed at its end
	err   error     // set by then
}

// step is an event, or a question that the turn waits on.
type step struct {
	turn.Event
	question *question
}

// start runs the call's message in a session that the exchange has occupied. The run unlocks it.
func (e *exchange) start(session string, unlock func()) (*run, error) {
	s := e.service
	ctx, cancel := context.WithCancel(s.life)
	chat, leave, err := s.live.Join(ctx, surface+":"+session, profile.Opening{Surface: surface, Session: session})
	if err != nil {
		cancel()
		unlock()
		return nil, err
	}
	s.work.Add(1)
	r := &run{service: s, caller: e.caller, session: session, chat: chat, cancel: cancel, steps: make(chan step, 8), release: func() {
		cancel()
		leave()
		unlock()
		s.work.Done()
	}}
	input := e.input(r)
	go func() {
		defer close(r.steps)
		defer func() {
			if cause := recover(); cause != nil {
				r.err = fmt.Errorf("the request crashed, which is a bug in hermes; errors.log has the details: %v", cause)
				s.log(slog.LevelError, "panic", "cause", cause, "stack", string(debug.Stack()))
			}
		}()
		r.err = chat.Send(ctx, input, func(event turn.Event) { r.steps <- step{Event: event} })
	}()
	return r, nil
}

func (e *exchange) input(r *run) agent.Input {
	key := e.settings.Key
	return agent.Input{
		Caller: e.caller, Text: e.message.Text, Images: e.message.Images, Instructions: e.instructions, Asker: r, Stored: e.opening(r.session),
		Admitted: func() error {
			if cfg, _ := r.service.live.Config(); !cfg.Platforms.APIServer.On() || cfg.Platforms.APIServer.Key != key {
				return errors.New("the API was switched off, or its key was changed")
			}
			return nil
		},
	}
}

// wait lets the turn end with nobody listening.
func (r *run) wait() {
	for step := range r.steps {
		if step.question != nil {
			r.cancel()
		}
	}
}

func (r *run) finish() {
	r.wait()
	r.release()
}
