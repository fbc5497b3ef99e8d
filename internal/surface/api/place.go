package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"time"

	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

// place is the session that a call belongs in.
type place struct {
	session string // blank if it needs a new one
	isNew   bool
	fork    *reply // the response that a new one goes on from
}

// newID sorts by time, which keeps the indexes compact, and has too many random bits to guess or repeat.
func newID() string {
	var random [8]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return fmt.Sprintf("%011x%x", time.Now().UnixMilli(), random)
}

func noResponse(id string) error {
	return refusal(http.StatusNotFound, "response_not_found", "there is no stored response %.100q of yours; it may have expired, or its session was deleted", id)
}

// locate finds a call's place. It tells a member the same of another's session as of none.
func (b *books) locate(c *call) (at place, err error) {
	if c.session == "" && c.previous == "" && c.conversation == "" && len(c.history) == 0 {
		return place{isNew: true}, nil
	}
	admin, mark := c.caller.Role == turn.Admin, c.mark(c.history)
	err = b.Read(func(tx *statedb.Tx) error {
		var step int
		switch {
		case c.session != "":
			if at = (place{session: c.session, isNew: !exists(tx, c.session)}); !admin && stepOf(tx, c.session, c.owner) == 0 {
				return refusal(http.StatusNotFound, "session_not_found", "there is no session %s that you alone have used; leave out %s to start one", c.session, sessionHeader)
			}
			return nil
		case c.conversation != "":
			if at.session, _ = readMark(tx, c.conversationMark()); !exists(tx, at.session) {
				at = place{isNew: true}
			} else if !admin && stepOf(tx, at.session, c.owner) == 0 {
				return refusal(http.StatusNotFound, "session_not_found", "someone else has been in the conversation %.100q; start one under another name", c.conversation)
			}
			return nil
		case c.previous != "":
			if at.fork = readReply(tx, c.previous, c.owner); at.fork == nil {
				return noResponse(c.previous)
			}
			at.session, step = at.fork.Session, at.fork.Step
		default:
			at.session, step = readMark(tx, mark)
		}
		if at.session == "" || step != stepOf(tx, at.session, c.owner) {
			at.session, at.isNew = "", true
		}
		return nil
	})
	return at, err
}

// occupy waits for the session of a place, and makes it if it is new. The wait may have changed where the call belongs.
func (e *exchange) occupy(ctx context.Context, at place) (session string, unlock func(), err error) {
	for {
		session = at.session
		if session == "" {
			session = "api-" + newID()
		}
		if unlock, err = e.lock(ctx, session); err != nil {
			return "", nil, err
		}
		if at.session != "" {
			if at, err = e.books.locate(e.call); err == nil && at.session != session {
				unlock()
				continue
			}
		}
		if err == nil && at.isNew {
			err = e.seed(session, at.fork)
		}
		if err != nil {
			unlock()
		}
		return session, unlock, err
	}
}

// seed gives a new session its past: that of the response which it forks from, and then the client's.
func (e *exchange) seed(session string, fork *reply) (err error) {
	var past []turn.Message
	if fork != nil {
		if past, err = e.profile.Sessions.Messages(fork.Session); err != nil {
			return err
		}
		past = slices.DeleteFunc(past, func(m turn.Message) bool { return m.ID > fork.Through })
	}
	if past = append(past, slices.DeleteFunc(slices.Clone(e.history), isBlank)...); len(past) == 0 {
		return nil
	}
	return e.profile.Seed(session, e.caller, past)
}
