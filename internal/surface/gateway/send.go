package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/store/outbox"
	"hermes/internal/surface/gateway/platform"
)

// head is how long the gateway leaves a letter to the process that posted it.
const head = 2 * time.Minute

// Send delivers letters for one platform itself, whether or not a gateway runs. What it cannot send
// for a passing reason stays in the outbox, for the gateway.
func Send(ctx context.Context, cfg *config.Config, adapters map[string]platform.New, box *outbox.Outbox, letters []*outbox.Letter) error {
	due := time.Now().Add(head)
	for _, letter := range letters {
		letter.Due = due
	}
	if err := box.Post(letters...); err != nil {
		return err
	}
	return deliver(ctx, cfg, adapters, box, letters)
}

// Flush delivers what waits in the outbox, for a profile that no gateway serves.
func Flush(ctx context.Context, cfg *config.Config, adapters map[string]platform.New, box *outbox.Outbox) error {
	chats, err := box.Due()
	for _, chat := range chats {
		for more := slices.Contains(cfg.Platforms.InUse(), chat.Platform); more; {
			letter, failure := box.Next(chat)
			if more = letter != nil; more {
				letter.Due = time.Now().Add(head)
				if more, failure = box.Hold(letter); more {
					failure = deliver(ctx, cfg, adapters, box, []*outbox.Letter{letter})
				}
			}
			more, err = more && failure == nil, errors.Join(err, failure)
		}
	}
	return err
}

// deliver sends letters of one platform before they are due for the gateway.
func deliver(ctx context.Context, cfg *config.Config, adapters map[string]platform.New, box *outbox.Outbox, letters []*outbox.Letter) error {
	masker := secret.New(cfg.Secrets())
	adapter, err := adapters[letters[0].Platform](platform.Options{Config: cfg})
	if err != nil {
		return masker.Error(err)
	}
	ctx, cancel := context.WithDeadline(ctx, letters[0].Due.Add(-time.Second))
	defer cancel()
	var failures error
	for _, letter := range letters {
		err := courier{adapter: adapter, outbox: box, tries: 3}.deliver(ctx, letter)
		if _, refused := errors.AsType[platform.Refusal](err); refused {
			failures = errors.Join(failures, fmt.Errorf("%s refused it: %w", letter.Platform, err), box.Fail(letter.ID, masker.Mask(err.Error())))
		} else if err != nil {
			failures = errors.Join(failures, fmt.Errorf("not sent yet: %w; it stays in the outbox, and the gateway will send it", err))
			break
		}
	}
	return masker.Error(failures)
}
