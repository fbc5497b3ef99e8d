package jobs

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"hermes/internal/config"
	"hermes/internal/proptest"
)

func zone(t rapid.TB, name string) *time.Location {
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return location
}

func TestEveryFormOfSchedule(t *testing.T) {
	now := time.Date(2027, 1, 2, 10, 0, 0, 0, zone(t, "Asia/Shanghai")) // a Saturday
	for text, want := range map[string]string{
		"30m": "01-02 10:30", " 2 Hours": "01-02 12:00", "in 1d": "01-03 10:00", "every 90 min": "01-02 11:30", "Every hour": "01-02 11:00",
		"every 1d at 09:00": "01-03 09:00", "every sunday 9am": "01-03 09:00", "every weekday at 12am": "01-04 00:00", "daily 6:30pm": "01-02 18:30",
		"0 9 * * 1-5": "01-04 09:00", "0 9 * * MON": "01-04 09:00", "0 0 * * 7": "01-03 00:00", "0 0 15 * 2": "01-05 00:00", "@daily": "01-03 00:00", "0 0 L * *": "01-31 00:00",
		"2027-03-01T09:00": "03-01 09:00", "2027-03-01 09:00:00Z": "03-01 17:00",
		"0m": "between a minute", "2026-01-01": "in the past", "0 0 30 2 *": "no such day", "61 * * * *": "not one like", "* * * *": "not one like",
		"every day at 25": "not one like", "@every 1s": "not one like", "": "not one like", "every 9999999w": "a century", "every 5s": "units are minutes",
	} {
		job := &Job{Zone: "Asia/Shanghai"}
		var err error
		if job.Schedule, err = ParseSchedule(text, now); err == nil {
			err = job.Plan(now)
		}
		if got := fmt.Sprint(job.NextRun.In(now.Location()).Format("01-02 15:04 "), err); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

// The slots are found again by walking the minutes around a change of the clocks.
func TestSlotsAcrossClockChanges(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago", "America/Havana"}).Draw(t, "zone")
		_, change := time.Date(2027, time.Month(rapid.SampledFrom([]int{2, 7}).Draw(t, "month")), 1, 0, 0, 0, 0, zone(t, name)).ZoneBounds()
		minute, hour := rapid.SampledFrom([]int{0, 15, 30, 45}).Draw(t, "minute"), rapid.SampledFrom([]string{"*", "0", "1", "2", "3", "23"}).Draw(t, "hour")
		clock, err := (&Job{Zone: Text(name), Schedule: Schedule{Kind: Cron, Expr: fmt.Sprint(minute, " ", hour, " * * *")}}).Clock()
		if err != nil {
			t.Fatal(err)
		}
		wall := func(at time.Time) time.Time { return at.UTC().Add(offsetAt(at)) }
		fits := func(w time.Time) bool { return w.Minute() == minute && (hour == "*" || hour == fmt.Sprint(w.Hour())) }
		var slots []time.Time
		start := change.Add(-30 * time.Hour)
		for at, reached := start, wall(start); at.Before(change.Add(60 * time.Hour)); {
			at = at.Add(time.Minute)
			due := hour == "*" && fits(wall(at))
			for ; hour != "*" && reached.Before(wall(at)); due = due || fits(reached) {
				reached = reached.Add(time.Minute)
			}
			if due {
				slots = append(slots, at)
			}
		}
		for after := start; after.Before(change.Add(30 * time.Hour)); after = after.Add(15 * time.Minute) {
			if got, want := clock.Next(after), slots[slices.IndexFunc(slots, after.Before)]; !got.Equal(want) {
				t.Fatalf("after %s: got %s, want %s", after, got, want)
			}
		}
	})
}

func TestAnEditKeepsWhatItDoesNotKnow(t *testing.T) {
	dir := t.TempDir()
	cfg, _ := config.Load(config.Home{Root: dir, Dir: dir}, nil)
	book, editor := Book{cfg.Home}, Editor{Config: cfg, Check: func(*Job) error { return nil }}
	const file = "\uFEFF{\"jobs\": [\r\n" + `{"id": "a", "name": "First", "prompt": "two` + "\r\n" + `lines <b>", "skill": "s", "deliver": ["local", "all"], "theirs": {"n": 12345678901234567890},
		"origin": {"platform": "telegram", "chat_id": -5, "chat_name": "ops"}, "schedule": {"kind": "interval", "minutes": 5}, "next_run_at": "2027-01-02T10:00:00.5"},
		{"id": "../b", "schedule": {"kind": "once"}}, {"id": "c", "repeat": "often"}]}`
	if err := os.MkdirAll(cfg.Home.Path("cron"), 0o700); err != nil || os.WriteFile(book.Path(), []byte(file), 0o600) != nil {
		t.Fatal(err)
	}
	job, err := editor.Act("pause", "first")
	if err != nil || job.Prompt != "two\nlines <b>" || job.Skills[0] != "s" || job.Deliver != "local,all" || job.OriginChat().Chat != "-5" {
		t.Fatalf("got %+v, %v", job, err)
	}
	data, _ := os.ReadFile(book.Path())
	for _, want := range []string{"12345678901234567890", `"chat_name": "ops"`, `"2027-01-02T10:00:00.5"`, `"../b"`, `"often"`, `"state": "paused"`, "<b>"} {
		if !strings.Contains(string(data), want) || !json.Valid(data) {
			t.Errorf("%s is missing from %s", want, data)
		}
	}
	if _, err := editor.Act("run", "c"); err == nil {
		t.Error("a broken job was changed")
	}
	if os.WriteFile(book.Path(), data[:len(data)/2], 0o600) != nil {
		t.Fatal("cannot write")
	}
	if _, err := editor.Create(Change{Schedule: new("1h"), Prompt: new("x")}); err == nil || !strings.Contains(err.Error(), "near line") {
		t.Errorf("a file that was cut off gave %v", err)
	}
}

func TestAFileInUTF16IsReadAndAHugeOneRefused(t *testing.T) {
	dir := t.TempDir()
	book := Book{config.Home{Root: dir, Dir: dir}}
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`[{"id": "a", "prompt": "巡检", "schedule": {"kind": "interval", "minutes": 5}}]`)
	if err := os.MkdirAll(book.Home.Path("cron"), 0o700); err != nil || os.WriteFile(book.Path(), []byte(saved), 0o600) != nil {
		t.Fatal(err)
	}
	if list, err := book.List(); err != nil || len(list) != 1 || list[0].Prompt != "巡检" {
		t.Errorf("got %v, %v", list, err)
	}
	if os.WriteFile(book.Path(), nil, 0o600) != nil || os.Truncate(book.Path(), 2<<30) != nil {
		t.Fatal("cannot write")
	}
	if _, err := book.List(); err == nil || !strings.Contains(err.Error(), "limit of 64 MB") {
		t.Errorf("a file of 2 GB gave %v", err)
	}
}
