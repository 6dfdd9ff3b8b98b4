// Package version names this build and the Codex releases that it is tested with.
package version

import (
	"fmt"
	"slices"
)

// Adapter is this program's version. A release build sets it with the linker's -X flag.
var Adapter = "0.4.0"

// The range of Codex releases that the journeys pass on. The tests fetch NewestCodex.
// Before OldestCodex, Codex drops the encrypted_content of calls, which holds search evidence and providers' signatures.
const (
	OldestCodex = "0.163.0"
	NewestCodex = "0.177.4"
)

// Compare orders two versions of Codex by their three numbers. A version that cannot be read counts as the oldest.
func Compare(a, b string) int { return slices.Compare(numbers(a), numbers(b)) }

func numbers(version string) []int {
	parts := make([]int, 3)
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &parts[0], &parts[1], &parts[2])
	return parts
}
