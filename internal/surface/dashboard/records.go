package dashboard

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/a-h/templ"

	"hermes/internal/store/audit"
	"hermes/internal/store/logs"
)

const logLines = 300

func (v *visit) audit() (templ.Component, error) {
	stores, err := v.open()
	if err != nil {
		return nil, err
	}
	filter := audit.Filter{
		User: v.query("user"), Tool: v.query("tool"), Session: v.query("session"), Verdict: audit.Verdict(v.query("verdict")),
		Before: v.number("before"), Limit: perPage + 1,
	}
	if filter.Since, err = logs.ParseTime(v.query("since"), time.Now().In(v.cfg.Location())); err != nil {
		return v.auditPage(nil, "", err), nil
	}
	entries, err := stores.Audit.List(filter)
	slices.Reverse(entries)
	more := ""
	if len(entries) > perPage {
		query := v.r.URL.Query()
		query.Set("before", id64(entries[perPage-1].ID))
		entries, more = entries[:perPage], "/audit?"+query.Encode()
	}
	return v.auditPage(entries, more, nil), err
}

func logNames() []string { return []string{"agent", "errors", "gateway"} }

// logReader reads what the address asks for. The caller closes it.
func (v *visit) logReader() (*logs.Reader, error) {
	name := logNames()[max(0, slices.Index(logNames(), v.query("log")))]
	filter, err := logs.Query{Level: v.query("level"), Grep: v.query("grep"), Since: v.query("since"), Session: v.query("session")}.Filter(time.Now())
	return logs.NewReader(v.home, name, filter), err
}

func (v *visit) logs() (templ.Component, error) {
	reader, err := v.logReader()
	if err != nil {
		return v.logsPage(nil, err), nil
	}
	defer reader.Close()
	return v.logsPage(reader.Tail(logLines)), nil
}

// logEvents starts with the whole tail, so that nothing is missed or doubled when a browser comes back.
func (v *visit) logEvents() error {
	reader, err := v.logReader()
	if err != nil {
		return err
	}
	defer reader.Close()
	lines, err := reader.Tail(logLines)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var following sync.WaitGroup
	ctx, cancel := context.WithCancel(v.r.Context())
	defer following.Wait()
	defer cancel()
	whole, more := true, make(chan struct{}, 1)
	following.Go(func() {
		_ = reader.Follow(ctx, func(line string) error { // what was shown stays
			mu.Lock()
			defer mu.Unlock()
			lines = append(lines[max(0, len(lines)-10*logLines):], line)
			select {
			case more <- struct{}{}:
			default:
			}
			return nil
		})
	})
	v.stream(func() (any, <-chan struct{}) {
		mu.Lock()
		defer mu.Unlock()
		update := struct {
			Whole bool   `json:"whole"`
			Lines string `json:"lines"`
		}{whole, string(v.html(v.logLines(lines)))}
		whole, lines = false, nil
		return update, more
	})
	return nil
}

// logLine parts a line into its time, its level and the rest. One that continues another has only the rest.
func logLine(line string) (at, level, rest string) {
	if parts := strings.SplitN(line, " ", 4); len(parts) == 4 && len(parts[0]) == len(time.DateOnly) {
		if _, err := logs.ParseLevel(parts[2]); err == nil {
			return parts[0] + " " + parts[1], parts[2], parts[3]
		}
	}
	return "", "", line
}

func verdictNames() (names []string) {
	for _, verdict := range audit.Verdicts() {
		names = append(names, string(verdict))
	}
	return names
}
