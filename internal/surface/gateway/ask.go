package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/store/outbox"
	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

// question waits in one or more chats for its answer. It lives no longer than the process: a turn
// that is resumed asks anew.
type question struct {
	id       string
	approval *turn.Approval // nil for the model's own question
	choices  []string
	origin   *envelope // nil if it did not come from a chat
	posts    []post    // guarded by the tenant's mu
	answered chan answer
}

// post is a question as it stands in one chat.
type post struct {
	outbox.Address
	chatType platform.ChatType
	id       string // of the message with the buttons
	piece    platform.Piece
}

type answer struct {
	decision turn.Decision
	text     string
	by       platform.Sender
	platform string
}

// asker is the turn.Asker of a chat, or of a member elsewhere.
type asker struct {
	*tenant
	origin *envelope
	role   turn.Role
}

func (t *tenant) adminAsker() turn.Asker {
	if homes, direct := t.adminChats(); len(homes)+len(direct) == 0 {
		return nil
	}
	return &asker{tenant: t}
}

func (a *asker) here() post { return post{Address: a.origin.address(), chatType: a.origin.ChatType} }

// audience is where an approval is asked for: before an admin who made the request, or else wherever admins are.
func (a *asker) audience() (posts []post) {
	if a.origin != nil && (a.role == turn.Admin || a.origin.inGroup()) {
		posts = append(posts, a.here())
	}
	if a.role == turn.Admin {
		return posts
	}
	homes, direct := a.adminChats()
	for _, to := range direct {
		posts = append(posts, post{Address: to, chatType: platform.Direct})
	}
	for _, to := range homes {
		if len(direct) == 0 && (len(posts) == 0 || posts[0].Address != to) {
			posts = append(posts, post{Address: to, chatType: a.typeOf(to)})
		}
	}
	return posts
}

// typeOf guesses for a chat that nobody has written in: on Telegram, an admin's own id names their direct one.
func (t *tenant) typeOf(to outbox.Address) platform.ChatType {
	if role, _ := t.door(to.Platform).Admit(to.Chat, turn.Origin{}); role == turn.Admin {
		return platform.Direct
	}
	return platform.Group
}

func newQuestion(origin *envelope) *question {
	return &question{id: strings.ToLower(rand.Text()[:5]), origin: origin, answered: make(chan answer, 1)}
}

// Approve implements turn.Asker.
func (a *asker) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	cfg, audience := a.config(), a.audience()
	if len(audience) == 0 {
		return turn.Answer{}, errors.New("only an admin can approve it, and none can be reached; an admin should write to the bot, or use /sethome")
	}
	q := newQuestion(a.origin)
	q.approval = &request
	buttons := []platform.Button{{Label: cfg.Say("Allow once", "允许一次"), Data: q.id + ":once"}}
	if !request.OnceOnly {
		buttons = append(buttons, platform.Button{Label: cfg.Say("This session", "本次会话"), Data: q.id + ":session"},
			platform.Button{Label: cfg.Say("Always", "始终允许"), Data: q.id + ":always"})
	}
	buttons = append(buttons, platform.Button{Label: cfg.Say("Deny", "拒绝"), Data: q.id + ":deny"})
	if a.origin != nil && audience[0] != a.here() {
		a.tell(*a.origin, cfg.Say("⏳ That needs an admin's approval, which I have asked for.", "⏳ 这需要管理员批准，我已发出请求。"))
	}
	got, err := a.put(ctx, q, audience, a.approvalText(ctx, cfg, q), buttons)
	return turn.Answer{Decision: got.decision, By: got.by.ID + "@" + got.platform}, err
}

func (a *asker) approvalText(ctx context.Context, cfg *config.Config, q *question) string {
	request, place := q.approval, quote.Literal(q.approval.Host)
	if request.Dir != "" {
		place += ", " + quote.Literal(quote.OneLine(request.Dir, 300))
	}
	lines := []string{cfg.Say("⚠ **Approval needed** on %s", "⚠ **需要批准**（%s）", place), quote.Fence(request.Action),
		cfg.Say("Reason: %s", "原因：%s", quote.Literal(quote.OneLine(request.Reason, 500)))}
	if a.origin == nil {
		lines = append(lines, cfg.Say("For a member who uses the API.", "请求来自一位使用 API 的成员。"))
	} else if a.role != turn.Admin {
		lines = append(lines, cfg.Say("For the member %s (%s). Only an admin's answer counts.", "请求来自成员 %s（%s），只有管理员的答复有效。",
			quote.Literal(quote.OneLine(a.origin.From.Name, 60)), quote.Literal(a.origin.From.ID)))
	}
	how := cfg.Say("Answer yes or no, or send `/approve %[1]s` or `/deny %[1]s`.", "请回复“是”或“否”，或发送 `/approve %[1]s`、`/deny %[1]s`。", q.id)
	if !request.OnceOnly && request.Exact {
		how += cfg.Say(" Add `session` or `always` to remember this very action.", "加上 `session` 或 `always` 可记住这一操作。")
	} else if !request.OnceOnly {
		how += cfg.Say(" Add `session` for its kind in this session, or `always` for this very action.", "加上 `session` 可在本会话中允许同类操作，`always` 则始终允许这一操作。")
	}
	if deadline, ok := ctx.Deadline(); ok {
		how += cfg.Say(" It is denied in %s.", "%s 后自动拒绝。", time.Until(deadline).Round(time.Second))
	}
	return strings.Join(append(lines, how), "\n")
}

