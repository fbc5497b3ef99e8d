package ssh

import (
	"context"
	"sync"
)

// await gives up on work when ctx ends, which the SSH and SFTP libraries cannot. A result
// that comes too late goes to discard.
func await[T any](ctx context.Context, work func() (T, error), discard func(T)) (result T, err error) {
	if ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome)
	go func() {
		value, err := work()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case got := <-done:
		return got.value, got.err
	case <-ctx.Done():
		return result, context.Cause(ctx)
	}
}

// shared is a value that is made when first needed, by one caller for all.
type shared[T any] struct {
	mu      sync.Mutex
	current *attempt[T]
}

type attempt[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// get keeps no failure. The making goes on for the others if this caller gives up.
func (s *shared[T]) get(ctx context.Context, produce func() (T, error)) (none T, _ error) {
	s.mu.Lock()
	a := s.current
	if a == nil {
		a = &attempt[T]{done: make(chan struct{})}
		s.current = a
		go func() {
			defer close(a.done)
			if a.value, a.err = produce(); a.err != nil {
				s.forget()
			}
		}()
	}
	s.mu.Unlock()
	select {
	case <-a.done:
		return a.value, a.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (s *shared[T]) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = nil
}

// forgetIf leaves alone a value that is still being made.
func (s *shared[T]) forgetIf(stale func(T) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return
	}
	select {
	case <-s.current.done:
		if stale(s.current.value) {
			s.current = nil
		}
	default:
	}
}
