package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	cron "github.com/netresearch/go-cron"
)

// The values of Schedule.Kind.
const (
	Once     = "once"
	Interval = "interval"
	Cron     = "cron"
)

const longestInterval = 100 * 365 * 24 * 60 // minutes

// Schedule says when a job runs.
type Schedule struct {
	Kind    string  `json:"kind"`
	RunAt   Stamp   `json:"run_at,omitzero"`
	Minutes float64 `json:"minutes,omitempty"`
	Expr    string  `json:"expr,omitempty"`
	Display string  `json:"display"`
}

var (
	durationForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(every |in )?(\d{1,7})? ?(m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)$`)
	})
	dailyForm = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:daily|every (1d|day|weekday|weekend|(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*))(?: at)? (\d\d?)(?::(\d\d))? ?(am|pm)?$`)
	})
)

// ParseSchedule reads "30m" (once), "every 2h", "every monday 9am", five fields of cron, or a time in now's zone.
func ParseSchedule(text string, now time.Time) (Schedule, error) {
	text = strings.Join(strings.Fields(text), " ")
	lower := strings.ToLower(text)
	if m := durationForm().FindStringSubmatch(lower); m != nil && (m[2] != "" || m[1] == "every ") {
		count := 1
		if m[2] != "" {
			count, _ = strconv.Atoi(m[2])
		}
		minutes := count * map[byte]int{'m': 1, 'h': 60, 'd': 24 * 60, 'w': 7 * 24 * 60}[m[3][0]]
		if minutes < 1 || minutes > longestInterval {
			return Schedule{}, fmt.Errorf("the schedule %q must be between a minute and a century", text)
		} else if m[1] == "every " {
			return Schedule{Kind: Interval, Minutes: float64(minutes), Display: lower}, nil
		}
		at := now.Add(time.Duration(minutes) * time.Minute).Truncate(time.Second)
		return Schedule{Kind: Once, RunAt: Stamp{at}, Display: "once in " + strings.TrimPrefix(lower, "in ")}, nil
	}
	if at, err := parseTime(text, now.Location()); err == nil && !at.After(now) {
		return Schedule{}, fmt.Errorf("%s is in the past; it is now %s", text, now.Format("2006-01-02 15:04 MST"))
	} else if err == nil {
		return Schedule{Kind: Once, RunAt: Stamp{at}, Display: "once at " + at.Format("2006-01-02 15:04")}, nil
	}
	schedule := Schedule{Kind: Cron, Expr: text, Display: text}
	if m := dailyForm().FindStringSubmatch(lower); m != nil {
		hour, _ := strconv.Atoi(m[2])
		minute, _ := strconv.Atoi(m[3]) // 0 if there is none
		if m[4] != "" && hour >= 1 && hour <= 12 {
			hour = hour%12 + map[string]int{"pm": 12}[m[4]]
		}
		days, named := map[string]string{"": "*", "1d": "*", "day": "*", "weekday": "1-5", "weekend": "0,6"}[m[1]]
		if !named {
			days = strconv.Itoa(strings.Index("sunmontuewedthufrisat", m[1][:3]) / 3)
		}
		schedule.Expr = fmt.Sprintf("%d %d * * %s", minute, hour, days)
	}
	clock, err := (&Job{Schedule: schedule}).Clock()
	if err == nil && clock.Next(now).IsZero() {
		err = errors.New("no such day ever comes")
	}
	if err == nil {
		return schedule, nil
	} else if len(strings.Fields(schedule.Expr)) < 5 { // it was not meant as cron
		err = errors.New("its units are minutes, hours, days and weeks")
	}
	return Schedule{}, fmt.Errorf(`the schedule %q is not one like "30m" (once), "every 2h", "every monday 9am", "0 9 * * 1-5" or "2027-03-01T09:00": %w`, text, err)
}

// Clock gives a job's slots.
type Clock struct {
	zone     *time.Location
	every    time.Duration
	calendar *cron.SpecSchedule // read in UTC, as a wall clock that never changes
}

// Clock returns the job's, or says what is wrong with its schedule.
func (j *Job) Clock() (clock Clock, err error) {
	if clock.zone = time.Local; j.Zone != "" {
		if clock.zone, err = time.LoadLocation(string(j.Zone)); err != nil {
			return clock, fmt.Errorf("the timezone %q is not an IANA zone such as Asia/Shanghai", j.Zone)
		}
	}
	switch s := j.Schedule; {
	case s.Kind == Once && !s.RunAt.IsZero():
	case s.Kind == Interval && s.Minutes >= 1 && s.Minutes <= longestInterval:
		clock.every = time.Duration(s.Minutes * float64(time.Minute))
	case s.Kind == Cron && !strings.Contains(s.Expr, "TZ="):
		// As in every crontab, a day of the month and a day of the week each suffice.
		parsed, err := cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.Extended).Parse(s.Expr)
		calendar, isCalendar := parsed.(*cron.SpecSchedule)
		if err != nil || !isCalendar {
			return clock, fmt.Errorf("%q is not five fields of cron: %w", s.Expr, cmp.Or(err, errors.ErrUnsupported))
		}
		calendar.Location, calendar.MaxSearchYears, clock.calendar = time.UTC, 9, calendar // leap days can be eight years apart
	default:
		return clock, errors.New("its schedule must be once with a run_at, an interval of a minute or more, or cron with an expr")
	}
	return clock, nil
}

// Next returns the first slot after a time, or zero. An interval counts from that time.
//
// When the clocks go forward, a slot in the gap runs at its end. When they go back, it does not run
// again. A job that runs in every hour just follows the hours as they come.
func (c Clock) Next(after time.Time) time.Time {
	if c.every > 0 {
		return after.Add(c.every).Truncate(time.Second).In(c.zone)
	} else if c.calendar == nil {
		return time.Time{}
	}
	const hours = 1<<24 - 1
	hourly := bits.OnesCount64(c.calendar.Hour&hours) == 24
	// Each round looks at one stretch in which the zone's offset stays the same.
	for at := after.In(c.zone); ; {
		start, end := at.ZoneBounds()
		offset, from := offsetAt(at), after
		if !start.IsZero() {
			earliest := start.Add(-time.Second)
			if !hourly { // the wall clock takes up where it was before the change
				earliest = earliest.Add(offsetAt(earliest) - offset)
			}
			if from.Before(earliest) || from.Before(start) {
				from = earliest
			}
		}
		wall := c.calendar.Next(from.UTC().Add(offset))
		if wall.IsZero() {
			return wall
		}
		slot := wall.Add(-offset).In(c.zone)
		if slot.Before(start) {
			return start
		} else if end.IsZero() || slot.Before(end) {
			return slot
		}
		at = end
	}
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// Grace is how late a slot may still be run: half the time to the next, from two minutes to two hours.
func (c Clock) Grace(slot time.Time) time.Duration {
	return min(max(c.Next(slot).Sub(slot)/2, 2*time.Minute), 2*time.Hour)
}
