package route

import (
	"slices"

	"hermes/internal/llm"
	"hermes/internal/turn"
)

// maxRecent bounds the conversations whose encoding is kept. One that drops out is encoded anew.
const maxRecent = 16

// habits are what the endpoint has shown about itself.
type habits struct {
	refused     []string
	echo        llm.Echo
	thinksFirst bool
}

// conversation is what is kept between the calls of one session and task.
type conversation struct {
	session, task string
	concessions   llm.Concessions
	memo          llm.Memo
}

// plan says how to render one call. Its changes outlive the call only if they led to an answer.
type plan struct {
	habits
	conversation
	echoChanged bool
}

func (r *Router) recall(call Call) *plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &plan{habits: r.habits, conversation: conversation{session: call.Session, task: call.Task}}
	if i := slices.IndexFunc(r.recent, p.is); i >= 0 {
		p.conversation = r.recent[i]
	}
	if c := p.concessions; max(c.Unsigned, c.NoImages, c.Plain) > len(call.Messages) {
		p.concessions = llm.Concessions{} // the history was cut back, perhaps past the fault
	}
	return p
}

func (r *Router) remember(p *plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.habits = p.habits
	r.recent = append(slices.DeleteFunc(r.recent, p.is), p.conversation)
	if len(r.recent) > maxRecent {
		r.recent = slices.Delete(r.recent, 0, 1)
	}
}

func (c conversation) is(other conversation) bool {
	return c.session == other.session && c.task == other.task
}

func (p *plan) render(wire llm.Wire, endpoint llm.Endpoint, request llm.Request) (llm.Body, error) {
	endpoint.Echo = p.echo
	request.Messages = llm.Repair(request.Messages, endpoint, p.concessions)
	body, err := llm.Render(wire, endpoint, request, p.refused, p.memo)
	p.memo = body.Memo
	return body, err
}

// adapt changes the plan to meet a refusal and says how, or returns "" if it cannot.
// No change is made twice, so the attempts that it causes are bounded.
func (p *plan) adapt(failure *llm.Error, optional []string, call Call) string {
	switch failure.Class {
	case llm.BadParameter, llm.BadRequest:
		return p.dropField(failure, optional)
	case llm.BadHistory:
		if slices.Contains(optional, llm.CacheField) && failure.Blames(llm.CacheField) {
			return p.dropField(failure, []string{llm.CacheField})
		}
		return p.concede(failure, call)
	}
	return ""
}

func (p *plan) dropField(failure *llm.Error, optional []string) string {
	if failure.Blames("max_tokens") && failure.Says("'max_completion_tokens' instead") && !slices.Contains(p.refused, "max_tokens") {
		p.refused = append(slices.Clip(p.refused), "max_tokens")
		return "with max_completion_tokens"
	}
	for _, field := range optional {
		if failure.Blames(field) || field == "include" && failure.Says("encrypted") {
			p.refused = append(slices.Clip(p.refused), field)
			return "without " + field
		}
	}
	return ""
}

func (p *plan) concede(failure *llm.Error, call Call) string {
	if call.Whole {
		return ""
	}
	messages := call.Messages
	var signed, images, calls bool
	for _, m := range messages {
		signed = signed || len(m.Reasoning.Details)+len(m.Reasoning.Items) > 0 ||
			slices.ContainsFunc(m.Calls, func(call turn.ToolCall) bool { return len(call.Extra) > 0 })
		images = images || len(m.Images) > 0
		calls = calls || len(m.Calls) > 0
	}
	all, c := len(messages), &p.concessions
	switch {
	case failure.Says("reasoning_content") && !p.echoChanged:
		p.echoChanged = true
		if failure.Says("missing", "passed back", "required") {
			p.echo = llm.EchoAlways
			return "with reasoning_content on every reply"
		}
		p.echo = llm.EchoNever
		return "without reasoning_content"
	case signed && c.Unsigned < all && failure.Says("signature", "thinking", "encrypted", "reasoning", "extra_content"):
		c.Unsigned = all
		return "without the earlier reasoning"
	case images && c.NoImages < all && failure.Says("image", "multimodal"):
		c.NoImages = all
		return "without the images"
	case (signed || images || calls) && c.Plain < all:
		c.Plain = all
		return "with the history as plain text"
	}
	return ""
}
