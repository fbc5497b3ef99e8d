package llm

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"
)

// Models asks which models the server has, which costs no tokens.
func (c *Client) Models(ctx context.Context) (ids []string, err error) {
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
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if json.Unmarshal(body, &list) != nil {
		return nil, &Error{Class: BadReply, Endpoint: c.endpoint.String(), Words: "it is not a list of models"}
	}
	for _, model := range list.Data {
		ids = append(ids, model.ID)
	}
	return ids, nil
}
