package explain

import (
	"fmt"

	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
)

// MissCost says what it probably cost that a provider read the same tokens again.
func MissCost(miss journal.CacheMiss) string {
	again := display.Count(miss.Tokens) + " tokens were read again"
	switch {
	case miss.Extra > 0:
		return fmt.Sprintf("%s, which cost about %s more than cache hits would have", again, display.Dollars(miss.Extra))
	case miss.Cost > 0:
		return fmt.Sprintf("%s for about %s; the model's cache price is not known, but a cache usually saves half of that or more",
			again, display.Dollars(miss.Cost))
	case miss.Unpriced:
		return again + ", at a price that is not known"
	}
	return again + ", which cost time but no money"
}

// CacheFix says what to do about a model whose provider reports no cache hits.
func CacheFix(model string) string {
	return fmt.Sprintf(`check that the provider caches this model's prompts and reports its hits; `+
		`if a gateway renames Claude or Qwen, run "codex-adapter models set %s family=claude" (or qwen)`, model)
}

// noCachePrice warns that an estimate counts cached tokens at the full price. The subject names that estimate.
func noCachePrice(subject, model string) string {
	return fmt.Sprintf(`%s may be too high: no cache price was known, so cached tokens were counted at the full price. `+
		`To set one, run "codex-adapter models set %s cache_read_price=N"`, subject, model)
}
