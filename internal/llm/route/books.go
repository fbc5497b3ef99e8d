package route

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"hermes/internal/llm"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

// Books is where a chain accounts for its calls. Any of its parts may be nil.
type Books struct {
	// Admit may refuse an attempt. Priced tells whether that attempt's cost will be known.
	Admit  func(account usage.Account, model string, priced func() bool) error
	Record Meter
	// Recall and Keep hold what a server's catalogue said, so that not every start has to ask.
	Recall func(key string) (listing string)
	Keep   func(key, listing string)
}

// Meter records an attempt that succeeded, reported usage or began its reply. Its error ends the call.
type Meter func(usage.Call) error

type accountKey struct{}

// WithAccount charges the calls made under ctx to account. The first account stays, so that
// a sub-agent's calls count against the budget of the session that started it.
func WithAccount(ctx context.Context, account usage.Account) context.Context {
	if ctx.Value(accountKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, accountKey{}, account)
}

// AccountOf returns who pays for what is done under ctx.
func AccountOf(ctx context.Context) usage.Account {
	account, _ := ctx.Value(accountKey{}).(usage.Account)
	return account
}

func accountOf(ctx context.Context, call Call) usage.Account {
	account := AccountOf(ctx)
	account.Session = cmp.Or(account.Session, call.Session)
	return account
}

func (r *Router) admit(ctx context.Context, call Call) error {
	if r.books.Admit == nil {
		return nil
	}
	return r.books.Admit(accountOf(ctx, call), r.endpoint.Model, func() bool { return r.endpoint.Price != nil || r.listing(ctx).Price != nil })
}

// record prices an attempt and hands it to the meter.
func (r *Router) record(ctx context.Context, call Call, draft *llm.Draft, requestBytes int, succeeded bool) error {
	if r.meter == nil || !succeeded && draft.Usage == (turn.Usage{}) && draft.Size() == 0 {
		return nil
	}
	entry := usage.Call{
		Account: accountOf(ctx, call), Own: call.Session, Task: call.Task,
		Provider: r.endpoint.Provider, Model: r.endpoint.Model, BaseURL: r.endpoint.PublicURL(), Usage: draft.Usage,
	}
	if entry.Estimated = draft.Usage.Tokens() == 0; entry.Estimated { // or no budget would ever bite
		entry.Usage.Input, entry.Usage.Output = requestBytes/bytesPerToken, draft.Size()/bytesPerToken
	}
	price := r.endpoint.Price
	switch {
	case draft.Billed:
		entry.PricedBy = usage.ByProvider
	case price != nil:
		entry.PricedBy = usage.ByConfig
	case r.books.Keep != nil:
		if price = r.listing(ctx).Price; price != nil {
			entry.PricedBy = usage.ByCatalogue
		}
	}
	if u := &entry.Usage; price != nil && !draft.Billed {
		u.Cost = (float64(u.Input)*price.Input + float64(u.Output)*price.Output +
			float64(u.CacheRead)*cmp.Or(price.CacheRead, price.Input) + float64(u.CacheWrite)*cmp.Or(price.CacheWrite, price.Input)) / 1e6
		draft.Usage.Cost = u.Cost
	}
	return r.meter(entry)
}

const catalogueTimeout = 3 * time.Second

// listing returns what the server's catalogue says of the model, asking until it has answered once.
func (r *Router) listing(ctx context.Context) llm.Listing {
	r.listingMu.Lock()
	defer r.listingMu.Unlock()
	if r.listed != nil {
		return *r.listed
	}
	listing, key := llm.Listing{}, r.endpoint.String()
	if r.books.Recall == nil || json.Unmarshal([]byte(r.books.Recall(key)), &listing) != nil {
		asking, cancel := context.WithTimeout(ctx, catalogueTimeout)
		defer cancel()
		listings, err := r.client.Models(asking) // many servers have no catalogue, and then nothing is known
		if i := slices.IndexFunc(listings, func(l llm.Listing) bool { return l.Is(r.endpoint.Model) }); i >= 0 {
			listing = listings[i]
		}
		// A passing failure says nothing of the model. A timeout is kept even so, or each call would wait.
		failure, _ := errors.AsType[*llm.Error](err)
		if ctx.Err() != nil || failure != nil && failure.Class.Transient() && failure.Status > 0 && failure.Status != http.StatusNotImplemented {
			return listing
		}
		if encoded, err := json.Marshal(listing); err == nil && r.books.Keep != nil {
			r.books.Keep(key, string(encoded))
		}
	}
	r.listed = &listing
	return listing
}

// Models lists the models of the endpoint's server. It costs no tokens, so it is not metered.
func (r *Router) Models(ctx context.Context) ([]llm.Listing, error) { return r.client.Models(ctx) }
