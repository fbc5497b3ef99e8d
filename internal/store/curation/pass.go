package curation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/store/pause"
	"hermes/internal/store/skills"
)

// reportsKept is two years of weekly passes.
const reportsKept = 104

// Options are the choices of one pass.
type Options struct {
	DryRun      bool `json:"dry_run"`
	Consolidate bool `json:"consolidate"`
	// PruneDays, if set, has it only archive what has gone unused for so long, stale or not.
	PruneDays int `json:"prune_days,omitempty"`
}

// Change is a skill's new state.
type Change struct {
	Skill    string `json:"skill"`
	State    string `json:"state"`
	IdleDays int    `json:"idle_days"`
}

// Report is what a pass did: its run.json.
type Report struct {
	Options
	Started time.Time `json:"started_at"`
	Checked int       `json:"checked"`
	Changes []Change  `json:"changes"`
	Merges  []Merge   `json:"merges"`
	Backup  string    `json:"backup,omitempty"`
	Error   string    `json:"error,omitempty"`
	Path    string    `json:"-"`
}

// In names the skills that went into a state.
func (r Report) In(state string) (names []string) {
	for _, change := range r.Changes {
		if change.State == state {
			names = append(names, change.Skill)
		}
	}
	return names
}

// Summary is one line.
func (r Report) Summary() string {
	return fmt.Sprintf("%d checked, %d marked stale, %d archived, %d in use again, %d merges proposed",
		r.Checked, len(r.In(skills.Stale)), len(r.In(skills.Archived)), len(r.In(skills.Active)), len(r.Merges))
}

// String is Markdown.
func (r Report) String() string {
	lines := []string{map[bool]string{true: "Dry run, so nothing changed: "}[r.DryRun] + r.Summary() + "."}
	for _, change := range r.Changes {
		lines = append(lines, fmt.Sprintf("- %s: %s, unused for %d days", change.Skill, change.State, change.IdleDays))
	}
	for _, merge := range r.Merges {
		lines = append(lines, fmt.Sprintf("- %s could take in %s: %s", merge.Skills[0], strings.Join(merge.Skills[1:], ", "), merge.Reason))
	}
	if r.Backup != "" {
		lines = append(lines, "\n`hermes curator restore NAME` brings one back, and `hermes curator rollback --id "+r.Backup+"` all.")
	}
	return strings.Join(lines, "\n")
}

// ErrBusy says that another pass is running.
var ErrBusy = errors.New("the curator is at work already; try again when it has ended")

// Run makes a pass. One that fails after it has begun still has its report.
func (c Curator) Run(ctx context.Context, options Options) (Report, error) {
	report := Report{Options: options, Started: time.Now(), Changes: []Change{}, Merges: []Merge{}}
	ctx, cancel := pause.Guard(ctx, c.Config.Home)
	defer cancel()
	lock, err := c.lockFile(".curator.lock")
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return report, err
	} else if held, err := lock.TryLock(); !held {
		return report, cmp.Or(err, ErrBusy)
	}
	defer lock.Close()
	if err = c.tend(ctx, &report); err == nil && options.PruneDays == 0 {
		var merges []Merge
		merges, err = c.merges(ctx, options.Consolidate)
		report.Merges = append(report.Merges, merges...)
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		report.Error = err.Error()
	}
	if err = errors.Join(err, c.save(&report)); options.DryRun || options.PruneDays > 0 {
		return report, err
	}
	return report, errors.Join(err, c.Update(func(state *State) {
		state.LastRun, state.Runs, state.Report = skills.Now(), state.Runs+1, report.Path
		if state.Summary = report.Summary(); report.Error != "" {
			state.Summary += "; it failed: " + report.Error
		}
	}))
}

// verdict is the state that a skill belongs in. Only one that an earlier pass marked is archived, so that
// a machine which was switched off for months does not lose them all at once.
func (c Curator) verdict(ward Ward, pruneDays int) string {
	settings, idle, was := c.Config.Curator, ward.IdleDays(), ward.State()
	switch {
	case pruneDays > 0 && (ward.Kept != "" || idle < pruneDays):
		return was
	case pruneDays > 0 || ward.Kept == "" && was == skills.Stale && idle >= max(settings.ArchiveAfterDays, settings.StaleAfterDays):
		return skills.Archived
	case ward.Kept == "" && idle >= settings.StaleAfterDays:
		return skills.Stale
	}
	return skills.Active
}

// State is Active or Stale, since it is not in the archive.
func (w Ward) State() string {
	if w.Record.State == skills.Stale {
		return skills.Stale
	}
	return skills.Active
}

func (c Curator) tend(ctx context.Context, report *Report) error {
	wards, err := c.Wards()
	if err != nil {
		return err
	}
	report.Checked = len(wards)
	library, backups := c.Library(), c.Config.Curator.Backup
	for _, ward := range wards {
		state := c.verdict(ward, report.PruneDays)
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case report.DryRun:
		case state == skills.Archived:
			if backups.Enabled && report.Backup == "" {
				backup, err := library.BackUp("before archiving", backups.Keep)
				if err != nil {
					return err
				}
				report.Backup = backup.ID
			}
			_, err = library.Remove(ward.Name)
		case state != ward.State() || ward.Record.Created == "" && ward.Record.LastUsed == "":
			err = library.Note(ward.Name, func(r *skills.Record) {
				r.State, r.Created = state, cmp.Or(ward.Record.Created, ward.Record.LastUsed, skills.Now())
			})
		}
		if err != nil {
			return err
		} else if state != ward.State() {
			report.Changes = append(report.Changes, Change{ward.Name, state, ward.IdleDays()})
		}
	}
	return nil
}

func (c Curator) save(report *Report) error {
	logs := c.Config.Home.Path("logs", "curator")
	if err := os.MkdirAll(logs, 0o700); err != nil {
		return err
	}
	name := filepath.Join(logs, report.Started.In(c.Config.Location()).Format("20060102-150405"))
	dir, err := name, os.Mkdir(name, 0o700)
	for n := 2; errors.Is(err, os.ErrExist); n++ {
		dir = fmt.Sprint(name, "-", n)
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return err
	}
	data, _ := json.MarshalIndent(report, "", "  ") // it is only plain values
	text := fmt.Sprintf("# Curator, %s\n\n%s\n", report.Started.In(c.Config.Location()).Format(time.DateTime), report)
	if report.Path = filepath.Join(dir, "REPORT.md"); report.Error != "" {
		text += "\nIt failed: " + report.Error + "\n"
	}
	err = errors.Join(os.WriteFile(filepath.Join(dir, "run.json"), data, 0o600), os.WriteFile(report.Path, []byte(text), 0o600))
	all, _ := os.ReadDir(logs) // the next pass clears them
	for _, old := range all[:max(0, len(all)-reportsKept)] {
		err = errors.Join(err, os.RemoveAll(filepath.Join(logs, old.Name())))
	}
	return err
}
