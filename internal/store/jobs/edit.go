package jobs

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/people"
	"hermes/internal/turn"
)

const (
	maxJobs       = 10_000
	maxMemberJobs = 20
	maxPrompt     = 100 << 10
)

// Editor changes jobs for one person, with their rights.
type Editor struct {
	Config *config.Config
	// Author is nil for the owner at the terminal, whose scripts run on this machine.
	Author *people.Author
	// Check refuses targets, skills, toolsets and providers that do not exist.
	Check func(*Job) error
}

// Change is what to set. What is nil stays, and what is blank is cleared.
type Change struct {
	Name, Prompt, Schedule, Zone, Deliver, Script, Workdir, Model, Provider *string
	Skills, ContextFrom, Toolsets                                           *[]string
	Repeat                                                                  *int // 0 for ever
	NoAgent                                                                 *bool
}

func (e Editor) book() Book { return Book{e.Config.Home} }

func (e Editor) isMember() bool { return e.Author != nil && e.Author.Role != turn.Admin.String() }

func (e Editor) isAuthor(a people.Author) bool {
	return a.ID == e.Author.ID && a.Surface == e.Author.Surface
}

func (e Editor) own(list []*Job) []*Job {
	return slices.DeleteFunc(slices.Clone(list), func(j *Job) bool { return e.isMember() && (len(j.Authors) == 0 || !e.isAuthor(j.Authors[0])) })
}

// List returns the jobs that the person may see: for a member, those that they made.
func (e Editor) List() ([]*Job, error) {
	list, err := e.book().List()
	return e.own(list), err
}

// Find picks a job by its id, or by a name that only it has, in any case.
func Find(list []*Job, name string) (*Job, error) {
	name = strings.TrimSpace(name)
	if i := slices.IndexFunc(list, func(j *Job) bool { return strings.EqualFold(j.ID, name) }); i >= 0 {
		return list[i], nil
	}
	named := slices.DeleteFunc(slices.Clone(list), func(j *Job) bool { return !strings.EqualFold(j.Name, name) })
	switch len(named) {
	case 0:
		return nil, fmt.Errorf("there is no job %q; list the jobs to see their ids", name)
	case 1:
		return named[0], nil
	}
	return nil, fmt.Errorf("%d jobs are called %q; give an id, such as %s", len(named), name, named[0].ID)
}

// ZoneName names the profile's zone, or the machine's. It is blank if that has no name.
func ZoneName(cfg *config.Config) string {
	link, _ := os.Readlink("/etc/localtime") // a copy has no name
	_, linked, _ := strings.Cut(link, "zoneinfo/")
	name := cmp.Or(cfg.Timezone, strings.TrimPrefix(cfg.Inherited["TZ"], ":"), linked)
	if _, err := time.LoadLocation(name); err != nil {
		return ""
	}
	return name
}

// Create adds a job. One that is made in a chat reports there.
func (e Editor) Create(change Change) (*Job, error) {
	var id [6]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	job := &Job{
		ID: hex.EncodeToString(id[:]), Enabled: true, State: Scheduled, Deliver: "local", Skills: List{},
		Zone: Text(ZoneName(e.Config)), CreatedAt: Stamp{time.Now().In(e.Config.Location())},
	}
	if a := e.Author; a != nil && a.Origin.Chat != "" {
		job.Origin, job.Deliver = &Origin{a.Surface, Text(a.Origin.Chat), Text(a.Origin.Thread)}, "origin"
	}
	if change.Schedule == nil {
		return nil, errors.New("a job needs a schedule")
	}
	return job, e.book().Update(func(list *[]*Job) error {
		if len(*list) >= maxJobs || e.isMember() && len(slices.DeleteFunc(e.own(*list), func(j *Job) bool { return j.State == Completed })) >= maxMemberJobs {
			return fmt.Errorf("a profile holds %d jobs, and a member %d; remove one first", maxJobs, maxMemberJobs)
		}
		*list = append(*list, job)
		return e.apply(job, change, *list)
	})
}

// Edit changes a job, which from then on has no more rights than this editor.
func (e Editor) Edit(name string, change Change) (*Job, error) {
	if reflect.ValueOf(change).IsZero() {
		return nil, errors.New("say what to change")
	}
	return e.update(name, func(job *Job, list *[]*Job) error { return e.apply(job, change, *list) })
}

// Act takes a job through "pause", "resume", "run" or "remove".
func (e Editor) Act(action, name string) (*Job, error) {
	return e.update(name, func(job *Job, list *[]*Job) error {
		now := Stamp{time.Now().In(e.Config.Location())}
		switch {
		case action == "remove":
			*list = slices.DeleteFunc(*list, func(j *Job) bool { return j == job })
		case job.Broken != nil:
		case action == "run":
			job.Requested = now
		case job.State == Completed:
			return fmt.Errorf("%s has completed; give it a new schedule, or run it once more", job.Title())
		case action == "pause":
			job.Enabled, job.State, job.PausedAt = false, Paused, now
		case !job.Active():
			job.Enabled, job.State, job.PausedAt = true, Scheduled, Stamp{}
			return job.Plan(now.Time)
		}
		return nil
	})
}

func (e Editor) update(name string, change func(*Job, *[]*Job) error) (job *Job, err error) {
	err = e.book().Update(func(list *[]*Job) (err error) {
		if job, err = Find(e.own(*list), name); err == nil {
			err = change(job, list)
		}
		if err == nil && job.Broken != nil && slices.Contains(*list, job) {
			err = fmt.Errorf("that entry of %s has to be mended by hand, or removed: %w", e.book().Path(), job.Broken)
		}
		return err
	})
	return job, err
}

