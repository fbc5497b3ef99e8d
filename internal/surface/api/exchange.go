package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"hermes/internal/agent"
	"hermes/internal/profile"
	"hermes/internal/store/session"
	"hermes/internal/store/statedb"
	"hermes/internal/turn"
)

const (
	keepAliveEvery = 5 * time.Second
	repeatLife     = 5 * time.Minute
)

// exchange is one call and its reply.
type exchange struct {
	offer
	*call
	profile *profile.Profile
	books   *books
	out     *writer
	// adrift says that the client's history is not that of the session, and so must never lead to it.
	adrift bool
}

// answer serves a call. If it returns an error, nothing has been written.
func answer(r *request, c *call, d dialect) error {
	e := &exchange{offer: r.offers[0], call: c}
	e.out = &writer{wire: r.wire, dialect: d, streaming: c.stream, reply: &reply{
		ID: newID(), Model: e.name, Created: time.Now().Unix(), Previous: c.previous, Request: c.body,
	}}
	done, err := e.admit(e.settings, c)
	if err != nil {
		return err
	}
	defer done()
	p, leave, err := e.enter()
	if err != nil {
		return err
	}
	defer leave()
	if e.profile = p; c.keep {
		e.out.Instructions = p.Mask(c.instructions)
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(e.life, cancel)()
	if isChore(r.Header, c) {
		return e.chore(ctx)
	}
	if e.books, err = e.openBooks(p); err != nil {
		return err
	}
	if c.repeat != "" {
		unlock, err := e.lock(ctx, " "+c.repeat) // no session has a space
		if err != nil {
			return err
		}
		defer unlock()
		if repeated, err := e.repeated(); repeated || err != nil {
			return err
		}
	}
	if c.conversation != "" {
		unlock, err := e.lock(ctx, " "+c.conversationMark())
		if err != nil {
			return err
		}
		defer unlock()
	}
	return e.converse(ctx)
}

func (e *exchange) chore(ctx context.Context) error {
	answer, err := e.profile.Chore(ctx, e.caller, e.instructions, e.message)
	if err == nil {
		e.out.Usage = answer.Usage
		e.out.add(item{Kind: messageItem, Text: answer.Message.Text})
		e.out.send()
	}
	return err
}

// repeated sends the reply that the call's Idempotency-Key has had, if there is one.
func (e *exchange) repeated() (bool, error) {
	var earlier *reply
	err := e.books.Read(func(tx *statedb.Tx) error {
		earlier = readReply(tx, e.repeat, e.owner)
		return nil
	})
	switch {
	case err != nil || earlier == nil:
		return false, err
	case earlier.Request != e.body:
		return false, refusal(http.StatusUnprocessableEntity, "idempotency_key_reused", "this Idempotency-Key was used for a different request")
	}
	e.out.replay(earlier)
	return true, nil
}

func (e *exchange) converse(ctx context.Context) error {
	at, err := e.books.locate(e.call)
	if err != nil {
		return err
	}
	e.adrift = e.session != "" || e.previous != "" || e.conversation != ""
	if q := e.takeQuestion(e.call, at.session); q != nil {
		if command, _ := e.profile.Command(e.message.Text); command.Name == "" || e.verdict.bare {
			e.adrift = e.adrift || at.session != q.run.session
			e.decide(q)
			e.follow(ctx, q.run)
			return nil
		}
		q.run.cancel() // a command cannot run within a turn
		q.run.finish()
	}
	id, unlock, err := e.occupy(ctx, at)
	if err != nil {
		return err
	}
	if e.verdict.bare && e.verdict.decision != turn.Deny { // the model must not take it for leave to go ahead
		e.out.Session = id
		e.out.add(item{Kind: messageItem, Text: "That code has expired or been used, so nothing was run. Ask again to get a new one."})
		e.record(true)
		unlock()
		e.out.send()
		return nil
	}
	r, err := e.start(id, unlock)
	if err == nil {
		e.follow(ctx, r)
	}
	return err
}

// decide answers a question. A message that is more than an answer denies it, and goes to the model.
func (e *exchange) decide(q *question) {
	answer := turn.Answer{By: e.caller.ID + "@" + surface}
	if q.code == e.verdict.code {
		answer.Decision = e.verdict.decision
	}
	if answer.Decision == turn.Deny && !e.verdict.bare {
		q.run.chat.Steer(e.input(q.run))
	}
	e.out.ranTools = true
	if err := e.books.Write(func(tx *statedb.Tx) error { e.opening(q.run.session)(tx); return nil }); err != nil {
		answer.Decision = turn.Deny // and the turn reports the trouble, at its own next write
	}
	q.answer <- answer
}

// follow relays a turn until it ends or asks.
func (e *exchange) follow(ctx context.Context, r *run) {
	e.out.Session = r.session
	q := e.relay(ctx, r)
	switch {
	case q != nil:
		e.out.endMessage(false)
		e.out.say(q.String())
	case e.life.Err() != nil && r.err != nil:
		e.out.Failure = errStopping
	case ctx.Err() != nil:
		e.out.Failure = failureOf(ctx.Err())
	case errors.Is(r.err, agent.ErrUnfinished) && e.out.text() != "":
		e.out.Unfinished, e.out.Notices = true, append(e.out.Notices, r.err.Error())
	case r.err != nil && !e.out.tookTurn && strings.HasPrefix(strings.TrimSpace(e.message.Text), "/"): // a mistyped command
		e.out.say(r.err.Error())
	case r.err != nil:
		e.out.Failure = failureOf(r.err)
	}
	e.out.endMessage(true)
	e.record(!e.out.tookTurn && q == nil || e.out.Failure != nil)
	if q != nil {
		e.park(q)
	} else {
		r.release()
	}
	e.out.send()
}

func (e *exchange) relay(ctx context.Context, r *run) *question {
	var ticks <-chan time.Time
	if e.stream {
		ticks = time.Tick(keepAliveEvery)
	}
	for {
		if len(r.steps) == 0 {
			e.out.wire.flush()
		}
		select {
		case step, more := <-r.steps:
			if !more || step.question != nil {
				return step.question
			}
			e.out.hear(step.Event, e.profile.MaskArguments)
		case <-ticks:
			e.out.keepAlive()
		case <-ctx.Done():
			r.cancel()
			r.wait()
			return nil
		}
	}
}

// opening returns what is committed with the message that starts a turn.
func (e *exchange) opening(id string) func(*statedb.Tx) {
	c, cutOff := e.call, reply{Session: id, Request: e.body}
	return func(tx *statedb.Tx) {
		advance(tx, id, c, true)
		if c.conversation != "" {
			tx.Exec(`REPLACE INTO go_api_marks VALUES (?, ?, NULL)`, c.conversationMark(), id)
		}
		if c.repeat != "" { // in case we die
			cutOff.Failure = refusal(http.StatusInternalServerError, "interrupted",
				"the request with this Idempotency-Key was cut off, and its tools may have run: look at session %s, and use a new key", id)
			keepReply(tx, c.repeat, c.owner, &cutOff, repeatLife)
		}
	}
}

// record notes where a reply has left its session, before the client can build on it.
func (e *exchange) record(mayLackSession bool) {
	r := e.out.reply
	mark := e.mark(append(slices.Clip(e.history), e.message, turn.Message{From: turn.Assistant, Text: r.text()}))
	var err error
	if mayLackSession { // no message was stored
		err = e.profile.Sessions.Create(session.Opening{ID: r.Session, Source: surface, UserID: e.caller.ID})
	}
	err = cmp.Or(err, e.books.Write(func(tx *statedb.Tx) error {
		r.Step = advance(tx, r.Session, e.call, e.caller.Role == turn.Admin)
		tx.Exec(`INSERT INTO go_api_marks VALUES (?, iif(?, NULL, ?), ?) ON CONFLICT DO UPDATE SET session = NULL`, mark, e.adrift, r.Session, r.Step)
		if e.conversation != "" {
			tx.Exec(`REPLACE INTO go_api_marks VALUES (?, ?, NULL)`, e.conversationMark(), r.Session)
		}
		if e.keep {
			for row := range tx.Rows(`SELECT max(id) FROM messages WHERE session_id = ?`, r.Session) {
				r.Through = row.ColumnInt64(0)
			}
			keepReply(tx, responsePrefix+r.ID, e.owner, r, time.Duration(e.settings.ResponseRetentionDays)*24*time.Hour)
		}
		switch {
		case e.repeat == "":
		case r.Failure != nil && !e.out.ranTools: // so it is safe to try again
			forgetReply(tx, e.repeat)
		default:
			keepReply(tx, e.repeat, e.owner, r, repeatLife)
		}
		return nil
	}))
	if err != nil {
		e.profile.Log.Error("an API reply could not be recorded", "session", r.Session, "error", err)
		r.Notices = append(r.Notices, "this reply could not be recorded, so the next message may start a new session: "+err.Error())
	}
}
