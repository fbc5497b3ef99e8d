// Package jobs keeps scheduled jobs in cron/jobs.json, as the Python Hermes does, and their runs in state.db.
package jobs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"
	"time"

	"hermes/internal/store/outbox"
	"hermes/internal/store/people"
	"hermes/internal/text/plainjson"
)

// The values of Job.State.
const (
	Scheduled = "scheduled"
	Paused    = "paused"
	Completed = "completed"
)

// Job is one entry of jobs.json. The members that it does not name are kept as they are.
type Job struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	Prompt   string   `json:"prompt"`
	Skills   List     `json:"skills"`
	Skill    Text     `json:"skill"` // the first of Skills, for older readers
	Model    Text     `json:"model"`
	Provider Text     `json:"provider"`
	BaseURL  Text     `json:"base_url"`
	Script   Text     `json:"script"`
	Schedule Schedule `json:"schedule"`
	Display  string   `json:"schedule_display"`
	Repeat   struct {
		Times     *int `json:"times"`
		Completed int  `json:"completed"`
	} `json:"repeat"`
	Enabled       bool    `json:"enabled"`
	State         string  `json:"state"`
	PausedAt      Stamp   `json:"paused_at"`
	CreatedAt     Stamp   `json:"created_at"`
	NextRun       Stamp   `json:"next_run_at"`
	LastRun       Stamp   `json:"last_run_at"`
	LastStatus    Text    `json:"last_status"`
	LastError     Text    `json:"last_error"`
	DeliveryError Text    `json:"last_delivery_error"`
	Deliver       Targets `json:"deliver"`
	Origin        *Origin `json:"origin"`
	NoAgent       bool    `json:"no_agent"`
	ContextFrom   List    `json:"context_from"`
	Toolsets      List    `json:"enabled_toolsets"`
	Workdir       Text    `json:"workdir"`

	// The rest are ours.
	Zone    Text            `json:"timezone"`
	Authors []people.Author `json:"authors"` // none for a job from the terminal
	// ScriptOnHost says that the agent chose the script, which then runs as one of its own commands would.
	ScriptOnHost bool  `json:"script_on_host"`
	PlannedFor   Text  `json:"next_run_for"` // the schedule that NextRun came from, which shows an edit by hand
	Requested    Stamp `json:"run_requested_at"`
	RunID        int64 `json:"run_id"` // a run whose end the members above do not show yet

	// Broken says why the entry cannot be used. It is then never changed.
	Broken error `json:"-"`

	raw, asRead json.RawMessage
}

// Origin is the chat that a job was made in.
type Origin struct {
	Platform string `json:"platform"`
	Chat     Text   `json:"chat_id"`
	Thread   Text   `json:"thread_id"`
}

// OriginChat has no Chat for a job that was not made in one.
func (j *Job) OriginChat() outbox.Address {
	if j.Origin == nil {
		return outbox.Address{}
	}
	return outbox.Address{Platform: j.Origin.Platform, Chat: string(j.Origin.Chat), Thread: string(j.Origin.Thread)}
}

// Text is a string that is null when blank, and may be written as a number.
type Text string

func (t Text) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return plainjson.Encode(string(t)), nil
}

func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] == '-' || '0' <= data[0] && data[0] <= '9' {
		*t = Text(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// List is strings, of which one may stand alone.
type List []string

func (l *List) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	if *l = nil; one != "" {
		*l = List{one}
	}
	return nil
}

// Targets has commas between them, and may be written as a list.
type Targets string

func (t *Targets) UnmarshalJSON(data []byte) error {
	var list List
	err := list.UnmarshalJSON(data)
	*t = Targets(strings.Join(list, ","))
	return err
}

// Stamp is a time, or null. One that is written without an offset is the machine's own.
type Stamp struct{ time.Time }

func (s Stamp) MarshalJSON() ([]byte, error) {
	if s.IsZero() {
		return []byte("null"), nil
	}
	return plainjson.Encode(s.Format("2006-01-02T15:04:05.999999-07:00")), nil
}

func (s *Stamp) UnmarshalJSON(data []byte) (err error) {
	var text string
	if err = json.Unmarshal(data, &text); err == nil && text != "" {
		s.Time, err = parseTime(text, time.Local)
	}
	return err
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	text = strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time like 2027-03-01T09:00", text)
}

// An id names a folder and a lock.
var safeID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,79}$`) })

func decode(raw json.RawMessage) *Job {
	job := &Job{Enabled: true, raw: raw}
	if err := json.Unmarshal(raw, job); err != nil {
		job.Broken = err
	} else if !safeID().MatchString(job.ID) {
		job.Broken = errors.New("its id must be letters, digits, dots and dashes")
	}
	job.Schedule.Kind = strings.ToLower(strings.TrimSpace(job.Schedule.Kind))
	if len(job.Skills) == 0 && job.Skill != "" {
		job.Skills = List{string(job.Skill)}
	}
	job.asRead = plainjson.Encode(job)
	return job
}

// encoded returns the job's entry, and whether that differs from the file's. Only what was changed is rewritten.
func (j *Job) encoded() (_ json.RawMessage, changed bool) {
	now := plainjson.Encode(j)
	if j.raw == nil {
		return now, true
	} else if j.Broken != nil || bytes.Equal(now, j.asRead) {
		return j.raw, false
	}
	var members, before, after map[string]json.RawMessage
	_ = errors.Join(json.Unmarshal(j.raw, &members), json.Unmarshal(j.asRead, &before), json.Unmarshal(now, &after)) // each has been parsed or encoded
	maps.DeleteFunc(after, func(key string, value json.RawMessage) bool { return bytes.Equal(value, before[key]) })
	maps.Copy(members, after)
	return plainjson.Encode(members), true
}

// Title is the job's name, or else its id.
func (j *Job) Title() string { return cmp.Or(j.Name, j.ID) }

// Active reports whether the job's slots are to be run.
func (j *Job) Active() bool {
	return j.Broken == nil && j.Enabled && j.State != Paused && j.State != Completed
}

// Plan sets the job's next slot to the first after a time, or completes it if there is none.
func (j *Job) Plan(after time.Time) error {
	clock, err := j.Clock()
	if err != nil {
		return err
	}
	j.PlannedFor = j.planKey()
	if j.NextRun.Time = clock.Next(after); j.Schedule.Kind == Once && j.Repeat.Completed == 0 {
		j.NextRun = j.Schedule.RunAt
	}
	if times := j.Repeat.Times; j.NextRun.IsZero() || times != nil && *times > 0 && j.Repeat.Completed >= *times {
		j.NextRun, j.State, j.Enabled = Stamp{}, Completed, false
	}
	return nil
}

// Unplanned reports whether the job has no next slot, or one from a schedule that it no longer has.
func (j *Job) Unplanned() bool {
	return j.NextRun.IsZero() || j.PlannedFor != "" && j.PlannedFor != j.planKey()
}

func (j *Job) planKey() Text {
	s := j.Schedule
	return Text(map[string]string{Once: s.RunAt.UTC().Format(time.RFC3339), Interval: fmt.Sprint(s.Minutes, "m"), Cron: s.Expr + " " + string(j.Zone)}[s.Kind])
}
