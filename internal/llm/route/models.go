package route

import "context"

// Models lists the models of the endpoint's server. It costs no tokens, so it is not metered.
func (r *Router) Models(ctx context.Context) ([]string, error) { return r.client.Models(ctx) }
