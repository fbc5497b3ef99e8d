// Package sendtool is send_message, and what all who send share: targets and MEDIA: tags.
package sendtool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"hermes/internal/guard/secret"
	"hermes/internal/store/outbox"
	"hermes/internal/tool"
)

//go:embed send_message.md
var description string

// patience is how long a call waits to hear that the gateway has sent its message.
const patience = 5 * time.Second

type args struct {
	Action  string `json:"action,omitempty" jsonschema:"send (default) or list"`
	Target  string `json:"target,omitempty"`
	Message string `json:"message,omitempty"`
}

type result struct {
	Status  string  `json:"status,omitempty"`
	Target  string  `json:"target,omitempty"`
	Targets []Entry `json:"targets,omitzero"`
}

// New returns the send_message tool. Open gives it the stores when it is first called.
func New(open func() (Directory, *outbox.Outbox, error), masker *secret.Masker) tool.Tool {
	t := tool.New("messaging", "send_message", description, func(ctx context.Context, env *tool.Env, args args) (tool.Call, error) {
		directory, box, err := open()
		switch {
		case err != nil:
			return tool.Call{}, err
		case args.Action == "list":
			return tool.Call{Summary: "list", Run: func(context.Context) (any, error) {
				entries, err := directory.List()
				return result{Targets: append([]Entry{}, entries...)}, err
			}}, nil
		case args.Action != "" && args.Action != "send" || strings.TrimSpace(args.Message) == "":
			return tool.Call{}, errors.New(`give a message to send, or the action "list"`)
		}
		to, err := directory.Resolve(args.Target)
		message := Parse(masker.Mask(args.Message))
		if err := errors.Join(err, message.Check()); err != nil {
			return tool.Call{}, err
		}
		var reads []tool.Effect
		for _, name := range message.Paths {
			effect, err := env.Locate(ctx, name)
			if err != nil {
				return tool.Call{}, err
			}
			reads = append(reads, effect)
		}
		return tool.Call{Summary: to.String(), Effects: append([]tool.Effect{{Kind: tool.Change}}, reads...), Run: func(ctx context.Context) (any, error) {
			var letters []*outbox.Letter
			if message.Text != "" {
				letters = append(letters, &outbox.Letter{Address: to, Text: message.Text})
			}
			for i, effect := range reads {
				data, err := read(ctx, env, effect)
				if err != nil {
					return nil, fmt.Errorf("nothing was sent: %w", err)
				}
				letters = append(letters, &outbox.Letter{Address: to, File: message.File(message.Paths[i], data)})
			}
			status, err := post(ctx, box, letters)
			return result{Status: status, Target: to.String()}, err
		}}, nil
	})
	t.OnDemand = true
	return t
}

func post(ctx context.Context, box *outbox.Outbox, letters []*outbox.Letter) (status string, err error) {
	if err := box.Post(letters...); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for poll := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-poll {
		switch unsent, failures, err := box.Fate(letters[0].ID, letters[len(letters)-1].ID); {
		case err != nil:
			return "", err
		case len(failures) > 0:
			return "", errors.New("the platform refused it: " + strings.Join(failures, "; "))
		case unsent == 0:
			return "sent", nil
		}
	}
	return "stored but not sent yet: the gateway sends it as soon as it runs and reaches the platform. Do not send it again", nil
}
