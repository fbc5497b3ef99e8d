package api

import (
	"fmt"

	"hermes/internal/turn"
)

type response struct {
	ID           string         `json:"id"`
	Object       string         `json:"object"`
	Created      int64          `json:"created_at"`
	Model        string         `json:"model"`
	Status       string         `json:"status"`
	Output       []outputItem   `json:"output"`
	Error        *failure       `json:"error"`
	Incomplete   *incomplete    `json:"incomplete_details"`
	Instructions string         `json:"instructions,omitempty"`
	Previous     string         `json:"previous_response_id,omitempty"`
	Usage        *responseUsage `json:"usage"`
	Hermes       extras         `json:"hermes,omitzero"`

	// The clients' types require these.
	Parallel   bool      `json:"parallel_tool_calls"`
	ToolChoice string    `json:"tool_choice"`
	Tools      [0]string `json:"tools"`
}

type incomplete struct {
	Reason string `json:"reason"`
}

type responseUsage struct {
	Prompt            int           `json:"input_tokens"`
	Completion        int           `json:"output_tokens"`
	Total             int           `json:"total_tokens"`
	PromptDetails     inputDetails  `json:"input_tokens_details"`
	CompletionDetails outputDetails `json:"output_tokens_details"`
}

type outputItem struct {
	ID        string       `json:"id"`
	Type      string       `json:"type"`
	Status    string       `json:"status"`
	Role      turn.Speaker `json:"role,omitempty"`
	Content   []outputText `json:"content,omitzero"`
	CallID    string       `json:"call_id,omitempty"`
	Name      string       `json:"name,omitempty"`
	Arguments string       `json:"arguments,omitempty"`
	Output    *string      `json:"output,omitempty"`
}

type outputText struct {
	Type        string    `json:"type"`
	Text        string    `json:"text"`
	Annotations [0]string `json:"annotations"`
}

func itemID(r *reply, index int) string {
	if r.Items[index].Kind == messageItem {
		return fmt.Sprintf("msg_%s_%d", r.ID, index)
	}
	return fmt.Sprintf("fc_%s_%d", r.ID, index)
}

func outputOf(r *reply, index int) outputItem {
	item := r.Items[index]
	out := outputItem{ID: itemID(r, index), Type: item.Kind, Status: "completed", CallID: item.CallID, Name: item.Name}
	switch item.Kind {
	case messageItem:
		out.Role, out.Content = turn.Assistant, []outputText{{Type: "output_text", Text: item.Text}}
	case callItem:
		out.Arguments = item.Text
	default:
		out.Output = &item.Text
	}
	return out
}

func startedResponse(r *reply) response {
	return response{
		ID: responsePrefix + r.ID, Object: "response", Created: r.Created, Model: r.Model, Status: "in_progress", Output: []outputItem{},
		Instructions: r.Instructions, Previous: r.Previous, Parallel: true, ToolChoice: "auto",
	}
}

func responseOf(r *reply) response {
	out := startedResponse(r)
	out.Status, out.Usage, out.Hermes = "completed", (*responseUsage)(usageOf(r.Usage)), r.extras()
	if r.Failure != nil {
		out.Status, out.Error = "failed", new(*r.Failure)
		out.Error.Code = "server_error" // the clients' types have a closed list
	} else if r.Unfinished {
		out.Status, out.Incomplete = "incomplete", &incomplete{"max_output_tokens"}
	}
	for i := range r.Items {
		out.Output = append(out.Output, outputOf(r, i))
	}
	return out
}

type responsesDialect struct {
	wire *wire
	sent int
}

type responseEvent struct {
	Type     string      `json:"type"`
	Sequence int         `json:"sequence_number"`
	Response *response   `json:"response,omitempty"`
	Index    *int        `json:"output_index,omitempty"`
	Item     *outputItem `json:"item,omitempty"`
	*textEvent
}

type textEvent struct {
	ItemID   string      `json:"item_id"`
	Content  int         `json:"content_index"`
	Part     *outputText `json:"part,omitempty"`
	Delta    string      `json:"delta,omitempty"`
	Text     string      `json:"text,omitempty"`
	Logprobs [0]string   `json:"logprobs"`
}

func (d *responsesDialect) send(kind string, event responseEvent) {
	event.Type, event.Sequence = "response."+kind, d.sent
	d.sent++
	d.wire.event(event.Type, event)
}

func (d *responsesDialect) sendText(kind string, r *reply, index int, text textEvent) {
	text.ItemID = itemID(r, index)
	d.send(kind, responseEvent{Index: &index, textEvent: &text})
}

func (*responsesDialect) whole(r *reply) any { return responseOf(r) }

func (d *responsesDialect) begin(r *reply) {
	started := responseEvent{Response: new(startedResponse(r))}
	d.send("created", started)
	d.send("in_progress", started)
}

func (d *responsesDialect) open(r *reply, index int) {
	item := outputOf(r, index)
	parts := item.Content
	item.Status, item.Content = "in_progress", parts[:0]
	d.send("output_item.added", responseEvent{Index: &index, Item: &item})
	for _, part := range parts {
		d.sendText("content_part.added", r, index, textEvent{Part: &part})
	}
}

func (d *responsesDialect) write(r *reply, index int, text string) {
	d.sendText("output_text.delta", r, index, textEvent{Delta: text})
}

func (d *responsesDialect) close(r *reply, index int) {
	item := outputOf(r, index)
	for _, part := range item.Content {
		d.sendText("output_text.done", r, index, textEvent{Text: part.Text})
		d.sendText("content_part.done", r, index, textEvent{Part: &part})
	}
	d.send("output_item.done", responseEvent{Index: &index, Item: &item})
}

// progress has nothing to add to the items.
func (*responsesDialect) progress(*reply, turn.Event) {}

func (d *responsesDialect) end(r *reply) {
	out := responseOf(r)
	d.send(out.Status, responseEvent{Response: &out})
}
