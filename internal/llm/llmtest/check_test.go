package llmtest

import (
	"strings"
	"testing"
)

func TestRequestsThatVendorsRefuseAreInvalid(t *testing.T) {
	const (
		user   = `{"role":"user","content":"a"},`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]},`
		result = `{"role":"tool","tool_call_id":"a","content":"x"},`
		use    = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},`
	)
	for _, c := range []struct{ wire, history, want string }{
		{Chat, user + call + user, "no result"},
		{Chat, user + result, "answers no tool call"},
		{Chat, user + call + result + call + result, "repeated"},
		{Chat, user + strings.Replace(call, "{}", "{", 1) + result, "JSON object"},
		{Chat, user + `{"role":"assistant","content":" "},` + user, "empty"},
		{Messages, user + use + `{"role":"user","content":[{"type":"text","text":"a"},{"type":"tool_result","tool_use_id":"a"}]}`, "must come first"},
		{Messages, user + strings.Replace(use, `"a"`, `"a:0"`, 1), "malformed"},
		{Messages, user + strings.Replace(use, "[", `[{"type":"text","text":""},`, 1), "non-whitespace"},
		{Messages, user + strings.Replace(use, "[", `[{"type":"thinking","signature":"x"},`, 1), "signature"},
		{Responses, user + `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"}`, "no result"},
		{Responses, user + `{"role":"assistant","content":[{"type":"input_text","text":"a"}]},` + user, "no block"},
	} {
		history := strings.TrimSuffix(c.history, ",")
		err := Parse(c.wire, []byte(`{"model":"m","max_tokens":1,"messages":[`+history+`],"input":[`+history+`]}`)).Invalid
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s: got %v, want %q", c.wire, history, err, c.want)
		}
	}
}
