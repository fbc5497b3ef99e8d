package session

import (
	"reflect"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
	"hermes/internal/turn"
)

func TestPagesHoldEachMessageOnceAndKeepResultsWithTheirCalls(t *testing.T) {
	s, made := open(t, tempPath(t), ""), 0
	proptest.Check(t, func(r *rapid.T) {
		made++
		id, size := strconv.Itoa(made), rapid.IntRange(1, 5).Draw(r, "size")
		begin(t, s, id, "first")
		for _, from := range rapid.SliceOfN(rapid.SampledFrom([]turn.Speaker{turn.User, turn.Assistant, turn.Tool}), 0, 12).Draw(r, "speakers") {
			check(t, s.Append(id, &turn.Message{From: from, Time: time.Now()}))
		}
		want, err := s.Transcript(id)
		check(t, err)
		var got []turn.Message
		for next, before := int64(0), int64(0); next != 0 || got == nil; {
			page, err := s.Page(id, next, size)
			if err != nil || page.Messages[0].From == turn.Tool || page.Earlier != before {
				r.Fatalf("page %+v after %d: %v", page, before, err)
			}
			got, next = append(got, page.Messages...), page.Later
			before = got[len(got)-1].ID
		}
		newest, err := s.Page(id, Newest, size)
		if n := len(newest.Messages); err != nil || !reflect.DeepEqual(got, want) || n < min(size, len(want)) || !reflect.DeepEqual(newest.Messages, want[len(want)-n:]) {
			r.Fatalf("got %v and newest %v, want %v: %v", got, newest, want, err)
		}
	})
}
