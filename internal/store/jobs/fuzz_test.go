package jobs

import (
	"testing"
	"time"
)

func FuzzAScheduleMovesForward(f *testing.F) {
	for _, seed := range []string{"30m", "every 2h", "0 9 * * 1-5", "@daily", "every weekday at 9:30", "2031-03-01T09:00", "0 0 29 2 *", "30 2 L * 5#2"} {
		f.Add(seed)
	}
	now := time.Date(2030, 3, 10, 6, 59, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		schedule, err := ParseSchedule(text, now)
		if err != nil || schedule.Kind == Once {
			return
		}
		clock, err := (&Job{Schedule: schedule, Zone: "America/New_York"}).Clock()
		if err != nil {
			return // a job is refused for either error
		}
		if next := clock.Next(now); !next.IsZero() && !next.After(now) {
			t.Fatalf("%q: %s follows %s", text, next, now)
		}
	})
}
