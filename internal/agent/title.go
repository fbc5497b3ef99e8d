package agent

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"hermes/internal/llm"
	"hermes/internal/llm/route"
	"hermes/internal/turn"
)

//go:embed title.md
var titlePrompt string

// title asks the side model for a better title while the turn runs. If that fails, the one
// taken from the first message stays.
func (r *run) title(ctx context.Context, text string) (wait func()) {
	done, agent := make(chan error, 1), r.Agent // a reload may give the turn another
	ask := func() error {
		reply, err := agent.Titler.Complete(ctx, route.Call{Session: r.ID, Task: "title_generation", Request: llm.Request{
			System:   titlePrompt,
			Messages: []turn.Message{{From: turn.User, Text: fmt.Sprintf("%.1000s", text)}},
		}})
		if err == nil {
			err = agent.Sessions.SuggestTitle(r.ID, strings.Trim(reply.Message.Text, "\"“”#* \n"))
		}
		return err
	}
	go func() { done <- agent.Contain(ask) }()
	return func() {
		if err := <-done; err != nil && ctx.Err() == nil {
			r.notice("auxiliary.title_generation failed, so the title comes from the first message: " + err.Error())
		}
	}
}
