package ssh

import (
	"context"

	"hermes/internal/host"
)

// Program implements host.Remote. It checks the copy each time.
func (h *Host) Program(ctx context.Context) (string, error) {
	facts, err := h.Facts(ctx)
	if err != nil {
		return "", err
	}
	return h.installer.Install(ctx, facts, cacheOf(facts), func(ctx context.Context, command host.Command) (host.Process, error) {
		return h.start(ctx, command, "")
	})
}
