// Package llmtest is a scripted model server for tests and benchmarks. It speaks all three wires
// and refuses the requests that their vendors refuse. It shares no code with the wires it checks.
package llmtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hermes/internal/turn"
)

// The values of Request.Wire, which are those of the api_mode setting.
const (
	Chat      = "chat_completions"
	Messages  = "anthropic_messages"
	Responses = "codex_responses"
)

// Request is one call as the server understood it.
type Request struct {
	Wire, Path, Model, System string
	Header                    http.Header
	Body                      []byte
	Messages                  []turn.Message
	Tools                     []string
	Stream, NoCalls           bool
	Received                  time.Time // when the body had been read
	Answered                  time.Time // just before the reply was written
	Invalid                   error     // why it was answered with 400 and not passed to the script
}

// Reply is what the model says next.
type Reply struct {
	Text, Reasoning string
	Calls           []turn.ToolCall // blank ids are minted
	Usage           turn.Usage
	Status          int         // if not 200, an error whose message is Text
	Raw             string      // the whole body, sent as it is
	Header          http.Header // added to the response
	Hang            bool        // stream Text or Raw, then wait until the client leaves
}

// Script answers with replies in order, and after the last with a 400.
func Script(replies ...Reply) func(Request) Reply {
	var mu sync.Mutex
	return func(Request) Reply {
		mu.Lock()
		defer mu.Unlock()
		if len(replies) == 0 {
			return Reply{Status: http.StatusBadRequest, Text: "the script has no more replies"}
		}
		next := replies[0]
		replies = replies[1:]
		return next
	}
}

// Server listens on a loopback port.
type Server struct {
	URL string // ends in /v1

	answer func(Request) Reply
	http   http.Server

	mu          sync.Mutex
	requests    []Request
	connections int
	listKey     string
}

// NewServer starts a server. answer is called for each valid request, concurrently if they come so.
func NewServer(answer func(Request) Reply) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("llmtest: %v", err))
	}
	s := &Server{URL: "http://" + listener.Addr().String() + "/v1", answer: answer}
	s.http.Handler = http.HandlerFunc(s.serve)
	s.http.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.connections++
		}
	}
	go func() { _ = s.http.Serve(listener) }() // ends with Close
	return s
}

// Close stops the server and drops its connections.
func (s *Server) Close() { _ = s.http.Close() }

// Requests returns the model calls so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Connections counts the connections accepted so far.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connections
}

// GuardList makes the list of models need a key.
func (s *Server) GuardList(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listKey = key
}

func (s *Server) mayList(header http.Header) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listKey == "" || header.Get("Authorization") == "Bearer "+s.listKey || header.Get("X-Api-Key") == s.listKey
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var wire string
	switch path := r.URL.Path; {
	case r.Method == http.MethodGet && strings.HasSuffix(path, "/models"):
		if !s.mayList(r.Header) {
			http.Error(w, `{"error":{"message":"Incorrect API key provided"}}`, http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"object":"list","data":[{"id":"scripted","object":"model","context_length":200000}]}`)
		return
	case strings.HasSuffix(path, "/chat/completions"):
		wire = Chat
	case strings.HasSuffix(path, "/messages"):
		wire = Messages
	case strings.HasSuffix(path, "/responses"):
		wire = Responses
	default:
		http.NotFound(w, r)
		return
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		return // the client left in mid-request
	}
	received := time.Now()
	request := Parse(wire, body.Bytes())
	request.Path, request.Header, request.Received = r.URL.Path, r.Header, received
	if wire == Messages && r.Header.Get("Anthropic-Version") == "" {
		request.Invalid = fmt.Errorf("anthropic-version: header is required")
	}
	s.mu.Lock()
	n := len(s.requests)
	s.requests = append(s.requests, request)
	s.mu.Unlock()

	reply := Reply{Status: http.StatusBadRequest}
	if request.Invalid != nil {
		reply.Text = request.Invalid.Error()
	} else {
		reply = s.answer(request)
	}
	out := render(request, reply, n)
	for name, values := range reply.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if json.Valid(out) {
		w.Header().Set("Content-Type", "application/json")
	}
	if !reply.Hang {
		w.Header().Set("Content-Length", strconv.Itoa(len(out)))
	}
	s.mu.Lock()
	s.requests[n].Answered = time.Now()
	s.mu.Unlock()
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = w.Write(out) // a client may leave when it likes
	_ = http.NewResponseController(w).Flush()
	if reply.Hang {
		<-r.Context().Done()
	}
}
