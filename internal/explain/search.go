package explain

import (
	"strings"

	"codex-adapter/internal/journal"
)

// Text returns what a search looks through: all that the request's row and its details show. It lacks only
// role-model's account of the routing, which is not in the journal.
func Text(r journal.Record) string {
	row := List(r)
	parts := append([]string{row.Began, row.Note, row.Cached, row.Cost, r.Provider}, row.Tags...)
	for _, fact := range describe(r).Facts {
		parts = append(parts, fact.Label, fact.Text)
	}
	for _, attempt := range r.AllAttempts() {
		parts = append(parts, string(attempt.Cause)) // as --json spells it
	}
	return strings.Join(parts, " ")
}