// Clarify implements turn.Asker.
func (a *asker) Clarify(ctx context.Context, text string, choices []string) (string, error) {
	if a.origin == nil {
		return "", errors.New("nobody can be asked here")
	}
	q := newQuestion(a.origin)
	q.choices, text = choices, "❓ "+text+"\n"
	var buttons []platform.Button
	for i, choice := range choices {
		text += fmt.Sprintf("\n%d. %s", i+1, choice)
		if i < 5 { // a row holds no more
			buttons = append(buttons, platform.Button{Label: fmt.Sprint(i+1, ". ", quote.OneLine(choice, 20)), Data: fmt.Sprint(q.id, ":", i+1)})
		}
	}
	got, err := a.put(ctx, q, []post{a.here()}, text, buttons)
	if n, notNumber := strconv.Atoi(got.text); notNumber == nil && n >= 1 && n <= len(choices) {
		got.text = choices[n-1]
	}
	return got.text, err
}

// put posts a question, waits for its answer, and takes its buttons away.
func (t *tenant) put(ctx context.Context, q *question, audience []post, text string, buttons []platform.Button) (got answer, err error) {
	t.mu.Lock()
	q.posts, t.questions = slices.Clone(audience), append(t.questions, q)
	t.mu.Unlock()
	posting, stopPosting := context.WithCancel(ctx)
	defer stopPosting()
	var all sync.WaitGroup
	failures := make(chan error, len(audience))
	for i := range audience {
		all.Go(func() {
			if err := t.sendNow(posting, &audience[i], text, buttons); err != nil {
				failures <- err
			}
		})
	}
	for waiting := len(audience); err == nil && got.by.ID == ""; {
		select {
		case got = <-q.answered:
		case <-ctx.Done():
			err = ctx.Err()
		case failure := <-failures:
			if waiting--; waiting == 0 {
				err = fmt.Errorf("the question could not be sent: %s", t.describe(failure))
			}
		}
	}
	t.withdraw(q)
	// An answer can come before the platform has told us the id of the question's message.
	time.AfterFunc(settleTime, stopPosting)
	all.Wait()
	expired := errors.Is(err, context.DeadlineExceeded)
	t.senders.Go(func() { t.contain(func() { t.closeQuestion(q, audience, verdict(t.config(), got, expired)) }) })
	return got, err
}

// sendNow posts a text without the outbox, and notes its last piece in p.
func (t *tenant) sendNow(ctx context.Context, p *post, text string, buttons []platform.Button) (err error) {
	l := t.link(p.Platform)
	if l == nil {
		return errors.New(p.Platform + " is not connected")
	}
	err = errors.New("its adapter crashed")
	t.contain(func() {
		pieces := l.adapter.Format(text)
		for i, piece := range pieces {
			message := platform.Outgoing{Piece: piece}
			if i == len(pieces)-1 {
				p.piece, message.Buttons = piece, buttons
			}
			if err = persist(ctx, 4, func() (err error) {
				p.id, err = l.adapter.Send(ctx, platform.Target{Chat: p.Chat, Thread: p.Thread}, message)
				return err
			}); err != nil {
				return
			}
		}
	})
	return err
}

// withdraw reports whether the question was still open.
func (t *tenant) withdraw(q *question) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	open := slices.Contains(t.questions, q)
	t.questions = slices.DeleteFunc(t.questions, func(other *question) bool { return other == q })
	return open
}

func (t *tenant) closeQuestion(q *question, posts []post, outcome string) {
	ctx, cancel := context.WithTimeout(t.life, sendTimeout)
	defer cancel()
	for _, p := range posts {
		l := t.link(p.Platform)
		if l == nil || p.id == "" {
			continue
		}
		message := platform.Outgoing{Piece: p.piece}
		if q.approval != nil {
			summary := outcome + "\n" + quote.Fence(fmt.Sprintf("%.1000s", q.approval.Action))
			message.Piece = l.adapter.Format(summary)[0]
		}
		// A button that stays is harmless: a click is told that it came too late.
		_ = persist(ctx, 2, func() error {
			return l.adapter.Edit(ctx, platform.Target{Chat: p.Chat, Thread: p.Thread}, p.id, message)
		})
	}
}

func verdict(cfg *config.Config, got answer, expired bool) string {
	who := quote.Literal(quote.OneLine(strings.TrimSpace(got.by.Name+" ("+got.by.ID+")"), 100))
	switch {
	case got.by.ID == "" && !expired:
		return cfg.Say("✗ Withdrawn, since its turn was stopped. It was not run.", "✗ 本轮已停止，请求已撤回，没有执行。")
	case got.by.ID == "":
		return cfg.Say("⌛ Not answered in time, so not run.", "⌛ 未及时答复，没有执行。")
	case got.decision == turn.Deny:
		return cfg.Say("✗ Denied by %s.", "✗ 已被 %s 拒绝。", who)
	}
	return cfg.Say("✓ Allowed by %s.", "✓ 已由 %s 批准。", who)
}
