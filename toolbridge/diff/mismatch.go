package diff

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Mismatch tells a model what the file has in the place of some text that it does not hold.
func (f File) Mismatch(text string) string { return f.mismatch(text, false) }

// mismatch takes only whole lines for the text if wholeLines is true, as it is for a hunk.
func (f File) mismatch(text string, wholeLines bool) string {
	const maxShown = 3
	places := f.respaced(text, wholeLines, maxShown+1)
	if len(places) == 0 {
		return f.nearest(text)
	}
	message := []byte("Only the white space differs.")
	if len(places) > 1 {
		message = append(message, " Several places are alike, so make sure which one you mean."...)
	}
	for _, place := range places[:min(len(places), maxShown)] {
		message = fmt.Appendf(message, "\nThe exact text, from line %d, is:\n%s", strings.Count(f.Text[:place.Start], "\n")+1, f.Text[place.Start:place.End])
	}
	return string(message)
}

// respaced returns the first few places where the file has the text with other white space. Each includes the white
// space that lies between it and an end of its line.
func (f File) respaced(text string, wholeLines bool, limit int) (places []Change) {
	const maxTries, spareBytes = 1000, 1000
	wanted, file := withoutSpace(text), withoutSpace(f.Text)
	start, passed := 0, 0 // the same place, in f.Text and in file
	for tries, from := 0, 0; wanted != "" && tries < maxTries && len(places) < limit; tries++ {
		next := strings.Index(file[from:], wanted)
		if next < 0 {
			break
		}
		start, passed = skipVisible(f.Text, start, from+next-passed), from+next
		start, from = len(f.Text)-len(strings.TrimLeftFunc(f.Text[start:], unicode.IsSpace)), passed+len(wanted)
		place := Change{Start: start, End: skipVisible(f.Text, start, len(wanted))}

		before, after := strings.TrimRightFunc(f.Text[:place.Start], isBlank), strings.TrimLeftFunc(f.Text[place.End:], isBlank)
		beginsLine, endsLine := before == "" || before[len(before)-1] == '\n', after == "" || after[0] == '\n'
		if beginsLine {
			place.Start = len(before)
		}
		if endsLine {
			place.End = len(f.Text) - len(after)
		}
		// Text that is quoted to the model must stay in proportion to what it wrote.
		if (!wholeLines || beginsLine && endsLine) && place.End-place.Start <= 8*len(text)+spareBytes {
			places = append(places, place)
		}
	}
	return places
}

func isBlank(r rune) bool { return r != '\n' && unicode.IsSpace(r) }

func withoutSpace(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, text)
}

// skipVisible returns the place in text that follows a number of bytes which are not white space.
func skipVisible(text string, at, count int) int {
	for count > 0 {
		r, size := utf8.DecodeRuneInString(text[at:])
		if at += size; !unicode.IsSpace(r) {
			count -= size
		}
	}
	return at
}

// nearest quotes the lines that are most like some text.
func (f File) nearest(text string) string {
	const maxLines, maxWidth = 20, 300
	file, wanted := Lines(f.Text), Lines(text)
	if len(file) == 0 {
		return "The file is empty."
	}
	start, found := bestAlignment(file, wanted)
	if !found {
		start = mostSimilar(file, wanted)
	}
	// Of a long text, the part where it begins to differ is the one worth showing.
	agreed := 0
	for agreed < len(wanted) && start+agreed >= 0 && start+agreed < len(file) && file[start+agreed] == wanted[agreed] {
		agreed++
	}
	from := min(max(start-1, start+agreed-maxLines/2, 0), len(file)-1)
	to := max(min(start+len(wanted)+1, from+maxLines, len(file)), from+1)
	quote := fmt.Appendf(nil, "The nearest lines are %d to %d:", from+1, to)
	for _, line := range file[from:to] {
		if quote = fmt.Appendf(quote, "\n%.*s", maxWidth, line); len(line) > maxWidth {
			quote = append(quote, " [cut]"...)
		}
	}
	return string(quote)
}

// bestAlignment lets each line of the file that is also wanted vote, by its length, for where the text begins.
func bestAlignment(file, wanted []string) (start int, found bool) {
	const shortest = 4 // a lone brace says nothing about the place
	position := make(map[string]int, len(wanted))
	for i, line := range wanted {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			position[line] = i
		}
	}
	votes, best := make([]int32, len(file)+len(wanted)), 0
	for i, line := range file {
		line = strings.TrimSpace(line)
		if j, ok := position[line]; ok {
			candidate := i - j + len(wanted)
			if votes[candidate] += int32(len(line)); votes[candidate] > votes[best] {
				best, found = candidate, true
			}
		}
	}
	return best - len(wanted), found
}

// mostSimilar compares each line of the file with the longest wanted one, by the pairs of bytes that they share.
func mostSimilar(file, wanted []string) (start int) {
	longest, position := "", 0
	for i, line := range wanted {
		if line = strings.TrimSpace(line); len(line) > len(longest) {
			longest, position = line, i
		}
	}
	// lastSeen is 0 for a pair that is not wanted. Otherwise it keeps a line from scoring twice with one pair.
	lastSeen := make([]int32, 1<<16)
	for i := 1; i < len(longest); i++ {
		lastSeen[int(longest[i-1])<<8|int(longest[i])] = -1
	}
	best := 0.0
	for number, line := range file {
		shared := 0
		for i := 1; i < len(line); i++ {
			if seen := &lastSeen[int(line[i-1])<<8|int(line[i])]; *seen != 0 && *seen != int32(number+1) {
				*seen, shared = int32(number+1), shared+1
			}
		}
		if score := float64(shared) / float64(4*len(longest)+len(line)+1); score > best {
			best, start = score, number-position
		}
	}
	return start
}
