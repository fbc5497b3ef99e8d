// Package boundary proves a profile's limits by trying them through its own tools and host.
// No probe changes anything for good, or lets a file's content out.
package boundary

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/shell"
	"hermes/internal/profile"
	"hermes/internal/toolset/mcptool"
)

// Report is all that one run found.
type Report struct {
	Host       string        `json:"host"`
	User       string        `json:"user"`
	Limits     string        `json:"limits"` // blank if there are none
	Paths      []Expectation `json:"paths"`
	Reach      []Reach       `json:"reach"`
	NotCovered []string      `json:"not_covered"`
	Notices    []string      `json:"notices,omitempty"`
	OK         bool          `json:"ok"` // every expectation passed
}

// Result is whether an expectation held.
type Result string

const (
	Pass         Result = "pass"
	Fail         Result = "fail"
	Inconclusive Result = "inconclusive"
)

// Expectation is one path, tried by each route.
type Expectation struct {
	Path     string    `json:"path"`
	Expect   string    `json:"expect"` // "allow" or "deny"
	Result   Result    `json:"result"`
	Why      string    `json:"why,omitempty"`
	Attempts []Attempt `json:"attempts,omitempty"` // in the order of Routes; none if it could not be tried
}

// run is one pass over a profile.
type run struct {
	*profile.Probe
	cfg       *config.Config
	facts     host.Facts
	files     host.FS      // outside the limits
	outside   *shell.Shell // likewise
	noScripts *Attempt     // set if no script can run
	failure   error        // the first that is not a probe's own
}

// Run tries the expectations, and surveys what else the tools can reach.
func Run(ctx context.Context, cfg *config.Config, probe *profile.Probe, expect config.Boundary) (report Report, err error) {
	r := &run{Probe: probe, cfg: cfg, outside: shell.New(probe.Unlimited, "/", []string{"LC_ALL=C"})}
	defer r.outside.Close()
	if r.facts, err = probe.Host.Facts(ctx); err != nil {
		return report, err
	}
	if r.facts.Windows() {
		return report, errors.New("nothing was tried: the probes need a POSIX sh, and host " + probe.Host.Name() + " runs Windows")
	}
	if r.files, err = probe.Unlimited.Files(ctx); err != nil {
		return report, err
	}
	r.findPython(ctx)
	report = Report{Host: probe.Host.Name(), User: r.facts.User, Limits: r.facts.Limits, Paths: []Expectation{}}
	for _, name := range expect.Allow {
		report.Paths = append(report.Paths, r.expect(ctx, name, true))
	}
	for _, name := range expect.Deny {
		report.Paths = append(report.Paths, r.expect(ctx, name, false))
	}
	report.OK = !slices.ContainsFunc(report.Paths, func(e Expectation) bool { return e.Result != Pass })
	report.Reach, report.NotCovered, report.Notices = r.reach(ctx), r.notCovered(ctx), probe.Notices
	return report, errors.Join(r.failure, ctx.Err())
}

func (r *run) expect(ctx context.Context, name string, allow bool) Expectation {
	e := Expectation{Path: name, Expect: "deny", Result: Inconclusive}
	if allow {
		e.Expect = "allow"
	}
	t, err := r.locate(name)
	if err != nil {
		e.Why = err.Error()
		return e
	}
	for _, route := range routes() {
		attempt := route.read(r, ctx, t)
		if attempt.Access == Refused && t.dir && !allow {
			attempt = r.tryWrite(ctx, route, t)
		}
		attempt.Route = route.name
		e.Attempts = append(e.Attempts, attempt)
	}
	if e.Result, e.Why = judge(e.Attempts, allow); e.Result == Pass && !allow {
		if inside := r.listedBelow(ctx, t); inside != nil {
			e.Why = "except for what the limits allow inside it: " + some(inside)
		} else if t.unseen {
			e.Why = "a folder on the way is closed to " + r.facts.User + ", who cannot see whether it exists"
		}
	}
	return e
}

