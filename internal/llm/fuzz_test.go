package llm_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"hermes/internal/llm"
	"hermes/internal/llm/anthropic"
	"hermes/internal/llm/openai"
	"hermes/internal/llm/responses"
	"hermes/internal/turn"
)

// FuzzAnyStreamGivesAMessageThatCanBeSentBack takes one event a line.
func FuzzAnyStreamGivesAMessageThatCanBeSentBack(f *testing.F) {
	f.Add([]byte(`{"choices":[{"delta":{"content":"<think>a</th","reasoning_details":[{"type":"reasoning.text","text":"a","index":0}],"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{}{}"}}]},"finish_reason":"stop"}]}`))
	f.Add([]byte(`{"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"a","name":"f"}}
{"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{"}}
{"type":"content_block_start","index":1,"content_block":{"type":"thinking"}}
{"type":"content_block_delta","index":1,"delta":{"type":"signature_delta","signature":"s"}}
{"type":"content_block_stop","index":1}
{"type":"message_stop"}`))
	f.Add([]byte(`{"type":"response.output_item.done","output_index":0,"item":{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}}
{"type":"response.completed","response":{"output":[{"type":"reasoning","encrypted_content":"e"}]}}`))
	wires := []llm.Wire{openai.Wire{}, anthropic.Wire{}, responses.Wire{}}
	f.Fuzz(func(t *testing.T, stream []byte) {
		for _, wire := range wires {
			draft := &llm.Draft{Emit: func(turn.Event) {}}
			decoder := wire.Decoder(draft)
			for event := range bytes.Lines(stream) {
				if last, err := decoder.Event(event); last || err != nil {
					break
				}
			}
			message, ids := draft.Message("m", nil), map[string]bool{"": true}
			for _, call := range message.Calls {
				if ids[call.ID] {
					t.Fatalf("%T: the id %q cannot be answered", wire, call.ID)
				}
				ids[call.ID] = true
			}
			for _, next := range wires {
				if _, err := json.Marshal(next.Encode([]turn.Message{message})); err != nil {
					t.Fatalf("from %T to %T: %v", wire, next, err)
				}
			}
		}
	})
}
