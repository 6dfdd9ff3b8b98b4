package toolbridge

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// Item types that only older and newer versions of Codex send.
const (
	itemLocalShellCall    turn.ItemType = "local_shell_call"
	itemContextCompaction turn.ItemType = "context_compaction"
)

// systemMessageTag begins an instruction that stands in a message of the user's.
const systemMessageTag = "<system_message>"

// history adds Codex's items to a conversation, one by one. Nothing that it makes depends on a
// later item, apart from dropping old images, so a longer history begins with the same bytes.
type history struct {
	conversation
	options Options
	box     *Toolbox

	system       []turn.Text
	instructed   bool // the model has been given its own instructions
	imagesToDrop int
	contents     []turn.Block // every result's Content is a slice of this, to save allocations

	notes            map[string]turn.Text // by call id, the adapter's remarks that follow a result
	resourceSearches []string             // the ids of the searches that ask for the tools that are held back
}

func flattenHistory(request *turn.Request, box *Toolbox, options Options) ([]turn.Text, []turn.Message) {
	size := measure(request.Items)
	h := history{
		conversation: newConversation(size.blocks, size.calls),
		options:      options,
		box:          box,
		imagesToDrop: surplusImages(size.images, options.MaxImages),
		contents:     make([]turn.Block, 0, size.contents),
	}
	h.addInstruction(turn.Part{Text: request.Instructions})
	for i := range request.Items {
		h.addItem(&request.Items[i], i+1)
	}
	return h.system, h.finish()
}

type historySize struct{ blocks, calls, contents, images int }

// measure counts ahead, so that each list is allocated once.
func measure(items []turn.Item) (size historySize) {
	for i := range items {
		item := &items[i]
		switch item.Type {
		case turn.ItemFunctionOutput, turn.ItemCustomOutput, turn.ItemToolSearchOutput:
			size.blocks++
			size.contents += len(item.Parts)
		case turn.ItemFunctionCall, turn.ItemCustomCall, turn.ItemToolSearchCall:
			size.blocks++
			size.calls++
		case turn.ItemWebSearchCall:
			size.blocks += 2
			size.calls++
		default:
			size.blocks += max(len(item.Parts), 1)
		}
		for j := range item.Parts {
			if item.Parts[j].Type == turn.PartImage {
				size.images++
			}
		}
	}
	return size
}

func (h *history) addItem(item *turn.Item, position int) {
	switch item.Type {
	case turn.ItemMessage, turn.ItemAgentMessage:
		h.addMessage(item)
	case turn.ItemReasoning:
		h.addThought(item)
	case turn.ItemFunctionCall, turn.ItemCustomCall, turn.ItemToolSearchCall, itemLocalShellCall:
		h.addCall(item, position)
	case turn.ItemFunctionOutput, turn.ItemCustomOutput:
		h.addResult(item.CallID, h.withNote(item), nil)
	case turn.ItemToolSearchOutput:
		text, added := h.box.load(item.Tools, slices.Contains(h.resourceSearches, item.CallID), position)
		h.addResult(item.CallID, h.withNote(&turn.Item{CallID: item.CallID, Parts: []turn.Part{{Text: text}}}), added)
	case turn.ItemWebSearchCall:
		h.addSearch(item)
	case turn.ItemCompaction, itemContextCompaction:
		if len(item.Sealed) > 0 {
			h.say(turn.RoleUser, textBlock(compactionText(item.Sealed)))
		}
	case turn.ItemAdditionalTools, turn.ItemConfiguration, turn.ItemCompactionTrigger: // these hold nothing for a model to read
	default:
		h.box.unknownItems++
		h.say(turn.RoleUser, textBlock(turn.Escape(fmt.Sprintf("[An item of type %.64q was left out: codex-adapter cannot read it.]", item.Type))))
	}
}

