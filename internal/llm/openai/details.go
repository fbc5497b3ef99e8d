package openai

import (
	"encoding/json"
	"maps"
	"strings"
)

// details joins OpenRouter's streamed reasoning_details into the blocks that were signed.
// Members stay raw, since those that we do not know must go back too.
type details []*detail

type detail struct {
	members map[string]json.RawMessage
	key     string // the member that arrives in pieces, if any
	text    strings.Builder
}

// add takes one fragment and returns how many bytes it adds.
func (d *details) add(fragment json.RawMessage) int {
	var members map[string]json.RawMessage
	if json.Unmarshal(fragment, &members) != nil || members == nil {
		return 0
	}
	var key, piece string
	switch string(members["type"]) {
	case `"reasoning.text"`:
		key = "text"
	case `"reasoning.summary"`:
		key = "summary"
	}
	_ = json.Unmarshal(members[key], &piece) // absent beside a signature
	if n := len(*d); n > 0 && key != "" {
		if last := (*d)[n-1]; last.key == key && string(last.members["index"]) == string(members["index"]) && len(last.members["signature"]) <= len("null") {
			maps.Copy(last.members, members)
			last.text.WriteString(piece)
			return len(piece)
		}
	}
	block := &detail{members: members, key: key}
	block.text.WriteString(piece)
	*d = append(*d, block)
	return len(fragment)
}

func (d details) list() []json.RawMessage {
	var blocks []json.RawMessage
	for _, block := range d {
		if block.key != "" {
			block.members[block.key], _ = json.Marshal(block.text.String())
		}
		encoded, _ := json.Marshal(block.members) // they were decoded from valid JSON
		blocks = append(blocks, encoded)
	}
	return blocks
}
