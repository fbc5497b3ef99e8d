package daytona

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/host"
	"hermes/internal/host/cloud"
)

// toolbox is the API inside one sandbox.
type toolbox struct{ cloud.API }

// dropOldLogs removes what sessions that a stop cut off had printed.
func (t toolbox) dropOldLogs(ctx context.Context) {
	_ = t.Call(ctx, http.MethodPost, "/process/execute", map[string]string{"command": `sh -c 'rm -rf "$HOME"/.daytona/sessions/hermes-*'`}, nil) // they only take room
}

// session is a cloud.Wire: a session with one command.
type session struct {
	toolbox
	path, command string
}

func (t toolbox) open(ctx context.Context, args []string) (cloud.Wire, error) {
	id := "hermes-" + rand.Text()
	if err := t.Call(ctx, http.MethodPost, "/process/session", map[string]string{"sessionId": id}, nil); err != nil && cloud.Status(err) != http.StatusConflict {
		return nil, err
	}
	s := &session{toolbox: t, path: "/process/session/" + id}
	request := struct {
		Command string `json:"command"`
		Async   bool   `json:"runAsync"`
		NoEcho  bool   `json:"suppressInputEcho"`
	}{Async: true, NoEcho: true}
	for _, arg := range args {
		request.Command += host.Quote(arg) + " "
	}
	var started struct{ CmdID string }
	if err := t.Once(ctx, http.MethodPost, s.path+"/exec", request, &started); err != nil {
		return nil, errors.Join(err, s.Release(ctx))
	}
	s.command = s.path + "/command/" + started.CmdID
	return s, nil
}

func (s *session) Send(ctx context.Context, text string) error {
	return s.Once(ctx, http.MethodPost, s.command+"/input", map[string]string{"data": text}, nil)
}

func (s *session) Follow(ctx context.Context, output io.Writer) error {
	dialer := websocket.Dialer{HandshakeTimeout: 30 * time.Second}
	if transport, ok := s.HTTP.Transport.(*http.Transport); ok {
		dialer.Proxy = transport.Proxy
	}
	conn, response, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(s.URL, "http")+s.command+"/logs?follow=true", s.Header()) //nolint:bodyclose // the dialer has
	if err != nil {
		if response != nil {
			return s.Refusal(response)
		}
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for {
		_, data, err := conn.ReadMessage()
		if err == nil { // runs of these bytes say which stream a line is from
			_, err = output.Write(bytes.ReplaceAll(bytes.ReplaceAll(data, []byte{1}, nil), []byte{2}, nil))
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) Release(ctx context.Context) error {
	return s.Once(ctx, http.MethodDelete, s.path, nil, nil)
}
