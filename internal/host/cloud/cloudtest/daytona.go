package cloudtest

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"hermes/internal/host/cloud"
)

// Daytona stands in for that service, as @daytona/sdk uses it.
type Daytona struct {
	*service
	sandboxes map[string]*DaytonaSandbox // by name and by id
}

// DaytonaSandbox is a request for a sandbox, and then its description.
type DaytonaSandbox struct {
	DaytonaSize
	ID        string            `json:"id"`
	Name      string            `json:"name"`
	State     string            `json:"state"`
	Env       map[string]string `json:"env"`
	Labels    map[string]string `json:"labels"`
	Target    string            `json:"target"`
	BuildInfo struct {
		Dockerfile string `json:"dockerfileContent"`
	} `json:"buildInfo"`
	NetworkBlockAll bool   `json:"networkBlockAll"`
	AutoStop        int    `json:"autoStopInterval"`
	AutoDelete      *int   `json:"autoDeleteInterval,omitempty"`
	ErrorReason     string `json:"errorReason,omitempty"`
	ToolboxProxyURL string `json:"toolboxProxyUrl"`

	next     string // the state after one more look
	sessions map[string]*daytonaSession
}

// DaytonaSize is in cores and GB.
type DaytonaSize struct {
	CPU    int `json:"cpu"`
	Memory int `json:"memory"`
	Disk   int `json:"disk"`
}

type daytonaSession struct {
	*Command
	id     string
	log    Log
	noEcho bool
}

// NewDaytona starts a stand-in. An image with "missing" in its name fails to build.
func NewDaytona(t testing.TB) *Daytona {
	d := &Daytona{sandboxes: map[string]*DaytonaSandbox{}, service: newService(t, func(r cloud.Refusal) any {
		return object{"statusCode": r.Status, "message": r.Message, "error": http.StatusText(r.Status)}
	})}
	handle(d.service, "POST /sandbox", d.create)
	onSandbox(d, "GET /sandbox/{box}", "", func(s *DaytonaSandbox, _ *http.Request, _ none) (any, error) {
		seen := *s
		s.State, s.next = cmp.Or(s.next, s.State), ""
		return seen, nil
	})
	onSandbox(d, "DELETE /sandbox/{box}", "", func(s *DaytonaSandbox, _ *http.Request, _ none) (any, error) {
		if s.next != "" {
			return nil, refuse(http.StatusConflict, "Sandbox state change in progress")
		}
		d.halt(s.Name, false)
		s.State, s.next = "destroying", "destroyed"
		return s, nil
	})
	onSandbox(d, "POST /sandbox/{box}/start", "stopped", func(s *DaytonaSandbox, _ *http.Request, _ none) (any, error) {
		s.State, s.next, s.sessions = "starting", "started", map[string]*daytonaSession{}
		return s, d.boot(s.Name)
	})
	onSandbox(d, "POST /sandbox/{box}/stop", "started", func(s *DaytonaSandbox, _ *http.Request, _ none) (any, error) {
		keep := s.AutoDelete == nil || *s.AutoDelete != 0
		d.halt(s.Name, keep)
		if s.State, s.next = "stopping", "stopped"; !keep {
			s.next = "destroyed"
		}
		return s, nil
	})
	onSandbox(d, "POST /sandbox/{box}/resize", "stopped", func(s *DaytonaSandbox, _ *http.Request, size DaytonaSize) (any, error) {
		s.DaytonaSize = DaytonaSize{cmp.Or(size.CPU, s.CPU), cmp.Or(size.Memory, s.Memory), cmp.Or(size.Disk, s.Disk)}
		s.State, s.next = "resizing", "stopped"
		return s, nil
	})
	onSandbox(d, "POST /sandbox/{box}/last-activity", "", func(*DaytonaSandbox, *http.Request, none) (any, error) { return nil, nil })
	d.serveToolbox()
	return d
}

// Var gives the variables that lead to the stand-in.
func (d *Daytona) Var(name string) string {
	return map[string]string{"DAYTONA_API_KEY": Token, "DAYTONA_API_URL": d.URL}[name]
}

// Sandbox describes one.
func (d *Daytona) Sandbox(name string) DaytonaSandbox {
	d.mu.Lock()
	defer d.mu.Unlock()
	return *d.sandboxes[name]
}

func onSandbox[Body any](d *Daytona, pattern, state string, serve func(*DaytonaSandbox, *http.Request, Body) (any, error)) {
	handle(d.service, pattern, func(r *http.Request, body Body) (any, error) {
		s := d.sandboxes[r.PathValue("box")]
		if s == nil || s.State == "destroyed" {
			return nil, refuse(http.StatusNotFound, "Sandbox not found")
		} else if state != "" && s.State != state {
			return nil, refuse(http.StatusBadRequest, "Sandbox is not "+state)
		}
		return serve(s, r, body)
	})
}

