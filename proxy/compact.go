package proxy

import (
	"cmp"
	"math"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

// compact has the model summarise the thread. Codex replaces its history with the result, so a summary that is
// empty or cut off is never delivered. Codex has no other way out of a full window, so a history that is too
// large is trimmed until it fits.
func (t *routedTurn) compact(route *catalog.Route, options toolbridge.Options) (turn.Outcome, error) {
	const smallestBudget = 500

	history, _, err := toolbridge.Flatten(t.request, options)
	if err != nil {
		return turn.Outcome{}, err
	}
	budget := route.Target.Window * 4 / 5 // the rest is for the summary
	for cutOff := 0; ; {
		prompt := toolbridge.SummaryPrompt(history, budget)
		var summary turn.Text
		outcome, err := t.post(route, prompt, func(event turn.Event) {
			if event.Type == turn.EventText {
				summary = append(summary, event.Text...)
			}
		})
		if outcome.Stop == turn.StopLength {
			cutOff++ // perhaps by the window, which a shorter prompt cures
		}
		tooLarge := isFault(err, turn.FaultOverflow) || err == nil && outcome.Stop == turn.StopLength && cutOff < 2
		budget = min(prompt.Tokens(), cmp.Or(budget, math.MaxInt)) * 2 / 3

		switch {
		case tooLarge && budget >= smallestBudget:
			continue
		case err != nil:
			return outcome, err
		case outcome.Stop != turn.StopFinished:
			return outcome, turn.Faultf(turn.FaultPermanent, "its summary of the thread was cut off (%s), so the history is unchanged; raise its output_limit, or switch model and run /compact", outcome.Stop)
		case strings.TrimSpace(summary.String()) == "":
			return outcome, turn.Faultf(turn.FaultPassing, "its summary of the thread was empty, so the history is unchanged; run /compact again, or switch model first")
		}
		t.reply.Compaction(summary)
		return outcome, nil
	}
}
