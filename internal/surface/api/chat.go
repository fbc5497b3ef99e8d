package api

import "hermes/internal/turn"

func completeChat(r *request) error {
	var asked struct {
		Model    string  `json:"model"`
		Messages []entry `json:"messages"`
		Stream   bool    `json:"stream"`
		N        int     `json:"n"`
		Options  struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	body, err := r.read(&asked, &asked.Model)
	if err != nil {
		return err
	}
	if asked.N > 1 {
		return invalid("n must be 1: each choice would run its own tools")
	}
	c, err := newCall(r, body, asked.Messages, asked.Stream)
	if err != nil {
		return err
	}
	return answer(r, c, chatDialect{r.wire, asked.Options.IncludeUsage})
}

type chatDialect struct {
	wire      *wire
	usageLast bool // in a chunk of its own, which has no choice
}

type completion struct {
	ID      string     `json:"id"`
	Object  string     `json:"object"`
	Created int64      `json:"created"`
	Model   string     `json:"model"`
	Choices []choice   `json:"choices"`
	Usage   *chatUsage `json:"usage,omitempty"`
	Hermes  extras     `json:"hermes,omitzero"`
}

type choice struct {
	Index   int          `json:"index"`
	Message *chatMessage `json:"message,omitempty"`
	Delta   *chatMessage `json:"delta,omitempty"`
	Finish  *turn.Finish `json:"finish_reason"`
}

type chatMessage struct {
	Role    turn.Speaker `json:"role,omitempty"`
	Content *string      `json:"content,omitempty"`
}

type chatUsage struct {
	Prompt            int           `json:"prompt_tokens"`
	Completion        int           `json:"completion_tokens"`
	Total             int           `json:"total_tokens"`
	PromptDetails     inputDetails  `json:"prompt_tokens_details"`
	CompletionDetails outputDetails `json:"completion_tokens_details"`
}

type inputDetails struct {
	Cached  int `json:"cached_tokens"`
	Written int `json:"cache_write_tokens"`
}

type outputDetails struct {
	Reasoning int `json:"reasoning_tokens"`
}

func usageOf(u turn.Usage) *chatUsage {
	return &chatUsage{u.Tokens() - u.Output, u.Output, u.Tokens(), inputDetails{u.CacheRead, u.CacheWrite}, outputDetails{u.Reasoning}}
}

func finishOf(r *reply) *turn.Finish {
	if r.Unfinished {
		return new(turn.FinishLength)
	}
	return new(turn.FinishStop)
}

func chunk(r *reply, delta chatMessage) completion {
	return completion{ID: "chatcmpl-" + r.ID, Object: "chat.completion.chunk", Created: r.Created, Model: r.Model, Choices: []choice{{Delta: &delta}}}
}

func (chatDialect) whole(r *reply) any {
	message := choice{Message: &chatMessage{turn.Assistant, new(r.text())}, Finish: finishOf(r)}
	return completion{"chatcmpl-" + r.ID, "chat.completion", r.Created, r.Model, []choice{message}, usageOf(r.Usage), r.extras()}
}

func (d chatDialect) begin(r *reply) {
	d.wire.event("", chunk(r, chatMessage{turn.Assistant, new("")}))
}

func (chatDialect) open(*reply, int)  {}
func (chatDialect) close(*reply, int) {}

func (d chatDialect) write(r *reply, _ int, text string) {
	d.wire.event("", chunk(r, chatMessage{Content: &text}))
}

// progress is also an empty chunk, since the official clients take every event for one, whatever its name.
func (d chatDialect) progress(r *reply, event turn.Event) {
	status := "running"
	if event.Kind == turn.EventToolEnd {
		status = "completed"
	}
	d.wire.event("hermes.tool.progress", struct {
		completion
		Tool    string `json:"tool"`
		Label   string `json:"label"`
		CallID  string `json:"toolCallId"`
		Status  string `json:"status"`
		Failure string `json:"failure,omitempty"`
	}{chunk(r, chatMessage{}), event.Tool.Name, event.Tool.Summary, event.Tool.CallID, status, event.Tool.Failure})
}

func (d chatDialect) end(r *reply) {
	if r.Failure != nil {
		d.wire.event("", failureBody{r.Failure})
		return
	}
	last := chunk(r, chatMessage{})
	if last.Choices[0].Finish, last.Hermes = finishOf(r), r.extras(); d.usageLast {
		d.wire.event("", last)
		last.Choices, last.Hermes = []choice{}, extras{}
	}
	last.Usage = usageOf(r.Usage)
	d.wire.event("", last)
	d.wire.stream("data: [DONE]\n\n")
}
