package diff

import (
	"fmt"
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

// Codex gets either the model's own hunks or the rewritten ones, and must reach the result that Place reports.
func TestCodexReachesThePlacedResult(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return []string{"a", " a", "b", "c", "d", "e", ""}[random.IntN(7)] }
	accepted := 0
	for range 20_000 {
		var file []string
		for range 1 + random.IntN(14) {
			file = append(file, word())
		}
		hunks := make([]Hunk, 1+random.IntN(2))
		for i := range hunks {
			hunks[i] = []Hunk{{}, {}, {Heading: word()}, {AtEnd: true}, {Numbers: &Numbers{Old: random.IntN(16)}}}[random.IntN(5)]
			for range 1 + random.IntN(3) {
				hunks[i].Lines = append(hunks[i].Lines, string(" -+"[random.IntN(3)])+word())
			}
		}
		placed, err := File{Text: run(file)[1:]}.Place(hunks)
		if err != nil {
			continue
		}
		accepted++
		sent := hunks
		if placed.Hunks != nil {
			sent = parse(placed.Hunks)
		}
		if got := applyAsCodex(file, sent); !slices.Equal(got, Lines(placed.Result.Text)) {
			t.Fatalf("%+v in %q were sent as %q and gave %q; want %q", hunks, file, placed.Hunks, got, placed.Result.Text)
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d patches were accepted", accepted)
	}
}

func TestEachOfManyHunksFitsOnePlace(t *testing.T) {
	var text strings.Builder
	for i := range 3 * maxScans {
		fmt.Fprintf(&text, "part %d\n%sold\n%s", i, strings.Repeat("same\n", 4), strings.Repeat("same\n", 20))
	}
	file := File{Text: text.String()}
	section, err := file.Hunks(file.Occurrences("old", "new"))
	if hunks := parse(section); err != nil || len(hunks) != 3*maxScans {
		t.Fatalf("got %d hunks and %v", len(hunks), err)
	}
	for _, hunk := range parse(section) {
		if count := ways(Lines(file.Text), []Hunk{hunk}); count != 1 {
			t.Fatalf("%q fits %d places", hunk.Lines, count)
		}
	}
}

func parse(section []string) (hunks []Hunk) {
	for _, line := range section {
		if line == "@@" {
			hunks = append(hunks, Hunk{})
		} else {
			hunks[len(hunks)-1].Lines = append(hunks[len(hunks)-1].Lines, line)
		}
	}
	return hunks
}

// applyAsCodex returns the lines of a file after a patch, or a line that says that Codex would refuse it.
func applyAsCodex(file []string, hunks []Hunk) (out []string) {
	cursor := 0
	for _, hunk := range hunks {
		at, quoted := cursor, hunk.Quoted()
		if hunk.Heading != "" {
			if at = seek(file, []string{hunk.Heading}, at) + 1; at == 0 {
				return []string{"no heading"}
			}
		}
		if hunk.AtEnd || len(quoted) == 0 {
			at = max(at, len(file)-len(quoted))
		}
		if at = seek(file, quoted, at); at < 0 {
			return []string{"no match"}
		}
		out, cursor = append(out, file[cursor:at]...), at+len(quoted)
		for _, line := range hunk.Lines {
			if line[0] != '-' {
				out = append(out, line[1:])
			}
		}
	}
	return append(out, file[cursor:]...)
}
