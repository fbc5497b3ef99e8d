package gateway

import (
	"slices"
	"strings"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/turn"
)

func decisionOf(word string) (turn.Decision, bool) {
	decision, known := map[string]turn.Decision{"once": turn.Once, "session": turn.ForSession, "always": turn.Always, "deny": turn.Deny}[word]
	return decision, known
}

// bareAnswer reads a message that is nothing but a yes or a no.
func bareAnswer(text string) (turn.Decision, bool) {
	word := strings.ToLower(strings.Trim(text, " \t\n.!。！"))
	if slices.Contains(strings.Fields("yes y approve 是 是的 同意 批准 允许"), word) {
		return turn.Once, true
	}
	return turn.Deny, slices.Contains(strings.Fields("no n deny 否 不 不行 不要 拒绝"), word)
}

func (t *tenant) openQuestions(wanted func(*question) bool) []*question {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.questions), func(q *question) bool { return !wanted(q) })
}

func (t *tenant) answer(q *question, got answer) bool {
	open := t.withdraw(q)
	if open {
		q.answered <- got
	}
	return open
}

// asAnswer returns what to do if a message answers a question, or nil if it does not. Meant tells
// whether it is for the bot: a yes that is said to the room approves nothing.
func (t *tenant) asAnswer(e envelope, role turn.Role, meant bool) func() {
	got, word := answer{text: e.Text, by: e.From, platform: e.Platform}, commandWord(e.Text)
	asked := t.openQuestions(func(q *question) bool {
		return q.approval == nil && q.origin.Key == e.Key && q.origin.From.ID == e.From.ID
	})
	if len(asked) > 0 && meant && len(e.Attachments) == 0 && (word == "" || strings.Contains(word, "/")) {
		return func() { t.answer(asked[0], got) }
	}

	var id string
	var isBare bool
	if got.decision, isBare = bareAnswer(e.Text); word == "approve" || word == "deny" {
		got.decision = turn.Once
		for _, arg := range strings.Fields(strings.ToLower(e.Text))[1:] {
			if decision, known := decisionOf(arg); known {
				got.decision = decision
			} else {
				id = arg
			}
		}
		if word == "deny" {
			got.decision = turn.Deny
		}
	} else if !isBare || !meant {
		return nil
	}
	postedIn := func(thread bool) func(*question) bool {
		return func(q *question) bool {
			return q.approval != nil && (id == q.id || id == "" && slices.ContainsFunc(q.posts, func(p post) bool {
				return p.Platform == e.Platform && p.Chat == e.At.Chat && (!thread || p.Thread == e.At.Thread || p.Thread == "" && e.OpensThread)
			}))
		}
	}
	waiting := t.openQuestions(postedIn(true))
	if len(waiting) == 0 && !isBare { // Slack's slash commands come from no thread
		waiting = t.openQuestions(postedIn(false))
	}
	isOwn := func(q *question) bool {
		return q.approval != nil && q.origin != nil && q.origin.Key == e.Key && q.origin.From.ID == e.From.ID
	}
	cfg := t.config()
	switch {
	case len(waiting) == 0 && (role == turn.Admin || !isBare || got.decision == turn.Deny || len(t.openQuestions(isOwn)) == 0):
		return nil
	case role != turn.Admin: // also a member's yes to their own request, which would interrupt it
		return func() { t.tell(e, cfg.Say("Only an admin's answer counts.", "只有管理员的答复有效。")) }
	case len(waiting) > 1:
		return func() {
			t.tell(e, cfg.Say("Several actions wait here. Use the buttons, or name one: `/approve ID`.", "这里有多个操作在等待。请使用按钮，或指明其一：`/approve ID`。"))
		}
	}
	return func() { t.answer(waiting[0], got) }
}

// Click implements platform.Sink.
func (l *link) Click(click platform.Click) string {
	t, d := l.tenant, l.tenant.door(l.name)
	expired := d.Config.Say("That has been answered, or has expired.", "该请求已被处理或已过期。")
	id, choice, _ := strings.Cut(click.Data, ":")
	found := t.openQuestions(func(q *question) bool { return q.id == id })
	if len(found) == 0 {
		return expired
	}
	q := found[0]
	at := slices.IndexFunc(q.posts, func(p post) bool { return p.Platform == l.name && p.Chat == click.At.Chat })
	decision, known := decisionOf(choice)
	if at < 0 || known != (q.approval != nil) {
		return expired
	}
	switch role, admitted := d.admit(click.From, click.At.Chat, q.posts[at].chatType); {
	case q.approval != nil && (!admitted || role != turn.Admin):
		return d.Config.Say("Only an admin's answer counts.", "只有管理员的答复有效。")
	case q.approval == nil && (!admitted || click.From.ID != q.origin.From.ID):
		return d.Config.Say("That question is for somebody else.", "这个问题是问别人的。")
	case !t.answer(q, answer{decision, choice, click.From, l.name}):
		return expired
	}
	return d.Config.Say("Done.", "已收到。")
}
