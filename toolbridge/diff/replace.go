package diff

import (
	"fmt"
	"strings"
)

// maxListed is how many places an error names.
const maxListed = 8

// Occurrences returns the changes that replace every old, which is not empty, as strings.ReplaceAll would.
func (f File) Occurrences(old, replacement string) []Change {
	changes := make([]Change, 0, strings.Count(f.Text, old))
	for at := 0; len(changes) < cap(changes); at += len(old) {
		at += strings.Index(f.Text[at:], old)
		changes = append(changes, Change{at, at + len(old), replacement})
	}
	return changes
}

// Places counts where old stands, and names the first few lines. Two places that overlap are two, since a
// replacement could mean either.
func (f File) Places(old string) (count int, lines string) {
	var starts []int
	for at := 0; len(starts) < maxListed; at++ {
		next := strings.Index(f.Text[at:], old)
		if next < 0 {
			break
		}
		at += next
		starts = append(starts, strings.Count(f.Text[:at], "\n"))
	}
	count = max(len(starts), strings.Count(f.Text, old))
	return count, listLines(starts, count > len(starts))
}

// listLines writes line numbers, which count from 0, as a reader counts them.
func listLines(lines []int, more bool) string {
	var numbers []string
	for _, line := range lines {
		numbers = append(numbers, fmt.Sprint(line+1))
	}
	if more {
		numbers = append(numbers, "...")
	}
	return strings.Join(numbers, ", ")
}
