// Package curation marks the skills that go unused, archives those that stay so, and proposes merges. It deletes no skill.
package curation

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/jobs"
	"hermes/internal/store/skills"
	"hermes/internal/store/webhooks"
)

const day = 24 * time.Hour

// Curator looks after one profile's skills.
type Curator struct {
	Config *config.Config
	// Ask puts a question to the model of auxiliary.curator.
	Ask func(ctx context.Context, system, question string) (string, error)
}

// Library is the skills that it looks after.
func (c Curator) Library() skills.Library { return skills.NewLibrary(c.Config) }

// Ward is a skill under the curator.
type Ward struct {
	skills.Skill
	Record skills.Record
	// Active is when it was last made, read, changed or restored.
	Active time.Time
	// Kept is why it stays however long it goes unused.
	Kept string
}

// IdleDays is how long it has gone unused.
func (w Ward) IdleDays() int { return int(time.Since(w.Active) / day) }

// Wards returns the skills that the agent made, and with prune_builtins those that the Python Hermes installed,
// the longest unused first. What a user wrote or installed is theirs.
func (c Curator) Wards() (wards []Ward, _ error) {
	library := c.Library()
	records, recordsErr := library.Records()
	needed, neededErr := c.needed()
	if err := errors.Join(recordsErr, neededErr); err != nil {
		return nil, err
	}
	var builtins []string
	manifest, _ := skills.ReadText(os.DirFS(library.Dir), ".bundled_manifest") // most homes have none
	for line := range strings.Lines(manifest) {
		name, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		builtins = append(builtins, name)
	}
	own := slices.DeleteFunc(library.All(), func(s skills.Skill) bool { return s.Origin != skills.Own })
	seen := map[string]bool{}
	for _, skill := range own {
		key, record := skills.Key(skill.Name), records[skill.Name]
		curated := record.CreatedBy == skills.ByAgent || record.AgentCreated || c.Config.Curator.PruneBuiltins && slices.Contains(builtins, skill.Name)
		if hidden := seen[key]; hidden || !curated || !skills.Within(library.Dir, skill.Dir) {
			seen[key] = true
			continue
		}
		ward := Ward{Skill: skill, Record: record, Active: lastActive(skill, record), Kept: needed[key]}
		if seen[key] = true; record.Pinned {
			ward.Kept = "pinned"
		} else if slices.ContainsFunc(own, func(other skills.Skill) bool { return strings.HasPrefix(other.Dir, skill.Dir+"/") }) {
			ward.Kept = "it holds other skills"
		}
		wards = append(wards, ward)
	}
	slices.SortStableFunc(wards, func(a, b Ward) int { return a.Active.Compare(b.Active) })
	return wards, nil
}

// needed says, by key, which job or route names a skill. A yearly job uses its skill only that often.
func (c Curator) needed() (map[string]string, error) {
	needed := map[string]string{}
	list, jobsErr := jobs.Book{Home: c.Config.Home}.List()
	for _, job := range list {
		for _, name := range job.Skills {
			needed[skills.Key(name[strings.LastIndexByte(name, '/')+1:])] = "the job " + job.Title() + " uses it"
		}
	}
	routes, routesErr := webhooks.Book{Config: c.Config}.Routes()
	for _, route := range routes {
		for _, name := range route.Skills {
			needed[skills.Key(name[strings.LastIndexByte(name, '/')+1:])] = "the webhook " + route.Name + " uses it"
		}
	}
	return needed, errors.Join(jobsErr, routesErr)
}

// lastActive counts an edit by hand too. The time of a skill with no record starts when it gets one.
func lastActive(skill skills.Skill, r skills.Record) (last time.Time) {
	times := []time.Time{parseTime(cmp.Or(r.Created, r.LastUsed, skills.Now())), parseTime(r.LastUsed), parseTime(r.LastViewed), parseTime(r.LastPatched), parseTime(r.Restored)}
	if info, err := fs.Stat(skill.Files, skills.Main); err == nil {
		times = append(times, info.ModTime())
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// parseTime takes a time with no zone for UTC, and gives zero for none.
func parseTime(text string) time.Time {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, _ = time.Parse(time.RFC3339, text+"Z")
	}
	return at
}
