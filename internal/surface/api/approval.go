package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"hermes/internal/turn"
)

const codeLength = 8

// question is a request for approval that a reply carries to the caller, while its turn waits.
type question struct {
	turn.Approval
	run     *run
	code    string
	waiting context.Context
	answer  chan turn.Answer
}

// verdict is a message read as an answer. The zero value is any other message.
type verdict struct {
	code     string
	decision turn.Decision
	bare     bool // the message says nothing else
}

func readVerdict(text string) (v verdict) {
	if len(text) > 100 {
		return v
	}
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("`*\"'.,!/。，", r) })
	decision := turn.Once
	var approves, denies bool
	for _, word := range words {
		switch _, notHex := strconv.ParseUint(word, 16, 64); {
		case word == "approve" || word == "yes":
			approves = true
		case word == "deny" || word == "no":
			denies = true
		case word == "session":
			decision = turn.ForSession
		case word == "always":
			decision = turn.Always
		case len(word) == codeLength && notHex == nil && v.code == "":
			v.code = word
		default:
			return verdict{}
		}
	}
	if v.code != "" && !denies {
		v.decision = decision
	}
	v.bare = approves && v.code != "" || denies
	return v
}

// Approve implements turn.Asker.
func (r *run) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	if r.caller.Role != turn.Admin {
		admins := r.service.live.AskAdmins()
		if admins == nil {
			return turn.Answer{}, errors.New("only an admin can approve this, and none can be reached in chat")
		}
		request.Reason += " (for " + r.caller.ID + ", through the API)"
		return admins.Approve(ctx, request)
	}
	var random [codeLength / 2]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	q := &question{Approval: request, run: r, code: fmt.Sprintf("%x", random), waiting: ctx, answer: make(chan turn.Answer, 1)}
	r.steps <- step{question: q}
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		return turn.Answer{}, ctx.Err()
	}
}

// Clarify implements turn.Asker. To a chat client, a question is just a reply.
func (r *run) Clarify(context.Context, string, []string) (string, error) {
	return "", errors.New("this client cannot be asked in the middle of a turn: stop, and put the question in your reply")
}

// String puts the code first, and indents the command instead of fencing it. That way no comment or fence
// that the model left open before it can hide the command and still show the code.
func (q *question) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "This needs your approval. To run it, answer `approve %s`", q.code)
	if deadline, set := q.waiting.Deadline(); set {
		text.WriteString(" within " + time.Until(deadline).Round(time.Second).String())
	}
	if !q.OnceOnly {
		text.WriteString("; add `session` or `always` to have it remembered")
	}
	fmt.Fprintf(&text, ". Any other answer denies it.\n\nWhy: %s\n\nOn host %s", codeSpan(q.Reason), q.Host)
	if q.Dir != "" {
		text.WriteString(", in " + codeSpan(q.Dir))
	}
	text.WriteString(":\n\n    ")
	for _, r := range q.Action {
		switch {
		case r == '\n':
			text.WriteString("\n    ")
		case r == '\t' || unicode.IsPrint(r):
			text.WriteRune(r)
		default: // a page or a terminal would hide it, or act on it
			fmt.Fprintf(&text, `\u%04x`, r)
		}
	}
	return text.String()
}

func codeSpan(text string) string {
	return "`" + strings.Map(func(r rune) rune {
		if r == '`' || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text) + "`"
}

// park leaves a turn waiting, with its session, until unpark or until the question expires.
func (s *service) park(q *question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parked[q.run.session] = q; s.draining {
		q.run.cancel()
	}
	context.AfterFunc(q.waiting, func() {
		if s.unpark(func() *question { return q }) != nil {
			q.run.finish()
		}
	})
}

// unpark takes the question that find returns, unless someone else has.
func (s *service) unpark(find func() *question) *question {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := find()
	if q == nil || s.parked[q.run.session] != q {
		return nil
	}
	delete(s.parked, q.run.session)
	return q
}

// questionOf returns the caller's question whose code the call gives. It needs the lock.
func (s *service) questionOf(c *call) *question {
	if c.verdict.code == "" {
		return nil
	}
	for _, q := range s.parked {
		if q.run.caller == c.caller && sameKey(q.code, c.verdict.code) {
			return q
		}
	}
	return nil
}

// takeQuestion returns the question that a call answers: by its code, or by being the caller's next message in that session.
func (s *service) takeQuestion(c *call, session string) *question {
	return s.unpark(func() *question {
		if q := s.parked[session]; q != nil && q.run.caller == c.caller {
			return q
		}
		return s.questionOf(c)
	})
}
