package engine

import "codex-adapter/internal/turn"

// errCutCall means that the model reached its output limit inside a call. No call of that answer is run.
var errCutCall = turn.Faultf(turn.FaultPermanent,
	"the model reached its output limit (max_output_tokens) inside a tool call, so nothing was run. Ask for the work in smaller parts, "+
		`or raise the limit with "codex-adapter models set ID output_limit=N"`).Because(turn.CauseOutputLimit)

// askForParts tells the model why its call was lost. The call itself is not replayed, since it would only fill the window.
func (j *job) askForParts(error) bool {
	j.thread.answered = false
	j.output.note("Your last reply reached the output limit in the middle of a tool call. None of its calls was run, and no file was changed. " +
		"The same call would be cut off again, so do the work in parts, one call in each reply, each well under half as long. " +
		"For a long file, create it with its first part, and add the rest with later edits.")
	return true
}
