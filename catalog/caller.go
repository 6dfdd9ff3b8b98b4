package catalog

import "codex-adapter/internal/exchange"

// Allows reports whether the exchange's caller may send anything on this route. A route that carries a stored key
// is only for callers that have the secret. A model's own headers count as a key, because they may hold one.
func (r *Route) Allows(x *exchange.Exchange) bool {
	carriesKey := r.Provider.HasCredentials() || len(r.Headers) > 0
	return !carriesKey || x.From.MaySpend(x.Settings)
}
