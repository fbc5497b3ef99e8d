package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/turn"
)

// service is one profile's API.
type service struct {
	live *profile.Live
	// These two belong to the Server's lock.
	address string
	config  *config.Config

	life   context.Context // of its turns
	cancel context.CancelCauseFunc
	work   sync.WaitGroup // requests, and turns that wait for an answer

	mu       sync.Mutex
	draining bool
	books    *books
	running  int
	minute   time.Time      // when the counts in recent began
	recent   map[string]int // requests by member, and under "" by all
	statuses map[int]int64
	locks    map[string]chan struct{}
	parked   map[string]*question // by session
}

func newService(live *profile.Live) *service {
	s := &service{live: live, statuses: map[int]int64{}, locks: map[string]chan struct{}{}, parked: map[string]*question{}}
	s.life, s.cancel = context.WithCancelCause(context.Background())
	return s
}

func modelName(cfg *config.Config) string {
	if cfg.Home.Profile == config.DefaultProfile {
		return cmp.Or(cfg.Platforms.APIServer.ModelName, "hermes-agent")
	}
	return cmp.Or(cfg.Platforms.APIServer.ModelName, cfg.Home.Profile)
}

// enter keeps the profile open until leave, unless it is closing.
func (s *service) enter() (_ *profile.Profile, leave func(), _ error) {
	s.mu.Lock()
	if s.draining {
		s.mu.Unlock()
		return nil, nil, errStopping
	}
	s.work.Add(1)
	s.mu.Unlock()
	p := s.live.Profile()
	return p, func() {
		_ = p.Close() // what an outdated profile fails to close is no matter for this request
		s.work.Done()
	}, nil
}

func (s *service) log(level slog.Level, message string, args ...any) {
	if p, leave, err := s.enter(); err == nil {
		defer leave()
		p.Log.Log(context.Background(), level, message, args...)
	}
}

// drain ends the turns that wait for an answer, since none can come, and waits for the others until ctx ends.
func (s *service) drain(ctx context.Context) {
	s.mu.Lock()
	s.draining = true
	for _, q := range s.parked {
		q.run.cancel()
	}
	s.mu.Unlock()
	defer context.AfterFunc(ctx, func() { s.cancel(errStopping) })()
	s.work.Wait()
}

// admit counts a request against the limits. One that answers a waiting turn starts none, so there is always room for it.
func (s *service) admit(limits config.APIServer, c *call) (leave func(), _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.Sub(s.minute) >= time.Minute {
		s.minute, s.recent = now, map[string]int{}
	}
	full := func(used, limit int) bool { return limit > 0 && used >= limit }
	rest, member := time.Minute-time.Since(s.minute), c.caller.Role != turn.Admin
	switch {
	case s.questionOf(c) != nil:
	case full(s.recent[""], limits.RequestsPerMinute):
		return nil, tooMany(rest, "more than %d requests came in a minute (API_SERVER_REQUESTS_PER_MINUTE)", limits.RequestsPerMinute)
	case member && full(s.recent[c.owner], limits.MemberRequestsPerMinute):
		return nil, tooMany(rest, "you sent more than %d requests in a minute (API_SERVER_MEMBER_REQUESTS_PER_MINUTE)", limits.MemberRequestsPerMinute)
	case full(s.running+len(s.parked), limits.MaxConcurrentRuns):
		return nil, tooMany(0, "%d turns are running already (API_SERVER_MAX_CONCURRENT_RUNS)", limits.MaxConcurrentRuns)
	}
	if s.recent[""]++; member {
		s.recent[c.owner]++
	}
	s.running++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running--
	}, nil
}

// lock waits until nobody else has name.
func (s *service) lock(ctx context.Context, name string) (unlock func(), _ error) {
	for {
		s.mu.Lock()
		freed, taken := s.locks[name]
		if !taken {
			freed = make(chan struct{})
			s.locks[name] = freed
		}
		_, parked := s.parked[name]
		s.mu.Unlock()
		switch {
		case !taken:
			return func() {
				s.mu.Lock()
				defer s.mu.Unlock()
				delete(s.locks, name)
				close(freed)
			}, nil
		case parked:
			return nil, refusal(http.StatusConflict, "session_busy", "this session waits for someone else to answer a request for approval")
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *service) count(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses[status]++
}
