package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"

	"hermes/internal/config"
)

// Listing is what a server's catalogue says of a model.
type Listing struct {
	ID     string
	Window int           // 0 if it does not say
	Price  *config.Price // nil likewise
}

// Is allows for the ways in which Ollama and Gemini spell a model's name.
func (l Listing) Is(model string) bool {
	return l.ID == model || l.ID == model+":latest" || l.ID == "models/"+model
}

// listed is the union of the servers' spellings.
type listed struct {
	ID            string `json:"id"`
	ContextLength int    `json:"context_length"`
	ContextWindow int    `json:"context_window"`
	MaxModelLen   int    `json:"max_model_len"`
	MaxInput      int    `json:"max_input_tokens"`
	Meta          struct {
		Served int `json:"n_ctx"`
	} `json:"meta"`
	Pricing struct { // dollars a token
		Prompt     json.Number `json:"prompt"`
		Completion json.Number `json:"completion"`
		CacheRead  json.Number `json:"input_cache_read"`
		CacheWrite json.Number `json:"input_cache_write"`
	} `json:"pricing"`
}

func (l listed) listing() Listing {
	listing := Listing{ID: l.ID, Window: cmp.Or(l.Meta.Served, l.MaxModelLen, l.MaxInput, l.ContextLength, l.ContextWindow)}
	perMillion := func(price json.Number) float64 {
		dollars, _ := price.Float64()
		return dollars * 1e6
	}
	// A router of models gives -1. No model costs a cent a token, so that is some other unit.
	if p := l.Pricing; p.Prompt != "" && p.Completion != "" && perMillion(p.Prompt) >= 0 && perMillion(p.Completion) < 10_000 {
		listing.Price = &config.Price{Input: perMillion(p.Prompt), Output: perMillion(p.Completion), CacheRead: perMillion(p.CacheRead), CacheWrite: perMillion(p.CacheWrite)}
	}
	return listing
}

// Models asks which models the server has, which costs no tokens.
func (c *Client) Models(ctx context.Context) (listings []Listing, err error) {
	if c.broken != nil {
		return nil, c.broken
	}
	base, err := url.Parse(c.endpoint.BaseURL)
	if err != nil {
		return nil, c.diagnose(err)
	}
	version := ""
	if c.wire.Address(c.endpoint, http.Header{}) == "/v1/messages" {
		version = "v1"
	}
	body, err := c.Get(ctx, path.Join("/", base.Path, version, "models"))
	if err != nil {
		return nil, err
	}
	var list struct {
		Data []json.RawMessage `json:"data"`
	}
	if json.Unmarshal(body, &list) != nil {
		return nil, &Error{Class: BadReply, Endpoint: c.endpoint.String(), Words: "it is not a list of models"}
	}
	for _, entry := range list.Data {
		var model listed
		_ = json.Unmarshal(entry, &model) // a member of another type stays blank
		listings = append(listings, model.listing())
	}
	return listings, nil
}
