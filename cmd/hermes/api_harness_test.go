package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/turn"
)

const apiKey = "first-key-0123456789abcdef"

// apiModel does as the last message says: "run COMMAND", "see" or "hang". It reports what a tool
// returned, unless the command ends in "then fail", and says the same to anything else.
func apiModel(request llmtest.Request) (reply llmtest.Reply) {
	last := request.Messages[len(request.Messages)-1]
	text, _, _ := strings.Cut(last.Text, "\n\n[")
	switch verb, rest, _ := strings.Cut(text, " "); {
	case last.From == turn.Tool && strings.Contains(request.Messages[len(request.Messages)-2].Calls[0].Arguments, "then fail"):
		return llmtest.Reply{Status: http.StatusBadRequest, Text: "the model gave up"}
	case last.From == turn.Tool:
		reply = say("Result: " + last.Text)
	case verb == "run":
		reply = shell(rest)
		reply.Text = "Let me see."
	case verb == "see":
		reply = say(last.Images[0].URL)
	case verb == "hang":
		reply = llmtest.Reply{Text: "Thinking it over, at length.\n", Hang: true}
	default:
		reply = say("Hello.")
	}
	reply.Usage = turn.Usage{Input: 10, CacheRead: 4, Output: 3}
	return reply
}

// apiUser is a user whose gateway serves the API.
type apiUser struct {
	*user
	port    int
	process *exec.Cmd
	wait    func() result
}

func newAPI(t *testing.T, settings string, variables ...string) *apiUser {
	a := apiOf(newUserOf(t, apiModel))
	a.settle(settings, variables...)
	a.launch()
	return a
}

func apiOf(u *user) *apiUser {
	a := &apiUser{user: u, port: sparePort()}
	u.t.Cleanup(func() {
		if a.process != nil {
			if got := a.stop(syscall.SIGKILL); u.t.Failed() || strings.Contains(got.stderr, "DATA RACE") || strings.Contains(got.stderr, "panic") {
				u.t.Errorf("the gateway said:\n%s", got.stderr)
			}
		}
	})
	return a
}

var portsTried atomic.Int32

// sparePort is below those that the kernel hands out, so that no other test's connection takes it meanwhile.
func sparePort() int {
	for {
		port := 10_000 + (os.Getpid()*500+int(portsTried.Add(1)))%22_000
		if socket, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			socket.Close()
			return port
		}
	}
}

// settle writes the profile's files. Later variables beat earlier ones.
func (a *apiUser) settle(settings string, variables ...string) {
	a.configure("terminal: {cwd: " + a.dir + "}\n" + settings)
	a.setVariables(variables...)
}

func (a *apiUser) setVariables(variables ...string) {
	a.write(a.home+"/env.new", fmt.Sprintf("API_SERVER_KEY=%s\nAPI_SERVER_PORT=%d\n%s\n", apiKey, a.port, strings.Join(variables, "\n")))
	if err := os.Rename(a.home+"/env.new", a.home+"/.env"); err != nil {
		a.t.Fatal(err)
	}
}

func (a *apiUser) launch(args ...string) {
	a.t.Helper()
	a.process = a.command(append([]string{"gateway"}, args...)...)
	a.wait = a.start(a.process)
	eventually(a.t, "the API answers", a.listens)
}

func (a *apiUser) listens() bool {
	response, err := http.Get(a.url("/health"))
	return err == nil && response.Body.Close() == nil
}

func (a *apiUser) stop(signal syscall.Signal) result {
	_ = a.process.Process.Signal(signal) // it may have ended by itself
	a.process = nil
	return a.wait()
}

func (a *apiUser) url(path string) string { return fmt.Sprint("http://127.0.0.1:", a.port, path) }