func (h *history) addMessage(item *turn.Item) {
	role, fromUser := turn.RoleUser, item.FromUser()
	if item.Role == turn.RoleAssistant {
		role = turn.RoleAssistant
	}
	for _, part := range item.Parts {
		h.box.listPrompted(part.Text)
		if part.Type == turn.PartText && (item.Role == turn.RoleDeveloper || item.Role == turn.RoleSystem) {
			h.addInstruction(part)
		} else if block, ok := h.content(part, role); ok {
			block.FromUser = fromUser
			h.say(role, block)
		}
	}
}

// addInstruction adds one part of a developer message. Once the conversation has begun it stays in place as user
// text: many providers refuse a second system message, and moving it to the top would break their caches.
func (h *history) addInstruction(part turn.Part) {
	text, own := shortenGuides(part.Text, h.options), h.options.Instructions
	if len(h.system) > 0 && (part.Label == codexwords.LabelBaseInstructions || isModelSwitch(part)) && bytes.Contains(text, h.system[0]) {
		return // Codex repeats the base instructions, the user's own too, at each change of model
	}
	if len(own) > 0 && (isModelSwitch(part) || isForGPT(part) || bytes.Equal(text, own)) {
		if h.instructed {
			return
		}
		text, h.instructed = own, true
	}
	switch {
	case text.IsBlank():
	case len(h.blocks) == 0 && len(h.waiting) == 0 && (!h.options.WarmedUp || len(h.system) == 0):
		h.system = append(h.system, text)
	default:
		h.say(turn.RoleUser, textBlock(slices.Concat(turn.Text(systemMessageTag+`\n`), text, turn.Text(`\n</system_message>`))))
	}
}

func isModelSwitch(part turn.Part) bool {
	return part.Label == codexwords.LabelModelSwitch ||
		startsWith(part.Text, codexwords.TagModelSwitch) || startsWith(part.Text, codexwords.TagModelInstructions)
}

// isForGPT recognises GPT's base instructions. The label alone cannot tell: a reviewer's policy and the user's own
// instructions file have the same one, and older Codex has none.
func isForGPT(part turn.Part) bool {
	opening := part.Text[:min(len(part.Text), 80)]
	return (part.Label == codexwords.LabelBaseInstructions || part.Label == "") && startsWith(opening, codexwords.GPTOpening) &&
		(bytes.Contains(opening, []byte("GPT")) || bytes.Contains(opening, []byte("OpenAI")))
}

func (h *history) addThought(item *turn.Item) {
	envelope, ours := turn.Open(item.Sealed)
	switch {
	case !ours:
		return
	case envelope.IsNote() && envelope.Tool != "":
		h.addAnsweredCall(envelope)
		return
	case envelope.IsNote():
		h.say(turn.RoleUser, textBlock(envelope.Text))
		return
	}
	thought := turn.Block{Type: turn.BlockThought, State: envelope.State}
	if len(item.Parts) > 0 {
		thought.Text = item.Parts[0].Text // the adapter writes a summary of one part
	}
	if envelope.Maker == h.options.Maker && len(thought.Text)+len(thought.State) > 0 {
		h.think(thought)
	}
}

func (h *history) addCall(item *turn.Item, position int) {
	id := identify(item.Type, item.Namespace, item.Name)
	if item.Type == itemLocalShellCall {
		id.name = "local_shell"
	}
	envelope, _ := turn.Open(item.Sealed)
	call := turn.Block{Type: turn.BlockCall, CallID: item.CallID, Name: h.box.use(id, position)}
	if envelope.Maker == h.options.Maker {
		call.State = envelope.State
	}
	if len(envelope.Text) > 0 {
		if h.notes == nil {
			h.notes = map[string]turn.Text{}
		}
		h.notes[item.CallID] = envelope.Text
	}
	if id == searchIdentity && len(h.box.held) > 0 && asksForResources(item.Object) {
		h.resourceSearches = append(h.resourceSearches, item.CallID)
	}
	if id == execIdentity && envelope.Tool == "" {
		if name, arguments, ok := asPlainCall(item.Arguments.String()); ok {
			envelope.Tool, envelope.Arguments = name, turn.Escape(arguments)
		}
	}
	switch {
	case h.box.hasName(envelope.Tool), lookupKindOf(envelope.Tool) != 0: // Codex got another call in the place of this one
		call.Name = envelope.Tool
		setArguments(&call, envelope.Arguments)
	case item.Type == turn.ItemCustomCall:
		call.Text, call.Wrapper = item.Arguments, "input"
	case item.Object != nil:
		setArguments(&call, turn.Escape(string(item.Object)))
	default:
		setArguments(&call, item.Arguments)
	}
	h.call(call)
}

