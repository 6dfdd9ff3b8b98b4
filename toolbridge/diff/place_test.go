package diff

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// ways counts how the hunks can be laid over the lines, in order.
func ways(lines []string, hunks []Hunk) (count int) {
	if len(hunks) == 0 {
		return 1
	}
	quoted := hunks[0].Quoted()
	for at := 0; at+len(quoted) <= len(lines); at++ {
		if slices.Equal(lines[at:at+len(quoted)], quoted) {
			count += ways(lines[at+len(quoted):], hunks[1:])
		}
	}
	return count
}

func TestHunksAreRefusedExactlyIfTheyFitSeveralWays(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := func(count int) (made []string) {
		for range count {
			made = append(made, []string{"a", "b", "c", ""}[random.IntN(4)])
		}
		return made
	}
	for range 5000 {
		file := lines(1 + random.IntN(10))
		hunks := make([]Hunk, 1+random.IntN(3))
		for i := range hunks {
			hunks[i].Lines = appendMarked(nil, "-", lines(1+random.IntN(2)))
		}
		_, err := File{Text: strings.Join(file, "\n") + "\n"}.Place(hunks)
		if count := ways(file, hunks); count > 0 && (err != nil) != (count > 1) {
			t.Fatalf("%v fit %q in %d ways, and gave %v", hunks, file, count, err)
		}
	}
}
