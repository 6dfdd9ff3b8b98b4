package dialect

import (
	"slices"
	"strings"

	"codex-adapter/internal/turn"
)

// Effort returns the model's effort that is nearest to the one Codex chose, or "" to send none.
// A tie goes to the stronger, and only a request for no reasoning switches reasoning off.
func (t *Target) Effort(chosen string) string {
	if t.refuses(effortField) {
		return ""
	}
	if effort := t.spelling(chosen); effort != "" {
		return effort
	}
	wanted := slices.Index(turn.Efforts, chosen)
	if wanted < 0 {
		return ""
	}
	nearest, least := "", len(turn.Efforts)
	for rank, effort := range turn.Efforts {
		if distance := max(rank-wanted, wanted-rank); rank > 0 && distance <= least && t.spelling(effort) != "" {
			nearest, least = t.spelling(effort), distance
		}
	}
	return nearest
}

// spelling returns an effort in the letter case in which the model lists it, or "" if the model does not.
func (t *Target) spelling(effort string) string {
	if i := slices.IndexFunc(t.Efforts, func(own string) bool { return strings.EqualFold(own, effort) }); i >= 0 {
		return t.Efforts[i]
	}
	return ""
}
