// Package toolbridge translates between Codex's tools and history and the plain functions and messages that
// every provider takes, and repairs the form of a model's calls without guessing at their meaning. It does no I/O of its own.
//
// Flatten makes the prompt, and its Toolbox turns the model's calls back into Codex's. SummaryPrompt, Keep and Unpack
// serve compaction, and ForNative cleans a thread on its way back to OpenAI.
package toolbridge

import "codex-adapter/internal/turn"

// Options describe the model that a prompt is for.
type Options struct {
	// Maker is the model's routed id. Thoughts and states made by any other are left out.
	Maker string

	// Instructions are the model's own base instructions, used in place of GPT's. Empty keeps GPT's.
	Instructions turn.Text

	// Images says that the model can see. Otherwise each image becomes a note.
	Images bool

	// MaxImages is the most images to send; the oldest become notes. Zero means no limit.
	MaxImages int

	// Search returns the functions that stand in for Codex's hosted web_search. Nil leaves it out.
	Search func(live bool) []turn.Function

	// HostedSearch passes Codex's tool on in Prompt.HostedSearch instead. Calls named web_search are still Served.
	HostedSearch bool

	// EditTools offers edit_file and write_file beside apply_patch.
	EditTools bool

	// Files lets edits be placed. Nil means that no file can be read, and no place is then guessed.
	Files Files

	// WarmedUp says that the model may read the tools and the base instructions before the turn begins. All that only
	// the turn brings then goes into the first message, since many chat templates put the tools after the system text.
	WarmedUp bool
}

// Flatten makes the prompt for a request, which it does not modify. The prompt points into the request and into
// memory that other turns share, so its bytes are read-only. Errors are *turn.Fault.
func Flatten(request *turn.Request, options Options) (*turn.Prompt, *Toolbox, error) {
	if !request.Compacts() && awaitsEncryptedTask(request.Items) {
		return nil, nil, turn.Faultf(turn.FaultPermanent, "OpenAI encrypted this sub-agent's task, so %s cannot read it. "+
			`Set multi_agent = "v1" under [native] in codex-adapter's settings.toml, restart Codex and begin a new thread.`, options.Maker)
	}

	box, prompt := newToolbox(request, options), &turn.Prompt{Controls: request.Controls}
	prompt.System, prompt.Messages = flattenHistory(request, box, options)
	if box.err != nil {
		return nil, nil, turn.Faultf(turn.FaultPermanent, "Codex's tool list cannot be read: %v", box.err)
	}
	box.offer(prompt, options) // after the history, which loads tools and tells which are in use
	return prompt, box, nil
}
