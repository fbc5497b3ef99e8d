package logs

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"hermes/internal/config"
)

func mask(text string) string { return strings.ReplaceAll(text, `se"cret`, "[hidden]") }

func tail(t *testing.T, home config.Home, name string, query Query, limit int) []string {
	t.Helper()
	filter, err := query.Filter(time.Date(2026, 6, 2, 12, 0, 0, 0, time.Local))
	if err != nil {
		t.Fatal(err)
	}
	reader := NewReader(home, name, filter)
	defer reader.Close()
	lines, err := reader.Tail(limit)
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func appendLines(t *testing.T, file *rotatingFile, lines ...string) {
	for _, line := range lines {
		if err := file.write([]byte(line + "\n")); err != nil {
			t.Error(err)
		}
	}
}

func TestLines(t *testing.T) {
	home := config.Home{Dir: t.TempDir()}
	log, closer := Open(home, config.Defaults().Logging, mask)
	log.Debug("below the level")
	if _, err := os.Stat(home.Path("logs")); err == nil {
		t.Error("made files before the first line")
	}
	log.With("session", "s1").Info("TOOL_CALL", "logger", "tools", "command", `echo se"cret`, slog.Group("g", "n", 1))
	log.Warn("two\nlines \x1b[2J se\"cret")
	if err := closer.Close(); err != nil {
		t.Fatal(err)
	}
	want := []string{` INFO [s1] tools: TOOL_CALL command="echo [hidden]" g.n=1`, ` WARNING agent: two\nlines \x1b[2J [hidden]`}
	for name, want := range map[string][]string{"agent": want, "errors": want[1:]} {
		got := tail(t, home, name, Query{}, 9)
		if !slices.EqualFunc(got, want, func(line, text string) bool {
			_, err := time.Parse(timeLayout, strings.TrimSuffix(line, text))
			return err == nil
		}) {
			t.Errorf("%s: %q", name, got)
		}
		if info, err := os.Stat(path(home, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

// Each writer has its own descriptor and so its own lock, as a process has.
func TestRotationLosesNothingForWritersOrFollower(t *testing.T) {
	const writers, each = 4, 1500
	home := config.Home{Dir: t.TempDir()}
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			file := &rotatingFile{path: path(home, "agent"), maxSize: 100_000, backups: 50}
			defer file.close()
			for i := range each {
				appendLines(t, file, fmt.Sprintf("%d %0100d", w, i))
			}
		})
	}
	done := make(chan struct{})
	go func() { group.Wait(); close(done) }()
	reader := NewReader(home, "agent", Filter{})
	defer reader.Close()
	var followed []string
	for last := false; !last; {
		select {
		case <-done:
			last = true
		default:
		}
		if err := reader.catchUp(func(line string) error { followed = append(followed, line); return nil }); err != nil {
			t.Fatal(err)
		}
	}
	lines := tail(t, home, "agent", Query{}, 1e6)
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(lines)))); distinct != writers*each || !slices.Equal(lines, followed) {
		t.Errorf("%d distinct of %d lines, and %d followed", distinct, len(lines), len(followed))
	}
}

func TestFollowOutlivesItsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		home := config.Home{Dir: t.TempDir()}
		file := &rotatingFile{path: path(home, "agent"), maxSize: 4, backups: 1}
		defer file.close()
		appendLines(t, file, "a")
		reader := NewReader(home, "agent", Filter{})
		defer reader.Close()
		got, _ := reader.Tail(0)
		ctx, stop := context.WithTimeout(t.Context(), time.Second)
		defer stop()
		followed := make(chan error)
		go func() {
			followed <- reader.Follow(ctx, func(line string) error { got = append(got, line); return nil })
		}()
		synctest.Wait()
		appendLines(t, file, "b", "c", "d", "e")
		err := <-followed
		if files, _ := List(home); err != nil || strings.Join(got, "") != "bcde" || len(files) != 2 {
			t.Errorf("followed %q with %d files left: %v", got, len(files), err)
		}
	})
}

func TestFilters(t *testing.T) {
	home := config.Home{Dir: t.TempDir()}
	lines := []string{
		"2026-06-01 09:00:00,000 ERROR [s1] agent: Old",
		"  its traceback",
		"2026-06-02 11:45:00,000 INFO [s2] tools: TOOL_CALL",
		"  its second line",
		"2026-06-02 11:59:00,000 WARNING [s1] agent: new",
	}
	file := &rotatingFile{path: path(home, "agent"), maxSize: 70, backups: 9}
	defer file.close()
	appendLines(t, file, lines...)
	for _, test := range []struct {
		query Query
		limit int
		want  []int
	}{
		{Query{}, 2, []int{3, 4}},
		{Query{Level: "warn"}, 9, []int{0, 1, 4}},
		{Query{Level: "error"}, 1, []int{1}},
		{Query{Since: "30m"}, 9, []int{2, 3, 4}},
		{Query{Since: "1d"}, 9, []int{2, 3, 4}},
		{Query{Since: "2026-06-02 11:50"}, 9, []int{4}},
		{Query{Grep: "tool_call"}, 9, []int{2}},
		{Query{Grep: "old|new", Session: "s1"}, 9, []int{0, 4}},
	} {
		got := tail(t, home, "agent", test.query, test.limit)
		if !slices.EqualFunc(got, test.want, func(line string, i int) bool { return line == lines[i] }) {
			t.Errorf("%+v: %q", test, got)
		}
	}
}

func BenchmarkLine(b *testing.B) {
	log, closer := Open(config.Home{Dir: b.TempDir()}, config.Defaults().Logging, mask)
	defer closer.Close()
	for b.Loop() {
		log.Info("TOOL_CALL", "session", "20260601_120000_abcdef", "tool", "terminal", "command", "du -sh /var")
	}
}
