package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"hermes/internal/job/cron"
	"hermes/internal/profile"
	"hermes/internal/store/jobs"
	"hermes/internal/store/pause"
)

func (v *visit) jobDesk() (profile.JobDesk, error) {
	stores, err := v.open()
	return profile.JobDesk{Config: v.cfg, Stores: stores}, err
}

func (v *visit) findJob() (profile.JobDesk, *jobs.Job, error) {
	desk, err := v.jobDesk()
	list, listErr := desk.JobEditor(nil).List()
	if err = cmp.Or(err, listErr); err != nil {
		return desk, nil, err
	}
	job, err := jobs.Find(list, v.r.PathValue("id"))
	if err != nil {
		return desk, nil, missing{err}
	}
	return desk, job, nil
}

func (v *visit) jobs() (templ.Component, error) {
	desk, err := v.jobDesk()
	list, listErr := desk.JobEditor(nil).List()
	if err = cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	names := map[string]string{}
	for _, job := range list {
		names[job.ID] = v.mask(job.Title())
	}
	skip := int(min(v.number("skip"), int64(len(list))))
	more := ""
	if list = list[skip:]; len(list) > perPage {
		list, more = list[:perPage], v.link("/cron", "skip", strconv.Itoa(skip+perPage))
	}
	overviews, err := desk.Overviews(list...)
	runs, runsErr := desk.History("", 15)
	return v.jobsPage(overviews, more, runs, names), errors.Join(err, runsErr)
}

func (v *visit) job() (templ.Component, error) {
	desk, job, err := v.findJob()
	if err != nil {
		return nil, err
	}
	overviews, err := desk.Overviews(job)
	runs, runsErr := desk.History(job.ID, perPage)
	if err = errors.Join(err, runsErr); err != nil {
		return nil, err
	}
	var shown jobs.Run
	var output []byte
	if at := slices.IndexFunc(runs, func(r jobs.Run) bool { return r.Output != "" && cmp.Or(v.number("run"), r.ID) == r.ID }); at >= 0 {
		shown = runs[at]
		output, _ = os.ReadFile(shown.Output) // it may have been cleared away
	}
	v.title = v.mask(job.Title())
	return v.jobPage(job, overviews[0], runs, shown, clip(v.mask(string(output)), maxText)), nil
}

// jobFields is a job as its form has it.
func (v *visit) jobFields(job *jobs.Job) map[string]string {
	return map[string]string{
		"name": v.mask(job.Name), "schedule": cmp.Or(job.Schedule.Expr, job.Schedule.Display, job.Display), "prompt": v.mask(job.Prompt),
		"deliver": string(job.Deliver), "timezone": string(job.Zone), "skills": strings.Join(job.Skills, ", "), "model": string(job.Model),
		"workdir": string(job.Workdir), "script": string(job.Script), "no_agent": map[bool]string{true: "on"}[job.NoAgent],
	}
}

// saveJob passes on only what was changed: a schedule that is set again starts again, and a script that is set here runs on this machine.
func (v *visit) saveJob() (outcome, error) {
	desk, err := v.jobDesk()
	job := &jobs.Job{}
	if v.r.PathValue("id") != "" {
		desk, job, err = v.findJob()
	}
	if err != nil {
		return outcome{}, err
	}
	before := v.jobFields(job)
	changed := func(name string) *string {
		if value := strings.TrimSpace(v.field(name)); value != strings.TrimSpace(before[name]) {
			return new(v.mask(value))
		}
		return nil
	}
	change := jobs.Change{
		Name: changed("name"), Schedule: changed("schedule"), Prompt: changed("prompt"), Deliver: changed("deliver"),
		Zone: changed("timezone"), Model: changed("model"), Workdir: changed("workdir"), Script: changed("script"),
	}
	if names := changed("skills"); names != nil {
		change.Skills = new(commaList(*names))
	}
	if on := changed("no_agent"); on != nil {
		change.NoAgent = new(*on != "")
	}
	if job.ID == "" {
		_, err = desk.JobEditor(nil).Create(change)
	} else if change != (jobs.Change{}) {
		_, err = desk.JobEditor(nil).Edit(job.ID, change)
	}
	return outcome{notice: v.say("Saved.", "已保存。")}, err
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(",， 、", r) })
}

func (v *visit) actOnJob() (outcome, error) {
	action := v.r.PathValue("action")
	desk, job, err := v.findJob()
	switch {
	case err != nil:
		return outcome{}, err
	case action == "run":
		return outcome{notice: v.say("The job has been started.", "任务已启动。")}, v.runJob(desk, job.ID)
	case !slices.Contains([]string{"pause", "resume", "remove"}, action):
		return outcome{}, fmt.Errorf("%q is not something to do to a job", action)
	}
	_, err = desk.JobEditor(nil).Act(action, job.ID)
	return outcome{to: map[string]string{"remove": v.link("/cron")}[action]}, err
}

// runJob leaves the run to a gateway, if there is one.
func (v *visit) runJob(desk profile.JobDesk, id string) error {
	if err := pause.Check(v.home); err != nil {
		return err
	} else if (jobs.Book{Home: v.home}).Served() {
		_, err = desk.JobEditor(nil).Act("run", id)
		return err
	}
	s := v.server
	live, end, err := s.begin(v.home)
	if err != nil {
		return err
	}
	if _, err = desk.JobEditor(nil).Act("run", id); err != nil {
		end()
		return err
	}
	go func() {
		defer end()
		p := live.Profile()
		defer p.Close()
		p.Note("running a job from the dashboard", p.Contain(func() error {
			_, err := cron.RunDue(s.life, live, id)
			return errors.Join(err, s.Deliver(s.life, p.Config, p.Stores))
		}))
	}()
	return nil
}
