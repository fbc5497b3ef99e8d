package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"hermes/internal/turn"
)

// terminalAsker puts questions to the person at the terminal.
type terminalAsker struct{ *app }

func (t terminalAsker) Approve(ctx context.Context, request turn.Approval) (turn.Answer, error) {
	choices := "[o]nce, its kind for this [s]ession, this very one [a]lways, or [d]eny"
	if request.Exact {
		choices = "[o]nce, this very one for the [s]ession or [a]lways, or [d]eny"
	}
	if request.OnceOnly {
		choices = "[o]nce or [d]eny"
	}
	if deadline, ok := ctx.Deadline(); ok {
		choices += fmt.Sprintf(" (denied in %s)", time.Until(deadline).Round(time.Second))
	}
	place := request.Host
	if request.Dir != "" {
		place += ", in " + request.Dir
	}
	answer, err := t.ask(ctx, fmt.Sprintf("\nApproval needed on host %s\n  | %s\nReason: %s\nAllow %s? ",
		clip(visible(place), 1000), strings.ReplaceAll(visible(request.Action), "\n", "\n  | "), clip(request.Reason, 1000), choices))
	decision := turn.Deny
	switch strings.ToLower(answer) {
	case "o", "once", "y", "yes":
		decision = turn.Once
	case "s", "session":
		decision = turn.ForSession
	case "a", "always":
		decision = turn.Always
	}
	return turn.Answer{Decision: decision, By: localCaller().ID}, err
}

// Password implements turn.PasswordAsker.
func (t terminalAsker) Password(ctx context.Context, prompt string) (string, error) {
	return t.askHidden(ctx, plain(prompt)+": ")
}

func (t terminalAsker) Clarify(ctx context.Context, question string, choices []string) (string, error) {
	text := "\n" + plain(question) + "\n"
	for i, choice := range choices {
		text += fmt.Sprintf("  %d. %s\n", i+1, plain(choice))
	}
	answer, err := t.ask(ctx, text+"Your answer: ")
	if n, notNumber := strconv.Atoi(answer); notNumber == nil && n >= 1 && n <= len(choices) {
		answer = choices[n-1]
	}
	return answer, err
}
