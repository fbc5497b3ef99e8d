package vercel

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"hermes/internal/host/cloud"
)

// command is a cloud.Wire.
type command struct {
	*Driver
	session, id string
	sent        int
}

func (d *Driver) open(ctx context.Context, session string, args []string) (cloud.Wire, error) {
	request := struct {
		Command string   `json:"command"`
		Args    []string `json:"args"`
		Env     struct{} `json:"env"`
		Sudo    bool     `json:"sudo"`
		Stdin   bool     `json:"attachStdin"`
	}{Command: args[0], Args: args[1:], Stdin: true}
	var started struct{ Command struct{ ID string } }
	if err := d.api.Once(ctx, http.MethodPost, d.inSession(session, "/cmd"), request, &started); err != nil {
		return nil, err
	}
	return &command{Driver: d, session: session, id: started.Command.ID}, nil
}

func (c *command) path(rest string) string { return c.inSession(c.session, "/cmd/"+c.id+rest) }

// Send can be repeated: the service drops what it already has of that offset.
func (c *command) Send(ctx context.Context, text string) error {
	request := struct {
		Data   []byte `json:"data"`
		Offset int    `json:"offset"`
	}{[]byte(text), c.sent}
	c.sent += len(text)
	for {
		// A timeout only says that the command is not reading yet.
		if err := c.api.Call(ctx, http.MethodPost, c.path("/stdin"), request, nil); cloud.Status(err) != http.StatusGatewayTimeout || ctx.Err() != nil {
			return err
		}
	}
}

func (c *command) Follow(ctx context.Context, output io.Writer) error {
	response, err := c.api.Open(ctx, http.MethodGet, c.path("/logs"), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); ; {
		var line struct {
			Stream string
			Data   json.RawMessage
		}
		if err := lines.Decode(&line); err != nil {
			return err
		}
		if line.Stream == "error" {
			refusal := cloud.Refusal{Status: http.StatusGone}
			_ = json.Unmarshal(line.Data, &refusal) // it is a failure, whatever it says
			return refusal
		}
		var text string
		if err = json.Unmarshal(line.Data, &text); err == nil {
			_, err = io.WriteString(output, text)
		}
		if err != nil {
			return err
		}
	}
}

// Release ends the input, which is all that the relay still waits for.
func (c *command) Release(ctx context.Context) error {
	return c.api.Once(ctx, http.MethodPost, c.path("/stdin"), map[string]bool{"close": true}, nil)
}
