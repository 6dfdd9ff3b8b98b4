package toolbridge

import (
	"bytes"
	"slices"

	"codex-adapter/internal/turn"
)

const (
	shortenedNote = `\n[The rest of this message was left out to make room. Go by the summary, or ask the user for it.]`
	omittedNote   = `[Some of the user's messages were left out here to make room. Go by the summary, or ask the user for them.]`
	refusedNote   = `\n[This message was too large for your context window, and was not delivered. The user has been told. Do not act on its opening.]`

	openingSize = 200 // bytes that remain of a message that is shortened
)

// Unpack returns a history as a routed model is to read it after a compaction: the user's earlier messages, shortened
// to their room, then the summary, then the steps that were kept. It leaves a history with no summary as it is.
//
// The result holds the summary alone in its compaction item, so the next compaction chooses among plain steps, and
// nothing nests.
func Unpack(items []turn.Item) []turn.Item {
	var kept *turn.Kept
	at := 0
	for i := range items {
		if summary, its, ok := items[i].Summary(); ok {
			items[i] = turn.Item{Type: turn.ItemCompaction, Sealed: turn.Envelope{Text: summary}.Seal()}
			if its != nil {
				kept, at = its, i
			}
		}
	}
	if kept == nil {
		return items
	}
	earlier := moveIntoSteps(slices.Clone(items[:at]), kept.Steps)
	earlier = shortenRequests(withFirstRequest(earlier, kept.FirstRequest), kept.RequestTokens, newestRequest(kept.Steps) < 0)
	return slices.Concat(earlier, items[at:at+1], kept.Steps, items[at+1:])
}

// moveIntoSteps takes the messages that the kept steps hold out of those that Codex retained, so that the model reads
// each once, and in its place. Codex's copy is the one used if it still has its images, unless it was refused.
func moveIntoSteps(earlier, steps []turn.Item) []turn.Item {
	end := len(earlier)
	for i := len(steps) - 1; i >= 0; i-- {
		step := &steps[i]
		if step.Role != turn.RoleUser && step.Type != turn.ItemAgentMessage {
			continue
		}
		opening, refused := bytes.CutSuffix(words(step), []byte(refusedNote))
		hasOpening := func(part turn.Part) bool { // Codex may have split the message
			return len(opening) > 0 && bytes.HasPrefix(part.Text, opening)
		}
		for j := end - 1; j >= 0; j-- {
			retained := &earlier[j]
			if saysTheSame(retained, step) {
				if len(retained.Parts) >= len(step.Parts) {
					*step = *retained
				}
			} else if !refused || !isRequest(retained) || !slices.ContainsFunc(retained.Parts, hasOpening) {
				continue
			}
			earlier, end = slices.Delete(earlier, j, j+1), j
			break
		}
	}
	return earlier
}

// withFirstRequest puts the thread's first message back if Codex has dropped it.
func withFirstRequest(earlier []turn.Item, first turn.Text) []turn.Item {
	if len(first) == 0 || slices.ContainsFunc(earlier, func(item turn.Item) bool { return isRequest(&item) && bytes.Equal(words(&item), first) }) {
		return earlier
	}
	at := slices.IndexFunc(earlier, func(item turn.Item) bool { return isRequest(&item) })
	if at < 0 {
		at = len(earlier)
	}
	return slices.Insert(earlier, at, userNote(first))
}

// shortenRequests fits the user's messages into a number of tokens. The newest comes first, if it is among them, then
// the thread's first, then the others from new to old. Those that do not fit whole keep their opening while there is room.
func shortenRequests(items []turn.Item, room int, hasNewest bool) []turn.Item {
	var order []int
	total := 0
	for i := len(items) - 1; i >= 0; i-- {
		if isRequest(&items[i]) {
			order, total = append(order, i), total+items[i].Tokens()
		}
	}
	if total <= room {
		return items
	}
	firstsPlace := 0
	if hasNewest {
		firstsPlace = min(1, len(order)-1)
	}
	order = slices.Insert(order[:len(order)-1], firstsPlace, order[len(order)-1])

	omitted, forOpenings := map[int]bool{}, room/10
	for rank, i := range order {
		item, available := &items[i], room
		if rank > firstsPlace {
			available -= forOpenings
		}
		if item.Tokens() > available {
			size := openingSize
			if rank == 0 && hasNewest {
				size = max(size, 3*room) // bytes, and so about three quarters of the room
			}
			shorten(item, size)
		}
		if omitted[i] = item.Tokens() > room; !omitted[i] {
			room -= item.Tokens()
		}
	}

	fitted, noted := items[:0], false
	for i, item := range items {
		if !omitted[i] {
			fitted = append(fitted, item)
		} else if !noted {
			fitted, noted = append(fitted, userNote(turn.Text(omittedNote))), true
		}
	}
	return fitted
}

// shorten cuts a message to the start of its words, unless the note that says so would make it longer.
func shorten(item *turn.Item, size int) {
	if short := userNote(slices.Concat(words(item).Head(size), turn.Text(shortenedNote))); short.Tokens() < item.Tokens() {
		*item = short
	}
}

func wasShortened(item *turn.Item) bool {
	text := words(item)
	return bytes.HasSuffix(text, []byte(shortenedNote)) || bytes.HasSuffix(text, []byte(refusedNote)) || string(text) == omittedNote
}

// RefuseNewestRequest cuts the user's newest message to its opening, with a note that it was too large to deliver.
func RefuseNewestRequest(items []turn.Item) {
	if i := newestRequest(items); i >= 0 && !wasShortened(&items[i]) {
		items[i] = userNote(slices.Concat(words(&items[i]).Head(openingSize), turn.Text(refusedNote)))
	}
}

// userNote returns a message in the user's role.
func userNote(text turn.Text) turn.Item {
	return turn.Item{Type: turn.ItemMessage, Role: turn.RoleUser, Parts: []turn.Part{{Text: text}}}
}
