package cron

import (
	"slices"
	"time"

	"hermes/internal/guard/quote"
	"hermes/internal/store/inbox"
	"hermes/internal/store/jobs"
	"hermes/internal/store/outbox"
	"hermes/internal/store/statedb"
	"hermes/internal/toolset/sendtool"
)

// A job alerts when it starts failing, and daily while it goes on. These bound one that flaps, and a
// whole profile whose host is down.
const (
	reminder        = 24 * time.Hour
	jobAlertsAnHour = 3
	allAlertsAnHour = 10
)

// news tells whether a run is worth a message, given the alerts of the last day, newest first,
// and the job's last good run.
func news(run jobs.Run, alerts []jobs.Run, lastGood int64) (alert, recovery, more bool) {
	var all, own int
	standing := false
	for _, a := range alerts {
		standing = standing || a.Job == run.Job && a.ID > lastGood
		if run.Ended.Sub(a.Ended) < time.Hour {
			if all++; a.Job == run.Job {
				own++
			}
		}
	}
	bad := run.Bad() || run.Undelivered != ""
	return bad && !standing && own < jobAlertsAnHour && all < allAlertsAnHour, !bad && run.Status == jobs.OK && standing, all+1 < allAlertsAnHour
}

// record ends a run, and posts its report and any alert, in one commit.
func (r *Runner) record(job *jobs.Job, run jobs.Run, letters []*outbox.Letter) error {
	p := r.live.Profile()
	defer p.Close()
	cfg := p.Config
	if run.Ended = time.Now(); run.Bad() {
		p.Log.Error("job failed", "logger", "cron", "job", job.ID, "session", run.Session, "status", run.Status, "error", run.Error)
	} else {
		p.Log.Info("job ended", "logger", "cron", "job", job.ID, "session", run.Session, "status", run.Status)
	}
	directory := sendtool.Directory{Config: cfg, Inbox: r.inbox}
	chats, err := directory.Alerts()
	p.Note("finding the admins", err)
	if asked := job.OriginChat(); asked.Chat != "" && !slices.Contains(chats, asked) {
		chats = append(chats, asked)
	} else if len(chats) == 0 {
		chats, _ = directory.ResolveAll(string(job.Deliver), asked) // its own delivery tells of a target that is wrong
	}
	return r.runs.DB.Write(func(tx *statedb.Tx) error {
		if inbox.Report(tx, letters...); len(letters) > 0 {
			run.FirstLetter, run.LastLetter = letters[0].ID, letters[len(letters)-1].ID
		}
		var text string
		name := quote.Literal(job.Title())
		switch alert, recovery, more := news(run, jobs.Alerts(tx, run.Ended.Add(-reminder)), jobs.LastGood(tx, job.ID)); {
		case alert && run.Bad():
			text = cfg.Say("⚠ The job **%s** of profile %s failed:", "⚠ 任务 **%s**（配置 %s）失败：", name, cfg.Home.Profile) + "\n" + quote.Fence(run.Error)
			fallthrough
		case alert:
			if run.Alerted = len(chats) > 0; text == "" {
				text = cfg.Say("⚠ The report of the job **%s** of profile %s could not be delivered:", "⚠ 任务 **%s**（配置 %s）的报告无法送达：", name, cfg.Home.Profile) +
					"\n" + quote.Fence(run.Undelivered)
			}
			if !more {
				text += "\n" + cfg.Say("That is the last alert for an hour. `hermes cron list` shows every job.", "一小时内不再发送提醒。`hermes cron list` 可查看所有任务。")
			}
		case recovery:
			text = cfg.Say("✓ The job **%s** of profile %s works again.", "✓ 任务 **%s**（配置 %s）已恢复正常。", name, cfg.Home.Profile)
		}
		for _, to := range chats {
			if text != "" {
				inbox.Report(tx, &outbox.Letter{Address: to, Text: text})
			}
		}
		jobs.End(tx, run)
		return nil
	})
}
