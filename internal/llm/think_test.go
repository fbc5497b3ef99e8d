package llm

import (
	"testing"

	"hermes/internal/turn"
)

func TestInlineReasoningStaysOutOfTheReply(t *testing.T) {
	for _, c := range []struct{ content, text, reasoning string }{
		{"\n<think>hm</think>\n\nYes.", "Yes.", "hm"},
		{"<thinking>a</thinking><think>b</think>Yes.", "Yes.", "ab"},
		{"<think>never closed</th", "", "never closed</th"},
		{"<think>about `</think>` and `x`</think>Yes.", "Yes.", "about `</think>` and `x`"},
		{"hm\n</think>\n\nYes.", "Yes.", "hm\n"},
		{"a ` stray\nhm.</think>Yes.", "Yes.", "a ` stray\nhm."},
		{"</think>Yes.", "Yes.", ""},
		{"<think>hm</think>It ends at</think>.", "It ends at</think>.", "hm"},
		{content: "Close it with `</think>`."},
		{content: "Close it with </think> at the end."},
		{content: "```\nhm\n</think>\n```\nLike so."},
		{content: "For example <think>hm</think> is hidden."},
		{content: "<th"},
		{content: "<table> 1 < 2 </t"},
	} {
		if c.text+c.reasoning == "" {
			c.text = c.content
		}
		for size := 1; size <= len(c.content); size++ {
			for _, held := range []bool{false, true} {
				var shown string
				d := Draft{ThinksFirst: held, Emit: func(e turn.Event) {
					switch e.Kind {
					case turn.EventText:
						shown += e.Text
					case turn.EventRetry:
						shown = ""
					}
				}}
				for i := 0; i < len(c.content); i += size {
					d.AddText(c.content[i:min(i+size, len(c.content))])
				}
				if m := d.Message("m", nil); m.Text != c.text || shown != c.text || m.Reasoning.Text != c.reasoning {
					t.Fatalf("%q in pieces of %d: text %q, shown %q, reasoning %q", c.content, size, m.Text, shown, m.Reasoning.Text)
				}
			}
		}
	}
}