const invalidArguments = "invalid_arguments"

// setArguments wraps what is not a JSON object. Providers parse past arguments, so one bad call would fail
// every later turn.
func setArguments(call *turn.Block, text turn.Text) {
	if text.IsBlank() {
		text = turn.Text("{}")
	}
	call.Text, call.Object = text, text.Decode()
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	if d.ResetBytes(call.Object); d.Next() != jx.Object || d.Validate() != nil {
		call.Object, call.Wrapper = nil, invalidArguments
	}
}

// withNote returns the parts of a tool's output, followed by the adapter's remark on the call if it made one.
func (h *history) withNote(output *turn.Item) []turn.Part {
	if note, ok := h.notes[output.CallID]; ok {
		return append(slices.Clip(output.Parts), turn.Part{Text: note})
	}
	return output.Parts
}

func (h *history) addResult(callID string, parts []turn.Part, loads []string) {
	start := len(h.contents)
	for _, part := range parts {
		if block, ok := h.content(part, turn.RoleUser); ok {
			h.contents = append(h.contents, block)
		}
	}
	content := slices.Clip(h.contents[start:])
	if result := h.fillResult(callID, content); result != nil {
		result.Loads = loads
		return
	}
	for _, name := range loads {
		h.box.entries[h.box.byName[name]].found = false
	}
	if len(content) == 0 {
		return
	}
	if callID != "" { // without an id it is a sub-agent's task, which needs no introduction
		h.say(turn.RoleUser, textBlock(turn.Text("[The result of an earlier tool call:]")))
	}
	for _, block := range content {
		h.say(turn.RoleUser, block)
	}
}

// addSearch replays a search that the adapter ran as the call that it was. A search that a provider ran becomes
// a one-line note.
func (h *history) addSearch(item *turn.Item) {
	envelope, _ := turn.Open(item.Sealed)
	if envelope.Tool == "" {
		h.say(turn.RoleAssistant, textBlock(searchText(item.Object)))
		return
	}
	h.addAnsweredCall(envelope)
}

// addAnsweredCall replays a call that the adapter answered itself, with that answer.
func (h *history) addAnsweredCall(envelope turn.Envelope) {
	call := turn.Block{Type: turn.BlockCall, Name: identity{name: envelope.Tool}.flatName(), Content: noOutput}
	setArguments(&call, envelope.Arguments)
	if hasHalfPair(string(call.Object)) { // providers would refuse it in every later request
		call.Object, call.Wrapper = nil, invalidArguments
	}
	if envelope.Maker == h.options.Maker {
		call.State = envelope.State
	}
	if !envelope.Text.IsBlank() {
		call.Content = []turn.Block{textBlock(envelope.Text)}
	}
	h.call(call)
	if envelope.EndsRound {
		h.closeCalls()
	}
}

func searchText(action turn.JSON) turn.Text {
	for _, subject := range gjson.GetManyBytes(action, "query", "queries.0", "url") {
		if subject.Str != "" {
			return turn.Escape("[Looked up on the web: " + subject.Str + "]")
		}
	}
	return turn.Text("[Searched the web]")
}

func compactionText(sealed turn.Text) turn.Text {
	envelope, _ := turn.Open(sealed)
	return summaryText(envelope.Text)
}

func summaryText(summary turn.Text) turn.Text {
	if summary.IsBlank() {
		return turn.Text("[Earlier context is missing: this conversation was summarised in a form that you cannot read. " +
			"Tell the user so, and check the workspace or ask rather than guess what was done.]")
	}
	return slices.Concat(turn.Text(`[The earlier part of this conversation was replaced by this summary. Carry on from it.]\n\n`), summary)
}
