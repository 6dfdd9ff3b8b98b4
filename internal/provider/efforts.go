package provider

import (
	"fmt"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
)

// ReadEfforts returns the user's list of efforts in lower case. It refuses a name that is neither Codex's nor among the
// model's own.
func ReadEfforts(typed, own []string) ([]string, error) {
	efforts := slices.Clone(typed)
	for i, effort := range efforts {
		if !turn.IsEffort(effort, own) {
			return nil, fmt.Errorf("efforts may hold only these: %s", strings.Join(weakestFirst(slices.Concat(turn.Efforts, own)), ", "))
		}
		efforts[i] = strings.ToLower(effort)
	}
	return efforts, nil
}
