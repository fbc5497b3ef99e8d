package feishu

import (
	"cmp"
	"fmt"
	"strings"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/text/plainjson"
)

// element is a component of a card, in version 2.0 of its JSON.
type element struct {
	Tag       string     `json:"tag"`
	Content   string     `json:"content,omitempty"`
	Text      *element   `json:"text,omitempty"`
	FlexMode  string     `json:"flex_mode,omitempty"`
	Columns   []element  `json:"columns,omitempty"`
	Elements  []element  `json:"elements,omitempty"`
	Behaviors []behavior `json:"behaviors,omitempty"`
}

type behavior struct {
	Type  string      `json:"type"`
	Value buttonValue `json:"value"`
}

// buttonValue comes back with a click, which does not itself name the thread.
type buttonValue struct {
	Data   string `json:"data"`
	Thread string `json:"thread,omitempty"`
}

// content is what a message is made of.
type content struct {
	Type string `json:"msg_type,omitempty"`
	JSON string `json:"content"`
}

func plainText(text string) *element { return &element{Tag: "plain_text", Content: text} }

func card(body element, to platform.Target, message platform.Outgoing) content {
	var c struct {
		Schema string `json:"schema"`
		Config struct {
			Shared  bool `json:"update_multi"`
			Summary struct {
				Content string `json:"content"`
			} `json:"summary"`
		} `json:"config"`
		Body struct {
			Elements []element `json:"elements"`
		} `json:"body"`
	}
	c.Schema, c.Config.Shared, c.Body.Elements = "2.0", true, []element{body}
	c.Config.Summary.Content = fmt.Sprintf("%.80s", defuse(message.Plain)) // for notifications and the list of chats
	row := element{Tag: "column_set", FlexMode: "flow"}
	for _, b := range message.Buttons {
		button := element{Tag: "button", Text: plainText(fmt.Sprintf("%.100s", b.Label)), Behaviors: []behavior{{"callback", buttonValue{b.Data, to.Thread}}}}
		row.Columns = append(row.Columns, element{Tag: "column", Elements: []element{button}})
	}
	if len(row.Columns) > 0 {
		c.Body.Elements = append(c.Body.Elements, row)
	}
	return content{"interactive", string(plainjson.Encode(c))}
}

// offer tries each way to show a message, the best first, until one is not refused. A card comes
// first even for a few words: a text message can be edited only twenty times, and takes no buttons.
func offer(to platform.Target, message platform.Outgoing, editing bool, try func(content) error) error {
	plain := defuse(cmp.Or(message.Plain, message.Markup))
	if strings.TrimSpace(plain) == "" {
		return platform.Refusal{Err: errBlank}
	}
	var forms []content
	if message.Markup != "" {
		forms = append(forms, card(element{Tag: "markdown", Content: defuse(message.Markup)}, to, message))
	}
	if strings.Contains(message.Markup, "\n| --- ") {
		forms = append(forms, card(element{Tag: "markdown", Content: defuse(tablesAsCode(message.Markup))}, to, message))
	}
	if editing || len(forms) == 0 || len(message.Buttons) > 0 {
		forms = append(forms, card(element{Tag: "div", Text: plainText(plain)}, to, message))
	}
	var err error
	for _, form := range append(forms, content{"text", string(plainjson.Encode(map[string]string{"text": plain}))}) {
		if err = try(form); !refused(err) {
			break
		}
	}
	return err
}
