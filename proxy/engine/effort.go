package engine

import (
	"strings"

	"codex-adapter/internal/turn"
)

// checkEffort refuses an effort that neither Codex nor the model has a name for, since no nearest one can be found.
// A model that answers in another's place is not held to it: the effort was chosen for that other model.
func (j *job) checkEffort() error {
	request, route := j.thread.request, j.first.route
	chosenForIt := request.Model == route.ID || request.Model == route.SecondID
	if request.Effort == "" || !chosenForIt || turn.IsEffort(request.Effort, route.Efforts) {
		return nil
	}
	choices := route.Efforts
	if len(choices) == 0 {
		choices = turn.Efforts
	}
	return turn.Faultf(turn.FaultPermanent, "%.40q is not a reasoning effort. Pick one with /model, or set model_reasoning_effort to one of: %s",
		request.Effort, strings.Join(choices, ", ")).Because(turn.CauseRefused)
}
