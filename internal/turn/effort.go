package turn

import (
	"slices"
	"strings"
)

// IsEffort reports whether a name, in any letter case, is one of Codex's efforts or of a model's own.
func IsEffort(name string, own []string) bool {
	same := func(effort string) bool { return strings.EqualFold(effort, name) }
	return slices.ContainsFunc(Efforts, same) || slices.ContainsFunc(own, same)
}
