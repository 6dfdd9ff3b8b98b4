package engine

import (
	"bytes"
	"fmt"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// thread is Codex's history, with what a job knows of it beyond the items that the model reads.
type thread struct {
	request  *turn.Request
	replayed int // how many items of the reply are in the history already

	descriptions map[string]string   // of images, by the hash of their URL
	staleBefore  map[string]int      // for a model, how many items precede its provider's last refusal of reasoning
	lessons      map[string][]lesson // for a model, the guesses that hold for this thread alone

	tooLargeBefore map[string][]int // for a model, how many items precede each refusal of a message as too large

	imageCount    int
	omittedImages bool // Codex has left an image out, knowing that the model cannot see
	visionFailed  bool // an image could not be described, so no other is tried for this request

	answered  bool // the turn would be whole if the model said no more
	planning  bool // the thread is in plan mode
	lentTools bool // the request's tools are those of an earlier one, since Codex sent none

	noticeIsLast bool // no message of the model's or the user's follows the adapter's last notice
}

// modeTag begins the instructions of plan mode, and those of every other mode.
var modeTag = bytes.SplitAfter([]byte(codexwords.TagPlanMode), []byte(">"))[0]

// readThread reads the history once. It unpacks what a compaction kept, and takes out the adapter's notices and status
// items, which were for the user alone.
func readThread(request *turn.Request) (t *thread, notices []turn.Text) {
	t = &thread{request: request}
	items, kept := toolbridge.Unpack(request.Items), 0
	for i := range items {
		item := &items[i]
		if notice := item.Notice(); notice != nil {
			notices, t.noticeIsLast = append(notices, notice), true
			continue
		}
		if item.IsCarrier() && i+1 < len(items) {
			item.Deliver(&items[i+1])
		}
		if item.IsStatus() || item.IsCarrier() {
			continue
		}
		switch item.Type {
		case turn.ItemReasoning:
			if memo, ok := item.Memo(); ok {
				t.readMemo(memo, kept)
			} else {
				t.answered = false
			}
		case turn.ItemFunctionOutput, turn.ItemCustomOutput:
			t.answered = true // a model may end its turn without a word once its tools have run
		case turn.ItemMessage, turn.ItemAgentMessage:
			t.answered = t.answered && item.Role == turn.RoleDeveloper
			t.noticeIsLast = t.noticeIsLast && item.Role == turn.RoleDeveloper
		}
		for _, part := range item.Parts {
			if part.Type == turn.PartImage {
				t.imageCount++
			} else if bytes.HasPrefix(bytes.TrimPrefix(part.Text, []byte("<")), []byte(codexwords.ImageOmitted)) {
				t.omittedImages = true
			} else if item.Role == turn.RoleDeveloper && bytes.HasPrefix(part.Text, modeTag) {
				t.planning = bytes.HasPrefix(part.Text, []byte(codexwords.TagPlanMode))
			}
		}
		if kept < i {
			items[kept] = *item
		}
		kept++
	}
	request.Items = items[:kept]
	return t, notices
}

func (t *thread) readMemo(memo turn.Memo, position int) {
	if t.descriptions == nil {
		t.tooLargeBefore = map[string][]int{}
		t.descriptions, t.staleBefore, t.lessons = map[string]string{}, map[string]int{}, map[string][]lesson{}
	}
	if memo.Image != "" {
		t.descriptions[memo.Image] = memo.Description
	}
	if model := memo.MessageTooLarge; model != "" {
		t.tooLargeBefore[model] = append(t.tooLargeBefore[model], position)
	}
	if memo.StaleReasoning != "" {
		t.staleBefore[memo.StaleReasoning] = position
	}
	for _, l := range memo.Lessons {
		t.lessons[memo.Model] = append(t.lessons[memo.Model], lesson{l, t.imageCount})
	}
}

// remember stores a memo in the thread, and acts on it at once.
func (j *job) remember(memo turn.Memo) {
	j.thread.readMemo(memo, len(j.thread.request.Items))
	if !j.output.resultOnly {
		j.output.reply.Memo(memo)
	}
}

// extend adds the items that Codex has been sent to the history. They are read back from the very bytes that Codex
// will replay, so the next prompt is a prefix of the one that its next request gives.
func (t *thread) extend(sent []turn.JSON) error {
	for _, raw := range sent[t.replayed:] {
		item, err := turn.ReadItem(raw)
		if err != nil {
			return fmt.Errorf("reading back the answer so far: %w", err)
		}
		if item.Role == turn.RoleAssistant {
			t.noticeIsLast = item.Notice() != nil
		}
		if item.Notice() == nil && !item.IsStatus() && !item.IsCarrier() {
			t.request.Items = append(t.request.Items, item)
		}
		t.replayed++
	}
	return nil
}

// userJustWrote reports whether this is the first request since the user's last message.
func (t *thread) userJustWrote() bool {
	items := t.request.Items
	return len(items) > 0 && items[len(items)-1].FromUser()
}

// usersRequest returns the user's last message.
func (t *thread) usersRequest() string {
	for _, item := range slices.Backward(t.request.Items) {
		if item.FromUser() && len(item.Parts) > 0 && item.Parts[len(item.Parts)-1].Type == turn.PartText {
			return item.Parts[len(item.Parts)-1].Text.String()
		}
	}
	return ""
}

// dropReasoning leaves out the model's reasoning so far, for good: each later request would be refused for it too.
func (j *job) dropReasoning(error) bool {
	model := j.attempt.route.ID
	if !j.thread.disownReasoning(model, len(j.thread.request.Items)) {
		return false
	}
	j.remember(turn.Memo{StaleReasoning: model})
	return true
}

// disownReasoning makes the first n items look like another model's, since reasoning is replayed only to its maker.
// It reports whether any was this model's.
func (t *thread) disownReasoning(model string, n int) (found bool) {
	for i := range t.request.Items[:n] {
		item := &t.request.Items[i]
		if envelope, ok := turn.Open(item.Sealed); ok && envelope.Maker == model {
			envelope.Maker, envelope.State = "", nil
			item.Sealed, found = envelope.Seal(), true
		}
	}
	return found
}

func addOnce(names *[]string, name string) {
	if !slices.Contains(*names, name) {
		*names = append(*names, name)
	}
}
