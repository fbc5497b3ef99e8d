// Package plainjson writes JSON that leaves <, > and & alone. Escaped, they cost tokens and bytes,
// mislead a model that copies code, and hide from a search.
package plainjson

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Encode is for plain values and JSON that has been parsed. Anything else is a bug, and panics.
func Encode(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Sprintf("%T is not JSON: %v", value, err))
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
