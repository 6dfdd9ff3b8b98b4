package engine

import (
	"bytes"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// Codex starts one turn after another until the model ends the goal with a call. A model that only says that it has
// finished would be asked, and paid, for ever. A failed turn makes Codex mark the goal as blocked.

const stopAtIdleTurn = 10

var goalPrompt = turn.Escape(codexwords.TagGoal)

// checkGoal refuses one more turn of a goal for which the model has long stopped calling tools.
func checkGoal(items []turn.Item) error {
	if countIdleGoalTurns(items) < stopAtIdleTurn {
		return nil
	}
	return turn.Faultf(turn.FaultPermanent, "the model has answered the goal %d times in a row without calling a tool, and has not ended it. "+
		`If the goal is achieved, enter "/goal clear". To go on, enter "/goal resume"`, stopAtIdleTurn).Because(turn.CauseLoop)
}

// countIdleGoalTurns says how many of a goal's latest turns in a row were answered with words alone. A turn that has no
// answer ends the count, so a goal that the user resumes after the refusal begins at zero.
func countIdleGoalTurns(items []turn.Item) (idle int) {
	current, answered := true, false
	for i := len(items) - 1; i >= 0; i-- {
		switch item := &items[i]; {
		case item.Type == turn.ItemReasoning:
		case item.Type != turn.ItemMessage:
			return idle
		case item.Role == turn.RoleAssistant:
			answered = true
		case slices.ContainsFunc(item.Parts, isGoalPrompt):
			if !current && !answered {
				return idle
			} else if !current {
				idle++
			}
			current, answered = false, false
		case item.FromUser():
			return idle
		}
	}
	return idle
}

func isGoalPrompt(part turn.Part) bool { return bytes.HasPrefix(part.Text, goalPrompt) }
