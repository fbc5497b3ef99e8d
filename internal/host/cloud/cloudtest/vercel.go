package cloudtest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"hermes/internal/host/cloud"
)

// The one team and project that Vercel knows.
const (
	Team    = "team_1"
	Project = "prj_1"
)

// Vercel stands in for that service, as @vercel/sandbox uses it.
type Vercel struct {
	*service
	sandboxes map[string]*VercelSandbox // by name and by the id of a session
}

// VercelSandbox is a request for a sandbox, or to change one.
type VercelSandbox struct {
	ProjectID, Name, Image string
	Ports                  []int
	Timeout                int64
	Resources              struct{ VCPUs, Memory int }
	Persistent             bool
	NetworkPolicy          struct{ Mode string }
	Tags                   map[string]string
	SnapshotExpiration     *int
	KeepLastSnapshots      struct{ Count int }

	session, status, next string // next is the status after one more look
	started, extended     int64
	commands              map[string]*vercelCommand
}

type vercelCommand struct {
	*Command
	description object
	log         Log
}

// NewVercel starts a stand-in.
func NewVercel(t testing.TB) *Vercel {
	v := &Vercel{sandboxes: map[string]*VercelSandbox{}, service: newService(t, func(r cloud.Refusal) any {
		return object{"error": object{"code": cmp.Or(r.Code, "bad_request"), "message": r.Message}}
	})}
	handle(v.service, "POST /v3/sandboxes", func(r *http.Request, s VercelSandbox) (any, error) {
		switch {
		case r.FormValue("teamId") != Team || s.ProjectID != Project:
			return nil, refuse(http.StatusForbidden, "Not authorized")
		case v.sandboxes[s.Name] != nil:
			return nil, refuse(http.StatusConflict, "A sandbox with that name exists")
		case len(s.Tags) > 5 || !strings.HasPrefix(s.Image, "vercel/sandbox/"):
			return nil, refuse(http.StatusBadRequest, "Image not found, or too many tags")
		}
		v.sandboxes[s.Name] = &s
		return v.resume(&s)
	})
	onNamed(v, "GET", func(s *VercelSandbox, r *http.Request, _ none) (any, error) {
		if s.status == "stopped" && r.FormValue("resume") == "true" {
			return v.resume(s)
		}
		seen := s.describe()
		s.status, s.next = cmp.Or(s.next, s.status), ""
		return seen, nil
	})
	onNamed(v, "PATCH", func(s *VercelSandbox, _ *http.Request, change VercelSandbox) (any, error) {
		s.Timeout, s.Resources = cmp.Or(change.Timeout, s.Timeout), cmp.Or(change.Resources, s.Resources)
		return s.describe(), nil
	})
	onNamed(v, "DELETE", func(s *VercelSandbox, _ *http.Request, _ none) (any, error) {
		v.halt(s.Name, false)
		delete(v.sandboxes, s.Name)
		s.status = "stopped"
		return s.describe(), nil
	})
	inSession(v, "GET", "", func(s *VercelSandbox, _ *http.Request, _ none) (any, error) { return s.describe(), nil })
	inSession(v, "POST", "/stop", func(s *VercelSandbox, _ *http.Request, _ none) (any, error) {
		v.halt(s.Name, s.Persistent)
		s.status, s.next = "stopping", "stopped"
		return s.describe(), nil
	})
	inSession(v, "POST", "/extend-timeout", func(s *VercelSandbox, _ *http.Request, body struct{ Duration int64 }) (any, error) {
		s.extended += body.Duration
		return s.describe(), nil
	})
	v.serveCommands()
	return v
}

// Var gives the variables that lead to the stand-in.
func (v *Vercel) Var(name string) string {
	return map[string]string{"VERCEL_TOKEN": Token, "VERCEL_TEAM_ID": Team, "VERCEL_PROJECT_ID": Project, "VERCEL_API_URL": v.URL}[name]
}

// Sandbox describes one.
func (v *Vercel) Sandbox(name string) VercelSandbox {
	v.mu.Lock()
	defer v.mu.Unlock()
	return *v.sandboxes[name]
}

// Age makes a sandbox's session older, and returns how long that then has left.
func (v *Vercel) Age(name string, by time.Duration) time.Duration {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.sandboxes[name]
	s.started -= by.Milliseconds()
	return time.Until(time.UnixMilli(s.started + s.Timeout + s.extended))
}

func (v *Vercel) resume(s *VercelSandbox) (any, error) {
	s.session, s.status, s.started, s.extended, s.commands = "sbx_"+newID(), "running", time.Now().UnixMilli(), 0, map[string]*vercelCommand{}
	v.sandboxes[s.session] = s
	return s.describe(), v.boot(s.Name)
}

