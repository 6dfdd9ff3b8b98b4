package toolbridge

import (
	"bytes"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// This file decides what a compaction keeps. unpack.go puts that back into the history.

const (
	mostStepTokens     = 20_000
	leastRequestTokens = 500 // however small the room, the model learns what the user asked for
)

// Keep chooses what stays word for word when a history is compacted. The history has been through Unpack.
//
// room is how many tokens the thread may grow to beside its instructions, tools and summary. The user's newest message
// is served first. What else is kept takes at most half of the rest, so that the model has room to work.
func Keep(items []turn.Item, room int) *turn.Kept {
	newest, reserved, newestIsWhole := newestRequest(items), 0, false
	if newest >= 0 {
		// A message that the model has yet to answer is never cut.
		size := items[newest].Tokens()
		newestIsWhole = size <= room/2 || !slices.ContainsFunc(items[newest:], func(item turn.Item) bool { return isModels(&item) })
		if reserved = max(room/2, 0); newestIsWhole {
			reserved = size
		}
	}
	rest := max(room-reserved, 0)
	cost := func(i int) int {
		item := items[i]
		switch {
		case i == newest && newestIsWhole:
			return 0
		case !isRequest(&item): // only the user's images come back, with Codex's copy of the message
			item = withoutImages(item)
		}
		return item.Tokens()
	}
	start, used := newestSteps(items, min(rest/4, mostStepTokens), cost)

	kept := &turn.Kept{RequestTokens: max(min(rest/2-used, rest/3), leastRequestTokens)}
	if newest < start {
		kept.RequestTokens += reserved
	}
	for i := range items[start:] {
		if item := &items[start+i]; belongsToStep(item) {
			kept.Steps = append(kept.Steps, withoutImages(*item))
		}
	}
	if first := slices.IndexFunc(items[:start], func(item turn.Item) bool { return isRequest(&item) && !wasShortened(&item) }); first >= 0 &&
		items[first].Type == turn.ItemMessage && items[first].Tokens() <= kept.RequestTokens {
		kept.FirstRequest = words(&items[first])
	}
	return kept
}

// CurrentSummary returns the last summary in a request for a compaction, if a new one would have nothing to add.
// That is so when at most one message of the user's has come since, because Keep keeps an unanswered message whole.
// The history has not been through Unpack, and its last item asks for the summary.
func CurrentSummary(items []turn.Item) turn.Text {
	messages := 0
	for i := len(items) - 2; i >= 0 && messages <= 1; i-- {
		item := &items[i]
		summary, kept, _ := item.Summary()
		switch {
		case kept != nil && item.Type == turn.ItemMessage:
			_, summary, _ = bytes.Cut(summary, []byte(`\n`)) // without a login, Codex puts a line of its own before it
			return summary
		case kept != nil:
			return summary
		case isRequest(item):
			messages++
		case belongsToStep(item) && item.Notice() == nil && !item.IsStatus():
			return nil
		}
	}
	return nil
}

// newestSteps returns where the newest whole steps begin that fit the budget, and their size. The last step may take
// twice the budget, since a model that loses the results that it has just asked for only asks for them again.
func newestSteps(items []turn.Item, budget int, cost func(i int) int) (start, used int) {
	called := map[string]bool{}
	for i := range items {
		if isModels(&items[i]) && items[i].CallID != "" {
			called[items[i].CallID] = true
		}
	}
	start = len(items)
	size, open := 0, map[string]bool{} // results whose calls are further back
	for i := len(items) - 1; i >= 0 && items[i].Type != turn.ItemCompaction; i-- {
		item := &items[i]
		if !belongsToStep(item) {
			continue
		}
		if size += cost(i); size > 2*budget || size > budget && used > 0 {
			break
		}
		if isModels(item) {
			delete(open, item.CallID)
		} else if called[item.CallID] {
			open[item.CallID] = true
		}
		if len(open) == 0 && (!isModels(item) || i == 0 || endsAnswer(&items[i-1])) {
			start, used = i, size
		}
	}
	return start, used
}

// endsAnswer reports whether whatever the model says after the item belongs to another answer.
func endsAnswer(item *turn.Item) bool {
	if item.Type == turn.ItemWebSearchCall {
		envelope, _ := turn.Open(item.Sealed)
		return envelope.EndsRound
	}
	return !isModels(item)
}

func isModels(item *turn.Item) bool {
	switch item.Type {
	case turn.ItemReasoning, turn.ItemFunctionCall, turn.ItemCustomCall, turn.ItemToolSearchCall, turn.ItemWebSearchCall, itemLocalShellCall:
		return true
	}
	return item.Role == turn.RoleAssistant
}

// belongsToStep leaves out what Codex sends again after a compaction, and what no routed model reads.
func belongsToStep(item *turn.Item) bool {
	switch item.Type {
	case turn.ItemAdditionalTools, turn.ItemConfiguration, turn.ItemCompactionTrigger, itemContextCompaction:
		return false
	case turn.ItemReasoning:
		_, isMemo := item.Memo()
		return turn.IsEnvelope(item.Sealed) && !isMemo
	}
	return !isContext(item)
}

// isContext reports whether the item is one of Codex's instructions, or its description of the project.
func isContext(item *turn.Item) bool {
	return item.Role == turn.RoleDeveloper || item.Role == turn.RoleSystem ||
		item.Role == turn.RoleUser && slices.ContainsFunc(item.Parts, func(part turn.Part) bool {
			return part.Label != codexwords.LabelUserText && describesProject(part.Text)
		})
}

func describesProject(text turn.Text) bool {
	return startsWith(text, codexwords.TagEnvironment) || startsWith(text, codexwords.AgentsFileOpening)
}

func isRequest(item *turn.Item) bool { return item.FromUser() && !isContext(item) }

// newestRequest returns the position of the user's newest message, or -1.
func newestRequest(items []turn.Item) int {
	for i := len(items) - 1; i >= 0; i-- {
		if isRequest(&items[i]) {
			return i
		}
	}
	return -1
}

// HistoryTokens estimates the part of a history that a compaction can shrink.
func HistoryTokens(items []turn.Item) (tokens int) {
	for i := range items {
		if belongsToStep(&items[i]) {
			tokens += items[i].Tokens()
		}
	}
	return tokens
}

// StandingTokens estimates the part of a prompt that is there again after a compaction: the tools, the instructions,
// and Codex's description of the project. Codex repeats an instruction when it changes, and then sends only the last.
func StandingTokens(prompt *turn.Prompt) int {
	const opening = 40 // bytes, which tell one kind of instruction from another
	last := map[string]int{}
	for _, message := range prompt.Messages {
		for i := range message.Blocks {
			if block := &message.Blocks[i]; message.Role == turn.RoleUser && (startsWith(block.Text, systemMessageTag) || describesProject(block.Text)) {
				last[string(block.Text[:min(opening, len(block.Text))])] = block.Tokens()
			}
		}
	}
	tokens := prompt.FixedTokens()
	for _, size := range last {
		tokens += size
	}
	return tokens
}

var imageNotKept = turn.Text("[An image was left out when the conversation was summarised. View it again if you need it.]")

// withoutImages puts a note in the place of each image. Codex counts a compaction by its bytes, so that one screenshot
// would make it compact again.
func withoutImages(item turn.Item) turn.Item {
	item.Parts = slices.Clone(item.Parts)
	for i := range item.Parts {
		if part := &item.Parts[i]; part.Type == turn.PartImage {
			part.Type, part.Text = turn.PartText, imageNotKept
		}
	}
	return item
}

// texts returns what a message says, without the tags and notes that stand around an image or in its place.
func texts(item *turn.Item) (said []turn.Text) {
	for _, part := range item.Parts {
		if part.Type == turn.PartSealed || part.Type == turn.PartText && !marksImage(part.Text) {
			said = append(said, part.Text)
		}
	}
	return said
}

func marksImage(text turn.Text) bool {
	isOpeningTag := startsWith(text, codexwords.TagImage) && bytes.IndexByte(text, '>') == len(text)-1
	return isOpeningTag || string(text) == codexwords.TagImageEnd || bytes.Equal(text, imageNotKept) ||
		startsWith(bytes.TrimPrefix(text, []byte("<")), codexwords.ImageOmitted)
}

// words returns the last text of a message. That is what the user typed, which follows any attached text.
func words(item *turn.Item) turn.Text {
	if said := texts(item); len(said) > 0 {
		return said[len(said)-1]
	}
	return nil
}

// saysTheSame reports whether two items are copies of one message. Without a login, Codex retains a message that has
// images as its texts alone, joined into one.
func saysTheSame(a, b *turn.Item) bool {
	return a.Type == b.Type && a.Role == b.Role &&
		(bytes.Equal(words(a), words(b)) || bytes.Equal(slices.Concat(texts(a)...), slices.Concat(texts(b)...)))
}
