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
	done := make(chan error, 1)
	go func() {
		reply, err := r.Titler.Complete(ctx, route.Call{Session: r.ID, Task: "title_generation", Request: llm.Request{
			System:   titlePrompt,
			Messages: []turn.Message{{From: turn.User, Text: fmt.Sprintf("%.1000s", text)}},
		}})
		if err == nil {
			err = r.Sessions.SuggestTitle(r.ID, strings.Trim(reply.Message.Text, "\"“”#* \n"))
		}
		done <- err
	}()
	return func() {
		if err := <-done; err != nil && ctx.Err() == nil {
			r.notice("auxiliary.title_generation failed, so the title comes from the first message: " + err.Error())
		}
	}
}
