package profile

import (
	"context"
	"errors"
	"sync"

	"hermes/internal/store/session"
)

// indexMeanwhile works through a large backlog, as of a history that was just adopted, until stop is called.
func (p *Profile) indexMeanwhile() (stop func()) {
	waiting, _, err := p.Sessions.Backlog()
	if err != nil || waiting < session.LargeBacklog { // a search reports a damaged index
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var indexing sync.WaitGroup
	indexing.Go(func() {
		p.Log.Info("indexing the history for search", "messages", waiting)
		if err := p.Sessions.IndexAll(ctx, func(int, int) {}); err == nil {
			p.Log.Info("the history is indexed")
		} else if !errors.Is(err, context.Canceled) {
			p.Note("indexing the history", err)
		}
	})
	return func() {
		cancel()
		indexing.Wait()
	}
}
