package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/inject"
	"hermes/internal/ops/private"
)

func (e *exam) settings(context.Context) (findings []Finding) {
	report, err := config.Check(e.Home, e.Env)
	if err != nil {
		return one(Blocker, err.Error(), "make it a file that this user can read")
	}
	for _, fault := range report.Faults {
		findings = append(findings, Finding{Status: Blocker, Text: fault.Error(), Fix: e.editor(fault)})
	}
	for _, note := range report.Notes {
		findings = append(findings, Finding{Status: Warning, Text: note.Error(), Fix: e.editor(note)})
	}
	if most := 3; len(report.Notes) > most { // a config from the Python Hermes has dozens
		findings = append(findings[:len(report.Faults)], Finding{Status: Warning,
			Text: fmt.Sprintf("%d keys have no effect", len(report.Notes)), Fix: "list them with `hermes config check`"})
	}
	if e.cfg, err = e.Load(); err != nil && len(report.Faults) == 0 {
		findings = append(findings, Finding{Status: Blocker, Text: err.Error(), Fix: "hermes config edit"})
	}
	soul, _ := os.ReadFile(e.Home.Path("SOUL.md")) // it is optional
	if hit, found := inject.Scan(string(soul)); found {
		findings = append(findings, Finding{Status: Warning, Fix: "change that line",
			Text: fmt.Sprintf("%s:%d: the persona is blocked, because %s", e.Home.Path("SOUL.md"), hit.Line, hit.Reason)})
	}
	if _, err := os.Stat(e.Home.ConfigPath()); errors.Is(err, fs.ErrNotExist) {
		return orWell(findings, "there is no config.yaml, so the defaults apply")
	}
	return orWell(findings, "config.yaml loads")
}

func (e *exam) editor(f config.Finding) string {
	switch {
	case strings.HasPrefix(f.Where, e.Home.DotenvPath()):
		return "hermes config edit --env"
	case strings.HasPrefix(f.Where, "environment"):
		return "change or unset that variable"
	}
	return "hermes config edit"
}

func (e *exam) modes(context.Context) (findings []Finding) {
	files, err := private.Loose(e.Home)
	if errors.Is(err, private.ErrNoModes) {
		return one(Warning, err.Error(), "look with: icacls "+e.Home.Dir)
	} else if err != nil {
		return one(Blocker, err.Error(), "run hermes as the user who owns "+e.Home.Dir)
	}
	for _, file := range files {
		f := Finding{Status: Warning, Text: fmt.Sprintf("%s has mode %o, not %o", file.Path, file.Mode, file.Want), Fix: fmt.Sprintf("chmod %o %s", file.Want, file.Path)}
		if file.Link {
			f.Text = fmt.Sprintf("%s is a link to a file of mode %o, not %o", file.Path, file.Mode, file.Want)
		} else {
			f.repair = func() error { return os.Chmod(file.Path, file.Want) }
		}
		findings = append(findings, f)
	}
	return orWell(findings, "no other user can open the home, its keys or its databases")
}
