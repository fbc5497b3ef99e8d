// Package clarifytool lets the model put a question to the caller.
package clarifytool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"hermes/internal/tool"
)

//go:embed clarify.md
var description string

const (
	maxChoices = 4
	carryOn    = "take a safe default and say which, or stop and put the question in your reply"
)

type args struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitempty" jsonschema:"up to 4"`
}

type result struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices_offered,omitempty"`
	Response string   `json:"user_response"`
}

// New returns the clarify tool, which waits up to timeout for an answer.
func New(timeout time.Duration) tool.Tool {
	return tool.New("clarify", "clarify", description, func(_ context.Context, env *tool.Env, args args) (tool.Call, error) {
		if len(args.Choices) > maxChoices {
			return tool.Call{}, fmt.Errorf("offer at most %d choices", maxChoices)
		}
		run := func(ctx context.Context) (any, error) {
			if env.Asker == nil {
				return nil, errors.New("nobody is here to answer: " + carryOn)
			}
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			answer, err := env.Asker.Clarify(ctx, args.Question, args.Choices)
			if errors.Is(err, context.DeadlineExceeded) {
				return nil, fmt.Errorf("no answer came within %s (clarify.timeout): %s", timeout, carryOn)
			}
			return result{args.Question, args.Choices, answer}, err
		}
		return tool.Call{Summary: args.Question, Effects: []tool.Effect{{Kind: tool.Change}}, Run: run}, nil
	})
}
