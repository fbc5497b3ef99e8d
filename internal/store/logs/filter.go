package logs

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Query picks lines, in the words of the command line. An empty field picks all.
type Query struct {
	Level   string // this level and above
	Since   string // an age such as 30m or 2d, or a local date and time
	Grep    string // a regular expression, in any case
	Session string // any part of a session's id
}

// Filter is a Query that was understood. The zero Filter passes every line.
type Filter struct {
	level   *slog.Level
	since   string // as a line spells its time, so that the two compare as text
	grep    func(string) bool
	session string
}

// Filter checks q, and counts its age back from now.
func (q Query) Filter(now time.Time) (Filter, error) {
	f := Filter{session: q.Session}
	if q.Level != "" {
		level, err := ParseLevel(q.Level)
		if err != nil {
			return f, fmt.Errorf("--level: %w", err)
		}
		f.level = &level
	}
	if q.Since != "" {
		since, err := ParseTime(q.Since, now)
		if err != nil {
			return f, fmt.Errorf("--since %w", err)
		}
		f.since = since.Format(timeLayout)
	}
	if word := strings.ToLower(q.Grep); word != "" && regexp.QuoteMeta(word) == word { // many times faster
		f.grep = func(line string) bool { return strings.Contains(strings.ToLower(line), word) }
	} else if word != "" {
		pattern, err := regexp.Compile("(?i)" + q.Grep)
		if err != nil {
			return f, fmt.Errorf(`--grep takes a regular expression; put \ before a symbol to match it as it is (%w)`, err)
		}
		f.grep = pattern.MatchString
	}
	return f, nil
}

// ParseTime reads an age, or a local date and time. Blank gives the zero time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if when, ok := parseSince(strings.TrimSpace(text), now); ok || text == "" {
		return when, nil
	}
	return time.Time{}, errors.New(`takes an age such as 30m, 2h or 1d, or a time such as "2026-06-01 12:00"`)
}

func parseSince(text string, now time.Time) (time.Time, bool) {
	if count, ok := strings.CutSuffix(strings.ToLower(text), "d"); ok {
		days, err := strconv.ParseUint(count, 10, 16)
		return now.AddDate(0, 0, -int(days)), err == nil
	}
	if age, err := time.ParseDuration(strings.ToLower(text)); err == nil {
		return now.Add(-age), age >= 0
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), now.Location()); err == nil {
			return at, true
		}
	}
	return time.Time{}, false
}

// judge tells whether line starts a record, and if so whether its time and level pass.
// Other lines, such as those of a Python traceback, go with the record above them.
func (f Filter) judge(line string) (starts, passes bool) {
	const n = len(timeLayout)
	if len(line) <= n || line[4] != '-' || line[13] != ':' || line[19] != ',' || line[n] != ' ' {
		return false, false
	}
	if f.level != nil {
		name, _, _ := strings.Cut(line[n+1:], " ")
		if level, err := ParseLevel(name); err == nil && level < *f.level {
			return true, false
		}
	}
	return true, line[:n] >= f.since
}

func (f Filter) matches(line string) bool {
	return strings.Contains(line, f.session) && (f.grep == nil || f.grep(line))
}
