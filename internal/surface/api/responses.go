package api

import (
	"encoding/json"
	"net/http"
	"slices"

	"hermes/internal/store/statedb"
)

const responsePrefix = "resp_"

// input is a string, or a list of items.
type input []entry

func (in *input) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]entry)(in))
	}
	*in = input{{Role: "user"}}
	return json.Unmarshal(data, &(*in)[0].Content)
}

// conversation is a name, or an object that holds one.
type conversation struct{ ID string }

func (c *conversation) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.ID)
	}
	return json.Unmarshal(data, (*struct{ ID string })(c))
}

func createResponse(r *request) error {
	asked := struct {
		Model        string       `json:"model"`
		Input        input        `json:"input"`
		Instructions content      `json:"instructions"`
		Previous     string       `json:"previous_response_id"`
		Conversation conversation `json:"conversation"`
		Stream       bool         `json:"stream"`
		Store        bool         `json:"store"`
		Background   bool         `json:"background"`
	}{Store: true}
	body, err := r.read(&asked, &asked.Model)
	if err != nil {
		return err
	}
	c, err := newCall(r, body, slices.Insert(asked.Input, 0, entry{Role: "system", Content: asked.Instructions}), asked.Stream)
	switch {
	case err != nil:
		return err
	case asked.Background:
		return invalid("background responses are not supported: keep the connection open, with stream if the turn is long")
	case asked.Previous != "" && asked.Conversation.ID != "":
		return invalid("give previous_response_id or conversation, not both")
	}
	c.previous, c.conversation, c.keep = asked.Previous, asked.Conversation.ID, asked.Store
	return answer(r, c, &responsesDialect{wire: r.wire})
}

// storedResponse shows or deletes a response, in whichever of the key's profiles has it.
func storedResponse(r *request) error {
	id := r.PathValue("id")
	for _, o := range r.offers {
		found, err := o.takeResponse(id, ownerOf(r.caller), r.Method == http.MethodDelete)
		switch {
		case err != nil:
			return err
		case found == nil:
			continue
		case r.Method == http.MethodDelete:
			r.wire.json(http.StatusOK, struct {
				ID      string `json:"id"`
				Object  string `json:"object"`
				Deleted bool   `json:"deleted"`
			}{id, "response", true})
		default:
			r.wire.json(http.StatusOK, responseOf(found))
		}
		return nil
	}
	return noResponse(id)
}

func (s *service) takeResponse(id, owner string, forget bool) (found *reply, _ error) {
	p, leave, err := s.enter()
	if err != nil {
		return nil, err
	}
	defer leave()
	b, err := s.openBooks(p)
	if err != nil {
		return nil, err
	}
	err = b.Write(func(tx *statedb.Tx) error {
		if found = readReply(tx, id, owner); found != nil && forget {
			forgetReply(tx, id)
		}
		return nil
	})
	return found, err
}