// open sends a request with the key, and with headers of the form "Name: value".
func (a *apiUser) open(ctx context.Context, route string, body any, headers ...string) (*http.Response, error) {
	encoded, isText := body.(string)
	if !isText && body != nil {
		data, _ := json.Marshal(body)
		encoded = string(data)
	}
	method, path, _ := strings.Cut(route, " ")
	request, _ := http.NewRequestWithContext(ctx, method, a.url(path), strings.NewReader(encoded))
	request.Close = true // the gateway may have been restarted since the last one
	for _, header := range append([]string{"Authorization: Bearer " + apiKey}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	return http.DefaultClient.Do(request)
}

type apiReply struct {
	status            int
	header            http.Header
	body              string
	id, session, text string
}

func (a *apiUser) send(route string, body any, headers ...string) apiReply {
	a.t.Helper()
	response, err := a.open(a.t.Context(), route, body, headers...)
	if err != nil {
		a.t.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	got := apiReply{status: response.StatusCode, header: response.Header, body: string(data), session: response.Header.Get("X-Hermes-Session-Id")}
	for line := range bytes.Lines(data) {
		var document struct {
			ID      string
			Choices []struct{ Message, Delta struct{ Content string } }
			Output  []struct{ Content []struct{ Text string } }
		}
		if json.Unmarshal(bytes.TrimPrefix(line, []byte("data: ")), &document) != nil {
			continue
		}
		got.id = document.ID
		for _, choice := range document.Choices {
			got.text += choice.Message.Content + choice.Delta.Content
		}
		for _, item := range document.Output {
			for _, part := range item.Content {
				got.text += part.Text
			}
		}
	}
	return got
}

// expect requires a status.
func (a *apiUser) expect(status int, route string, body any, headers ...string) apiReply {
	a.t.Helper()
	got := a.send(route, body, headers...)
	if got.status != status {
		a.t.Fatalf("%s gave %d, want %d: %s", route, got.status, status, got.body)
	}
	return got
}

const completions, responses = "POST /v1/chat/completions", "POST /v1/responses"

type apiMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type apiRequest struct {
	Model        string       `json:"model,omitempty"`
	Messages     []apiMessage `json:"messages,omitempty"`
	Stream       bool         `json:"stream,omitempty"`
	Input        string       `json:"input,omitempty"`
	Previous     string       `json:"previous_response_id,omitempty"`
	Conversation string       `json:"conversation,omitempty"`
}

func prompt(text string) apiRequest { return apiRequest{Messages: []apiMessage{{"user", text}}} }

func streamed(request apiRequest) apiRequest {
	request.Stream = true
	return request
}

// apiChat is a client that keeps its history, and sends all of it each time.
type apiChat struct {
	api     *apiUser
	headers []string
	apiRequest
}

func (a *apiUser) chat(headers ...string) apiChat { return apiChat{api: a, headers: headers} }

func (c *apiChat) say(text string) apiReply {
	c.api.t.Helper()
	c.Messages = append(slices.Clip(c.Messages), apiMessage{"user", text})
	got := c.api.expect(http.StatusOK, completions, c.apiRequest, c.headers...)
	c.Messages = append(c.Messages, apiMessage{"assistant", got.text})
	return got
}

func forwarded(id, role string, more ...string) []string {
	return append([]string{"X-OpenWebUI-User-Id: " + id, "X-OpenWebUI-User-Role: " + role}, more...)
}

func inSession(id string) string { return "X-Hermes-Session-Id: " + id }

// approval returns the answer that a reply asks for.
func (r apiReply) approval(t *testing.T) string {
	t.Helper()
	answer := regexp.MustCompile(`approve [0-9a-f]{8}`).FindString(r.text)
	if answer == "" {
		t.Fatalf("no code in: %s", r.body)
	}
	return answer
}

func (a *apiUser) awaitMetric(line string) {
	a.t.Helper()
	eventually(a.t, line, func() bool { return strings.Contains(a.send("GET /metrics", nil).body, line+"\n") })
}

func apart(t *testing.T, replies ...apiReply) {
	t.Helper()
	for i, reply := range replies {
		if j := slices.IndexFunc(replies, func(other apiReply) bool { return other.session == reply.session }); j != i || reply.session == "" {
			t.Errorf("replies %d and %d share the session %q", j, i, reply.session)
		}
	}
}
