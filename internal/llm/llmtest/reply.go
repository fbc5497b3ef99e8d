package llmtest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// object keeps the replies below as readable as the vendors' own examples.
type object = map[string]any

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("llmtest: %v", err))
	}
	return data
}

type stream []byte

// event adds an event that is named by its type.
func (s *stream) event(kind string, fields object) {
	fields["type"] = kind
	*s = fmt.Appendf(*s, "event: %s\ndata: %s\n\n", kind, encode(fields))
}

// Sign returns the signature that the server puts on a model's reasoning, and checks on replay.
func Sign(model, reasoning string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(model+"\x00"+reasoning)))
}

// render returns the body that answers the nth request.
func render(request Request, reply Reply, n int) []byte {
	if reply.Raw != "" {
		return []byte(reply.Raw)
	}
	if cmp.Or(reply.Status, http.StatusOK) != http.StatusOK {
		return encode(object{"type": "error", "error": object{"type": "api_error", "message": cmp.Or(reply.Text, http.StatusText(reply.Status))}})
	}
	reply.Calls = slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("call_s%d_%d", n, i))
	}
	if reply.Hang && !request.Stream {
		return nil
	}
	switch request.Wire {
	case Messages:
		return messagesReply(request, reply)
	case Responses:
		return responsesReply(request, reply)
	}
	return chatReply(request, reply)
}

func chatReply(request Request, reply Reply) []byte {
	message, finish := object{"role": "assistant", "content": reply.Text}, "stop"
	if reply.Reasoning != "" {
		message["reasoning_content"] = reply.Reasoning
	}
	var calls []object
	for i, call := range reply.Calls {
		calls = append(calls, object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
		if call.Extra != nil {
			calls[i]["extra_content"] = call.Extra
		}
		message["tool_calls"], finish = calls, "tool_calls"
	}
	u := reply.Usage
	prompt := u.Input + u.CacheRead + u.CacheWrite
	usage := object{
		"prompt_tokens": prompt, "completion_tokens": u.Output, "total_tokens": prompt + u.Output,
		"prompt_tokens_details":     object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		"completion_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
	completion := func(kind string, usage object, choices ...object) []byte {
		return encode(object{"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.Model, "choices": append([]object{}, choices...), "usage": usage})
	}
	if !request.Stream {
		return completion("chat.completion", usage, object{"index": 0, "message": message, "finish_reason": finish})
	}
	const chunk = "chat.completion.chunk"
	out := fmt.Appendf(nil, "data: %s\n\n", completion(chunk, nil, object{"index": 0, "delta": message, "finish_reason": nil}))
	if reply.Hang {
		return out
	}
	return fmt.Appendf(out, "data: %s\n\ndata: %s\n\ndata: [DONE]\n\n",
		completion(chunk, nil, object{"index": 0, "delta": object{}, "finish_reason": finish}), completion(chunk, usage))
}

func messagesReply(request Request, reply Reply) []byte {
	u := reply.Usage
	usage := object{"input_tokens": u.Input, "output_tokens": 0, "cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite}
	content, stop := []object{}, "end_turn"
	message := object{"id": "msg_1", "type": "message", "role": "assistant", "model": request.Model, "content": content, "usage": usage}
	var out stream
	out.event("message_start", object{"message": message})
	add := func(whole, start object, deltas ...object) {
		index := len(content)
		content = append(content, whole)
		out.event("content_block_start", object{"index": index, "content_block": start})
		for _, delta := range deltas {
			out.event("content_block_delta", object{"index": index, "delta": delta})
		}
		out.event("content_block_stop", object{"index": index})
	}
	if reply.Reasoning != "" {
		signature := Sign(request.Model, reply.Reasoning)
		add(object{"type": "thinking", "thinking": reply.Reasoning, "signature": signature}, object{"type": "thinking", "thinking": "", "signature": ""},
			object{"type": "thinking_delta", "thinking": reply.Reasoning}, object{"type": "signature_delta", "signature": signature})
	}
	if reply.Text != "" {
		add(object{"type": "text", "text": reply.Text}, object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	for _, call := range reply.Calls {
		input := json.RawMessage(call.Arguments)
		if stop = "tool_use"; !json.Valid(input) {
			input = json.RawMessage("{}")
		}
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": input}, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}},
			object{"type": "input_json_delta", "partial_json": call.Arguments})
	}
	usage["output_tokens"], usage["output_tokens_details"] = u.Output, object{"thinking_tokens": u.Reasoning}
	if !request.Stream {
		message["content"], message["stop_reason"] = content, stop
		return encode(message)
	}
	if !reply.Hang {
		out.event("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": u.Output, "output_tokens_details": usage["output_tokens_details"]}})
		out.event("message_stop", object{})
	}
	return out
}

func responsesReply(request Request, reply Reply) []byte {
	output := []object{}
	response := object{"id": "resp_1", "object": "response", "created_at": 1, "model": request.Model, "status": "in_progress", "output": output}
	var out stream
	out.event("response.created", object{"response": response})
	add := func(item object, deltaKind, delta string) {
		index := len(output)
		item["id"], item["status"] = fmt.Sprintf("item_%d", index), "completed"
		output = append(output, item)
		out.event("response.output_item.added", object{"output_index": index, "item": object{"id": item["id"], "type": item["type"], "call_id": item["call_id"], "name": item["name"]}})
		out.event("response."+deltaKind+".delta", object{"output_index": index, "item_id": item["id"], "delta": delta})
		out.event("response.output_item.done", object{"output_index": index, "item": item})
	}
	if reply.Reasoning != "" {
		add(object{"type": "reasoning", "summary": []object{{"type": "summary_text", "text": reply.Reasoning}}, "encrypted_content": Sign(request.Model, reply.Reasoning)},
			"reasoning_summary_text", reply.Reasoning)
	}
	if reply.Text != "" {
		add(object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": reply.Text, "annotations": []object{}}}}, "output_text", reply.Text)
	}
	for _, call := range reply.Calls {
		add(object{"type": "function_call", "call_id": call.ID, "name": call.Name, "arguments": call.Arguments}, "function_call_arguments", call.Arguments)
	}
	u := reply.Usage
	input := u.Input + u.CacheRead + u.CacheWrite
	response["status"], response["output"], response["usage"] = "completed", output, object{
		"input_tokens": input, "output_tokens": u.Output, "total_tokens": input + u.Output,
		"input_tokens_details": object{"cached_tokens": u.CacheRead}, "output_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
	if !request.Stream {
		return encode(response)
	}
	if !reply.Hang {
		out.event("response.completed", object{"response": response})
	}
	return out
}
