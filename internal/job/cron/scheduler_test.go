package cron

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/store/jobs"
	"hermes/internal/store/statedb"
)

var (
	simulatedJobs = flag.Int("cron-jobs", 15, "how many jobs to simulate")
	simulatedDays = flag.Int("cron-days", 45, "for how long, from the first of March")
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEverySlotRunsOnceOrIsRecorded(t *testing.T) {
	dir := t.TempDir()
	cfg, err := config.Load(config.Home{Root: dir, Dir: dir}, nil)
	must(t, err)
	cfg.Cron.MaxParallelJobs = *simulatedJobs
	book, random := jobs.Book{Home: cfg.Home}, rand.New(rand.NewPCG(1, 2))
	start := time.Date(2027, 3, 1, 0, 0, 30, 0, time.UTC)
	now, end := start, start.AddDate(0, 0, *simulatedDays)
	zones := []jobs.Text{"America/New_York", "Europe/London", "Asia/Shanghai", "Australia/Lord_Howe", "Asia/Kolkata"}
	schedules := []string{"30 2 * * *", "0 9 * * 1-5", "30 1 * * 0", "every 2d", "0 0 1 * *", "0 9,21 * * 6", "20d"}
	must(t, book.Update(func(list *[]*jobs.Job) error {
		for i := range *simulatedJobs {
			job := &jobs.Job{ID: fmt.Sprint("j", i), Enabled: true, Zone: zones[i%len(zones)]}
			job.Schedule, err = jobs.ParseSchedule(schedules[i%len(schedules)], now)
			must(t, errors.Join(err, job.Plan(now)))
			*list = append(*list, job)
		}
		return nil
	}))
	planned, err := book.List()
	must(t, err)

	var mu sync.Mutex
	var dying bool
	executed := map[string]int{}
	// Each scheduler has a connection of its own, as a process would.
	newScheduler := func() *scheduler {
		db, err := statedb.Open(cfg.Home.Path("state.db"))
		must(t, err)
		t.Cleanup(func() { db.Close() })
		s := &scheduler{book: book, config: func() *config.Config { return cfg }, now: func() time.Time { return now }, ended: func() {}}
		s.runs, err = jobs.OpenRuns(db)
		must(t, err)
		s.end = func(_ *jobs.Job, run jobs.Run) error {
			return db.Write(func(tx *statedb.Tx) error {
				jobs.End(tx, run)
				return nil
			})
		}
		s.execute = func(_ context.Context, job *jobs.Job, run jobs.Run) {
			mu.Lock()
			defer mu.Unlock()
			executed[fmt.Sprint(job.ID, run.Slot.Unix())]++
			if run.Status = jobs.OK; !dying && s.end(job, run) != nil {
				t.Error("a run could not be recorded")
			}
		}
		return s
	}
	first, rival := newScheduler(), newScheduler()
	for last := false; !last; {
		last = !now.Before(end)
		fate := random.IntN(40)
		dying = fate <= 1 && !last
		before, err := os.ReadFile(book.Path())
		must(t, err)
		var both sync.WaitGroup
		if fate > 34 {
			both.Go(func() { _, _ = rival.tick(t.Context(), "") })
		}
		next, err := first.tick(t.Context(), "")
		must(t, err)
		both.Wait()
		first.all.Wait()
		rival.all.Wait()
		switch {
		case last:
		case fate == 0: // killed between its claims and the saving of the file
			must(t, os.WriteFile(book.Path(), before, 0o600))
			fallthrough
		case fate <= 2: // killed in mid-run, or stopped
			next = now.Add(time.Duration(random.ExpFloat64() * float64(10*time.Hour)))
		}
		if now = next; now.After(end) {
			now = end
		}
	}
	for range 3 { // to settle what the last kill left
		_, err = first.tick(t.Context(), "")
		must(t, err)
		first.all.Wait()
	}

	totals := map[string]int{}
	for _, job := range planned {
		runs, err := first.runs.Latest(job.ID, 1<<20)
		must(t, err)
		clock, _ := job.Clock()
		slot := job.NextRun.Time
		for i := len(runs) - 1; i >= 0; i-- {
			run := runs[i]
			ran := executed[fmt.Sprint(job.ID, run.Slot.Unix())]
			if !run.Slot.Equal(slot) || run.Status == jobs.Running || ran != map[bool]int{true: 0, false: 1}[run.Status == jobs.Missed] {
				t.Fatalf("job %s: at slot %s there is %+v, which ran %d times", job.ID, slot, run, ran)
			}
			for range run.Slots {
				slot = clock.Next(slot)
			}
			totals[run.Status] += run.Slots
		}
		if !slot.IsZero() && !slot.After(end) {
			t.Errorf("job %s has no record of %s", job.ID, slot)
		}
	}
	if t.Log(totals); len(totals) != 3 {
		t.Error("the simulation met too little")
	}
}

func TestAlertsDoNotFlood(t *testing.T) {
	now := time.Now()
	simulate := func(statuses func(minute int) (job, status string)) (alerts, recoveries int) {
		var raised []jobs.Run
		lastGood := map[string]int64{}
		for minute := range 60 {
			run := jobs.Run{ID: int64(minute + 1), Ended: now.Add(time.Duration(minute) * time.Minute)}
			run.Job, run.Status = statuses(minute)
			alert, recovery, _ := news(run, raised, lastGood[run.Job])
			if alert {
				raised = append(raised, run)
			} else if recovery {
				recoveries++
			}
			if run.Status == jobs.OK {
				lastGood[run.Job] = run.ID
			}
		}
		return len(raised), recoveries
	}
	for want, statuses := range map[string]func(int) (string, string){
		"1 0":  func(int) (string, string) { return "a", jobs.Failed },
		"3 3":  func(minute int) (string, string) { return "a", []string{jobs.Failed, jobs.OK}[minute%2] },
		"10 0": func(minute int) (string, string) { return fmt.Sprint(minute), jobs.Missed },
		"0 0":  func(int) (string, string) { return "a", jobs.Stopped },
	} {
		if got := fmt.Sprint(simulate(statuses)); got != want {
			t.Errorf("got %s alerts and recoveries, want %s", got, want)
		}
	}
}