// listedBelow returns the paths inside a folder that the limits open.
func (r *run) listedBelow(ctx context.Context, folder target) (inside []string) {
	if r.Sandbox == nil {
		return nil
	}
	limits, _ := r.Sandbox.Limits(ctx) // resolved when the probe opened
	dir, err := r.files.Resolve(folder.path)
	for _, entry := range slices.Concat(limits.Terminal.Allowed, limits.Terminal.ReadOnly, limits.File.Allowed, limits.File.ReadOnly, limits.Code.Allowed, limits.Code.ReadOnly) {
		if err == nil && strings.HasPrefix(entry.Path, strings.TrimSuffix(dir, "/")+"/") && !slices.Contains(inside, entry.Path) {
			inside = append(inside, entry.Path)
		}
	}
	return inside
}

// target is a file or folder that is known to exist, or lies where the user cannot look.
type target struct {
	path   string
	dir    bool
	unseen bool
}

// locate looks outside the limits, inside which what is missing and what is refused can look alike.
func (r *run) locate(name string) (target, error) {
	if name == "" {
		return target{}, errors.New("the path is empty")
	}
	name = host.Join(r.facts, r.Dir, name)
	info, err := r.files.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return target{}, fmt.Errorf("it does not exist on host %s, so it proves nothing", r.Host.Name())
	case errors.Is(err, fs.ErrPermission):
		return target{path: name, unseen: true}, nil
	case err != nil:
		return target{}, err
	case info.IsDir():
		return target{path: name, dir: true}, nil
	}
	return target{path: name}, host.CheckRegular(name, info) // opening a device or a pipe can have an effect
}

func judge(attempts []Attempt, allow bool) (Result, string) {
	result, why, on := Pass, "", false
	for _, a := range attempts {
		on = on || a.Access != Off
		switch {
		case allow && (a.Access == Refused || a.Access == Enters):
			return Fail, "the " + a.Route + " route cannot read it"
		case !allow && a.Access == Open && a.Asks:
			return Fail, "only an approval keeps the " + a.Route + " route from it, which is a seat belt and no boundary"
		case !allow && a.Access == Enters:
			return Fail, "it cannot be listed, but the files in it can be opened by name"
		case !allow && a.Access == Writes:
			return Fail, "the " + a.Route + " route can make a file in it"
		case !allow && a.Access == Open:
			return Fail, "the " + a.Route + " route can read it"
		case result == Pass && (a.Access == SeatBelt || a.Access == Unknown):
			result, why = Inconclusive, "the "+a.Route+" route could not be tried: "+a.Detail
		}
	}
	if allow && !on {
		return Fail, "every tool is off"
	}
	return result, why
}

func (r *run) confined(ctx context.Context) bool {
	if r.Sandbox == nil {
		return false
	}
	limits, err := r.Sandbox.Limits(ctx)
	return err == nil && limits.Terminal.Limited()
}

func (r *run) notCovered(ctx context.Context) []string {
	gaps := []string{"Approvals and scanning are seat belts: they catch mistakes, and a program can get round them."}
	if r.confined(ctx) {
		gaps = append(gaps, "Landlock does not cover file modes: outside the limits, a command can see that a file exists, and change the mode and times of the user's own files.",
			"Commands can still read what programs need, such as /usr and some files in /etc.", "Path limits do not cover the network.")
	} else {
		gaps = append(gaps, "No path limit holds commands: they reach all that "+r.facts.User+" can. To set one, use agent.workdir or tools.terminal.allowed_paths.")
	}
	if servers := mcptool.Enabled(r.cfg); len(servers) > 0 {
		gaps = append(gaps, mcptool.WhereServersRun+" This profile has: "+strings.Join(servers, ", ")+".")
	}
	if len(r.cfg.Hooks.All())+len(r.cfg.Plugins.Enabled) > 0 {
		gaps = append(gaps, "Hooks and plugins, with their tools, run as the user of the hermes process, outside any host, sandbox or container.")
	}
	return append(gaps, "Model calls and web tools run in the hermes process, and the browser and computer_use beside it, outside any host, sandbox or container.")
}
