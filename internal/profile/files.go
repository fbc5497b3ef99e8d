package profile

import (
	"context"
	"errors"
	"path"

	"hermes/internal/agent"
	"hermes/internal/host"
	"hermes/internal/toolset/sendtool"
	"hermes/internal/turn"
)

// These are for whoever has the conversation: between Sends, or when a turn's last event has come.

// Fetch reads a file that a reply names, within the caller's reach.
func (c *Chat) Fetch(ctx context.Context, input agent.Input, name string) (data []byte, err error) {
	attacher := sendtool.Attacher(name, &data)
	outcome, err := c.current().Call(ctx, input, turn.ToolCall{ID: "attach", Name: attacher.Name}, func(turn.Event) {}, attacher)
	if err == nil && outcome.Failure != "" {
		err = errors.New(outcome.Failure)
	}
	return data, err
}

// Deposit puts a file that the caller sent where their tools can read it, and returns its path there.
func (c *Chat) Deposit(ctx context.Context, input agent.Input, name string, data []byte) (string, error) {
	if err := c.ready(ctx, input); err != nil {
		return "", err
	}
	return c.current().Deposit(ctx, input.Caller, name, data)
}

func (p *Profile) documentCache(ctx context.Context) (cache string, err error) {
	cache = p.Config.Home.Path("cache")
	if remote, isRemote := p.backends[""].Host.(host.Remote); isRemote {
		_, cache, err = remote.Folders(ctx)
	}
	return path.Join(cache, "documents"), err
}

// Review lets the model note what is worth remembering of a session that is about to be left.
func (c *Chat) Review(ctx context.Context, input agent.Input) error {
	if err := c.ready(ctx, input); err != nil {
		return err
	}
	return c.current().Review(ctx, input.Caller)
}
