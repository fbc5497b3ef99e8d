package llm

import (
	"encoding/json"
	"slices"
)

// CacheField is the member that marks the end of a part for Claude to cache.
const CacheField = "cache_control"

// cachedMessages and the system prompt make the four marks that Claude allows.
const cachedMessages = 3

// Marker is a Wire that can mark messages for caching.
type Marker interface {
	// Mark returns one of Encode's entries with the mark on it, or false if it has no place for one.
	Mark(entry any, mark json.RawMessage) (any, bool)
}

// CacheMark is the value of CacheField for an endpoint, or nil if it takes none.
func (e Endpoint) CacheMark() json.RawMessage {
	switch e.CacheTTL {
	case "":
		return nil
	case "1h":
		return json.RawMessage(`{"type":"ephemeral","ttl":"1h"}`)
	}
	return json.RawMessage(`{"type":"ephemeral"}`)
}

// marked returns a history with its last messages marked. The marks move on with each request,
// so they stay out of the memo.
func marked(wire Wire, memo Memo, mark json.RawMessage) (_ Memo, err error) {
	marker, canMark := wire.(Marker)
	if !canMark || mark == nil {
		return memo, nil
	}
	memo = slices.Clone(memo)
	for side, left := len(memo)-1, cachedMessages; side >= 0 && left > 0; side-- {
		entries := wire.Encode(memo[side].messages)
		for i := len(entries) - 1; i >= 0 && left > 0; i-- {
			if entry, ok := marker.Mark(entries[i], mark); ok {
				entries[i] = entry
				left--
			}
		}
		if memo[side].json, err = encodeEntries(entries); err != nil {
			return nil, err
		}
	}
	return memo, nil
}