func (s *VercelSandbox) describe() object {
	cores := cmp.Or(s.Resources.VCPUs, 2)
	return object{
		"routes":  []int{},
		"sandbox": object{"name": s.Name, "persistent": s.Persistent, "createdAt": s.started, "updatedAt": s.started, "currentSessionId": s.session, "status": s.status, "tags": s.Tags},
		"session": object{
			"id": s.session, "memory": 2048 * cores, "vcpus": cores, "region": "iad1", "timeout": s.Timeout + s.extended, "status": s.status, "cwd": "/vercel",
			"requestedAt": s.started, "startedAt": s.started, "createdAt": s.started, "updatedAt": s.started,
			"networkPolicy": object{"mode": cmp.Or(s.NetworkPolicy.Mode, "allow-all")},
		},
	}
}

func onNamed[Body any](v *Vercel, method string, serve func(*VercelSandbox, *http.Request, Body) (any, error)) {
	handle(v.service, method+" /v2/sandboxes/{name}", func(r *http.Request, body Body) (any, error) {
		s := v.sandboxes[r.PathValue("name")]
		if s == nil || r.FormValue("teamId") != Team || r.FormValue("projectId") != Project {
			return nil, refuse(http.StatusNotFound, "Sandbox not found")
		}
		return serve(s, r, body)
	})
}

func inSession[Body any](v *Vercel, method, rest string, serve func(*VercelSandbox, *http.Request, Body) (any, error)) {
	handle(v.service, method+" /v2/sandboxes/sessions/{session}"+rest, func(r *http.Request, body Body) (any, error) {
		s := v.sandboxes[r.PathValue("session")]
		if s == nil || r.FormValue("teamId") != Team {
			return nil, refuse(http.StatusNotFound, "Session not found")
		} else if s.session != r.PathValue("session") || s.status != "running" {
			return nil, cloud.Refusal{Status: http.StatusGone, Code: "sandbox_stopped", Message: "Sandbox has stopped"}
		} else if id := r.PathValue("command"); id != "" && s.commands[id] == nil {
			return nil, refuse(http.StatusNotFound, "Command not found")
		}
		return serve(s, r, body)
	})
}

func (v *Vercel) serveCommands() {
	type execution struct {
		Command           string
		Args              []string
		Env               map[string]string
		Sudo, AttachStdin bool
	}
	inSession(v, "POST", "/cmd", func(s *VercelSandbox, _ *http.Request, body execution) (_ any, err error) {
		id := "cmd_" + newID()
		c := &vercelCommand{description: object{"id": id, "name": body.Command, "args": body.Args, "cwd": "/vercel", "sessionId": s.session, "exitCode": nil, "startedAt": s.started}}
		if c.Command, err = v.machines[s.Name].Start(append([]string{body.Command}, body.Args...), c.stream("stdout"), c.stream("stderr")); err == nil && !body.AttachStdin {
			c.Stdin.Close()
		}
		s.commands[id] = c
		return object{"command": c.description}, err
	})
	type input struct {
		Data   []byte
		Offset int
		Close  bool
	}
	inSession(v, "POST", "/cmd/{command}/stdin", func(s *VercelSandbox, r *http.Request, body input) (any, error) {
		c := s.commands[r.PathValue("command")]
		if len(body.Data) > 512<<10 {
			return nil, refuse(http.StatusRequestEntityTooLarge, "Too much input")
		}
		return later(func(http.ResponseWriter, context.Context) (any, error) {
			written, err := c.Feed(body.Offset, body.Data)
			if body.Close {
				c.Stdin.Close()
			}
			return object{"command": c.description, "bytesWritten": written}, err
		}), nil
	})
	inSession(v, "GET", "/cmd/{command}/logs", func(s *VercelSandbox, r *http.Request, _ none) (any, error) {
		c := s.commands[r.PathValue("command")]
		return later(func(w http.ResponseWriter, streams context.Context) (any, error) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			c.log.Follow(streams, c.Done, func(line []byte) bool {
				_, err := w.Write(line)
				return err == nil && http.NewResponseController(w).Flush() == nil
			})
			return nil, nil
		}), nil
	})
}

// stream logs text: bytes that are not UTF-8 are lost.
func (c *vercelCommand) stream(name string) io.Writer {
	return WriterFunc(func(data []byte) { _ = json.NewEncoder(&c.log).Encode(object{"stream": name, "data": string(data)}) })
}