func (d *Daytona) create(_ *http.Request, s DaytonaSandbox) (any, error) {
	s.ID, s.State, s.next, s.ToolboxProxyURL, s.sessions = newID(), "pending_build", "started", d.URL+"/toolbox", map[string]*daytonaSession{}
	s.Name = cmp.Or(s.Name, s.ID)
	if old := d.sandboxes[s.Name]; old != nil && old.State != "destroyed" {
		return nil, refuse(http.StatusConflict, "Sandbox with name "+s.Name+" already exists")
	} else if s.Disk > 10 {
		return nil, refuse(http.StatusBadRequest, "Disk request exceeds maximum allowed per sandbox (10GB)")
	}
	d.sandboxes[s.Name], d.sandboxes[s.ID] = &s, &s
	if strings.Contains(s.BuildInfo.Dockerfile, "missing") {
		s.next, s.ErrorReason = "build_failed", "pull access denied"
		return s, nil
	}
	return s, d.boot(s.Name)
}

func onSession[Body any](d *Daytona, method, rest string, serve func(*DaytonaSandbox, *daytonaSession, *http.Request, Body) (any, error)) {
	onSandbox(d, method+" /toolbox/{box}/process/session/{session}"+rest, "started", func(s *DaytonaSandbox, r *http.Request, body Body) (any, error) {
		session := s.sessions[r.PathValue("session")]
		if session == nil || r.PathValue("command") != "" && r.PathValue("command") != session.id {
			return nil, refuse(http.StatusNotFound, "session or command not found")
		}
		return serve(s, session, r, body)
	})
}

func (d *Daytona) serveToolbox() {
	onSandbox(d, "POST /toolbox/{box}/process/execute", "started", func(s *DaytonaSandbox, _ *http.Request, body struct{ Command string }) (any, error) {
		var output bytes.Buffer
		command, err := d.machines[s.Name].Start([]string{"sh", "-c", body.Command}, &output, &output)
		if err != nil {
			return nil, err
		}
		<-command.Done
		return object{"exitCode": command.Code, "result": output.String()}, nil
	})
	onSandbox(d, "POST /toolbox/{box}/process/session", "started", func(s *DaytonaSandbox, _ *http.Request, body struct{ SessionID string }) (any, error) {
		s.sessions[body.SessionID] = &daytonaSession{}
		return nil, nil
	})
	onSession(d, "DELETE", "", func(s *DaytonaSandbox, session *daytonaSession, r *http.Request, _ none) (any, error) {
		if delete(s.sessions, r.PathValue("session")); session.Command != nil {
			session.Stdin.Close()
		}
		return nil, nil
	})
	type execution struct {
		Command                     string
		RunAsync, SuppressInputEcho bool
	}
	onSession(d, "POST", "/exec", func(s *DaytonaSandbox, session *daytonaSession, _ *http.Request, body execution) (_ any, err error) {
		session.id, session.noEcho = newID(), body.SuppressInputEcho
		session.Command, err = d.machines[s.Name].Start([]string{"sh", "-c", body.Command}, session.lines("\x01\x01\x01"), session.lines("\x02\x02\x02"))
		return object{"cmdId": session.id}, err
	})
	onSession(d, "POST", "/command/{command}/input", func(_ *DaytonaSandbox, session *daytonaSession, _ *http.Request, body struct{ Data string }) (any, error) {
		return later(func(http.ResponseWriter, context.Context) (any, error) {
			line := strings.TrimSuffix(body.Data, "\n") + "\n"
			if !session.noEcho {
				_, _ = io.WriteString(&session.log, "\x01\x01\x01"+line)
			}
			_, err := io.WriteString(session.Stdin, line)
			return nil, err
		}), nil
	})
	onSession(d, "GET", "/command/{command}/logs", func(_ *DaytonaSandbox, session *daytonaSession, r *http.Request, _ none) (any, error) {
		return later(func(w http.ResponseWriter, streams context.Context) (any, error) {
			if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
				defer conn.Close()
				session.log.Follow(streams, session.Done, func(data []byte) bool { return conn.WriteMessage(websocket.BinaryMessage, data) == nil })
				_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
			}
			return nil, nil
		}), nil
	})
}

// lines logs only whole lines, without NUL bytes, as the service's shell loop does.
func (s *daytonaSession) lines(prefix string) io.Writer {
	var partial []byte
	return WriterFunc(func(data []byte) {
		partial = append(partial, bytes.ReplaceAll(data, []byte{0}, nil)...)
		end := bytes.LastIndexByte(partial, '\n') + 1
		var marked []byte
		for line := range bytes.Lines(partial[:end]) {
			marked = append(append(marked, prefix...), line...)
		}
		_, _ = s.log.Write(marked)
		partial = partial[end:]
	})
}