func set[T ~string](field *T, value *string) {
	if value != nil {
		*field = T(strings.TrimSpace(*value))
	}
}

func (e Editor) apply(job *Job, c Change, list []*Job) (err error) {
	if e.isMember() && (c.Model != nil || c.Provider != nil || c.Workdir != nil || c.Deliver != nil && *c.Deliver != "local" && (*c.Deliver != "origin" || job.Origin == nil)) {
		return errors.New("only an admin may give a job a model, a folder, or another target than this chat")
	}
	oldName := job.Name
	set(&job.Name, c.Name)
	isTwin := func(j *Job) bool {
		return j != job && j.State != Completed && j.Name != "" && strings.EqualFold(j.Name, job.Name)
	}
	if i := slices.IndexFunc(e.own(list), isTwin); i >= 0 && job.Name != oldName {
		return fmt.Errorf("there is a job called %q already (%s); edit that one, or choose another name", job.Name, e.own(list)[i].ID)
	}
	set(&job.Prompt, c.Prompt)
	set(&job.Zone, c.Zone)
	set(&job.Deliver, c.Deliver)
	set(&job.Workdir, c.Workdir)
	set(&job.Model, c.Model)
	set(&job.Provider, c.Provider)
	if set(&job.Script, c.Script); c.Script != nil {
		job.ScriptOnHost = e.Author != nil
	}
	if c.Skills != nil {
		job.Skills, job.Skill = append(List{}, *c.Skills...), Text(append(*c.Skills, "")[0])
	}
	if c.Toolsets != nil {
		job.Toolsets = *c.Toolsets
	}
	if c.NoAgent != nil {
		job.NoAgent = *c.NoAgent
	}
	if c.ContextFrom != nil {
		job.ContextFrom = nil
		for _, name := range *c.ContextFrom {
			source, err := Find(e.own(list), name)
			if err != nil && name != job.ID {
				return err
			} else if err == nil {
				name = source.ID
			}
			job.ContextFrom = append(job.ContextFrom, name)
		}
	}
	// Also one who is an author already: what they wrote with fewer rights may still be in it.
	if e.Author != nil && !slices.ContainsFunc(job.Authors, func(a people.Author) bool { return reflect.DeepEqual(a, *e.Author) }) {
		job.Authors = append(job.Authors, *e.Author)
	}
	job.Name = cmp.Or(job.Name, fmt.Sprintf("%.50s", strings.Join(strings.Fields(cmp.Or(job.Prompt, string(job.Script), string(job.Skill))), " ")))
	if err := e.reschedule(job, c); err != nil {
		return err
	}
	return e.check(job, c)
}

func (e Editor) reschedule(job *Job, c Change) (err error) {
	zone := e.Config.Location()
	if job.Zone != "" {
		if zone, err = time.LoadLocation(string(job.Zone)); err != nil {
			return fmt.Errorf("the timezone %q is not an IANA zone such as Asia/Shanghai", job.Zone)
		}
	}
	now := time.Now().In(zone)
	if c.Schedule != nil {
		wasOnce := job.Schedule.Kind == Once
		if job.Schedule, err = ParseSchedule(*c.Schedule, now); err != nil {
			return err
		}
		if job.Display = job.Schedule.Display; wasOnce || job.State == Completed {
			job.Repeat.Times, job.Repeat.Completed = nil, 0
		}
		if job.Schedule.Kind == Once {
			job.Repeat.Times, job.Repeat.Completed = new(1), 0
		}
	}
	switch {
	case c.Repeat == nil:
	case *c.Repeat < 0 || *c.Repeat > 1 && job.Schedule.Kind == Once:
		return errors.New(`repeat takes a number from 0, and over 1 only with a schedule that repeats, such as "every 30m"`)
	case job.Schedule.Kind != Once:
		job.Repeat.Times, job.Repeat.Completed = map[bool]*int{true: c.Repeat}[*c.Repeat > 0], 0
	}
	if c.Schedule == nil && c.Repeat == nil && c.Zone == nil {
		return nil
	}
	if job.State == Completed {
		job.State, job.Enabled = Scheduled, true
	}
	return job.Plan(now)
}

func (e Editor) check(job *Job, c Change) error {
	switch {
	case job.NoAgent && job.Script == "":
		return errors.New("a job without the agent needs a script")
	case job.Prompt == "" && len(job.Skills) == 0 && !job.NoAgent:
		return errors.New("a job needs a prompt or a skill, or else a script and no agent")
	case len(job.Prompt) > maxPrompt:
		return fmt.Errorf("a prompt holds at most %d KB; put the rest in a skill or a file", maxPrompt>>10)
	case c.Script != nil && job.Script != "" && !job.ScriptOnHost:
		if _, err := e.book().ScriptPath(job); err != nil {
			return err
		}
	}
	return e.Check(job)
}

// ScriptPath finds a script that is to run on this machine. Only the profile's scripts folder may hold one.
func (b Book) ScriptPath(job *Job) (string, error) {
	dir, name := b.Home.Path("scripts"), string(job.Script)
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	realDir, _ := filepath.EvalSymlinks(dir) // then the script is not found either
	path, err := filepath.EvalSymlinks(name)
	if err != nil || !strings.HasPrefix(path, realDir+"/") || realDir == "" {
		return "", fmt.Errorf("the script %s is not a file in %s; put it there", job.Script, dir)
	}
	return path, nil
}
