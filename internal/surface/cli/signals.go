package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// stopSignals are those that end a command in good order.
func (a *app) stopSignals() []os.Signal {
	if a.underNohup {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// untilSignalled ends at the first signal. A second ends the process.
func (a *app) untilSignalled(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, a.stopSignals()...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// untilPeerLeaves lets a server on standard output clean up, whether it is signalled or its pipe breaks.
func (a *app) untilPeerLeaves(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return a.untilSignalled(ctx)
}
