package jobs

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"hermes/internal/store/outbox"
)

// Overview is a job as a list shows it.
type Overview struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Schedule string    `json:"schedule"`
	Zone     string    `json:"timezone,omitempty"`
	State    string    `json:"state"`
	Next     time.Time `json:"next_run_at,omitzero"`
	Deliver  string    `json:"deliver"`
	Prompt   string    `json:"prompt,omitempty"`
	Script   string    `json:"script,omitempty"`
	Last     time.Time `json:"last_run_at,omitzero"`
	Status   string    `json:"last_status,omitempty"`
	Error    string    `json:"last_error,omitempty"`
	Delivery string    `json:"last_delivery_error,omitempty"`
}

// Delivery says what stands between a run's report and its chats, or returns "".
func Delivery(run Run, box *outbox.Outbox) (string, error) {
	unsent, failures, err := box.Fate(run.FirstLetter, run.LastLetter)
	if run.Undelivered != "" {
		failures = append(failures, run.Undelivered)
	}
	if unsent > 0 {
		failures = append(failures, "not sent yet")
	}
	return strings.Join(failures, "; "), err
}

// Overview joins a job with its last run.
func (r Runs) Overview(job *Job, box *outbox.Outbox) (Overview, error) {
	clock, unusable := job.Clock()
	o := Overview{
		ID: job.ID, Name: job.Name, Schedule: cmp.Or(job.Schedule.Expr, job.Schedule.Display, job.Display), Zone: string(job.Zone), State: cmp.Or(job.State, Scheduled),
		Deliver: cmp.Or(string(job.Deliver), "local"), Prompt: job.Prompt, Script: string(job.Script),
		Last: job.LastRun.Time, Status: string(job.LastStatus), Error: string(job.LastError), Delivery: string(job.DeliveryError),
	}
	if unusable = cmp.Or(job.Broken, unusable); unusable != nil {
		o.State, o.Status, o.Error = "broken", Failed, unusable.Error()
		return o, nil
	}
	if job.Active() && !job.NextRun.IsZero() {
		o.Next = job.NextRun.In(clock.zone)
	} else if !job.Active() && o.State != Completed {
		o.State = Paused
	}
	runs, err := r.Latest(job.ID, 1)
	if len(runs) > 0 {
		o.Last, o.Status, o.Error = runs[0].Started.In(clock.zone), runs[0].Status, runs[0].Error
		o.Delivery, err = Delivery(runs[0], box)
	}
	return o, err
}

// String is a few lines for people.
func (o Overview) String() string {
	const layout = "2006-01-02 15:04 MST"
	text := fmt.Sprintf("%s  %s  [%s]\n  %s, to %s", o.ID, o.Name, o.State, o.Schedule, o.Deliver)
	if !o.Next.IsZero() {
		text += "; next " + o.Next.Format(layout)
	}
	if !o.Last.IsZero() {
		text += "\n  last " + o.Last.Format(layout) + ": " + o.Status
	}
	if o.Error != "" {
		text += fmt.Sprintf("\n  cause: %.500s", strings.Join(strings.Fields(o.Error), " "))
	}
	if o.Delivery != "" {
		text += "\n  delivery: " + o.Delivery
	}
	return text
}
