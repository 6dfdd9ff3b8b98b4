package engine

import (
	"fmt"
	"slices"

	"codex-adapter/internal/dialect"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

// noteLessons notes in the journal the lessons that shaped the round's request, and returns a notice for each that costs
// the user something. What happened to images is told by prepareImages, which knows what became of each.
func (j *job) noteLessons() (notices []string) {
	a, prompt := &j.attempt, j.round.prompt
	j.x.Record.Lessons = nil
	for _, l := range a.lessons.all {
		entry := journal.Lesson{Part: l.Part, Limit: l.Limit, Stated: l.Stated}
		switch {
		case l.AboutImages() && j.thread.imageCount == 0:
			continue
		case l.Part == turn.RefusedEffort:
			entry.Name, entry.Sent = a.route.Target.Effort(prompt.Effort), a.target.Effort(prompt.Effort)
			if entry.Name == entry.Sent {
				continue
			}
			notices = append(notices, effortNotice(a.route.ID, entry))
		case l.Part == turn.RefusedField || l.Part == turn.RefusedAPI:
			entry.Name = l.Name
		}
		if loss := a.route.Target.Loss(l.Refused, prompt); loss != "" {
			notices = append(notices, lossNotice(a.route.ID, l.Refused, loss))
		}
		if !slices.Contains(j.x.Record.Lessons, entry) {
			j.x.Record.Lessons = append(j.x.Record.Lessons, entry)
		}
	}
	return notices
}

func effortNotice(model string, l journal.Lesson) string {
	instead := "no effort"
	if l.Sent != "" {
		instead = fmt.Sprintf("%q", l.Sent)
	}
	return fmt.Sprintf("The server of %s refused the reasoning effort %q, so this thread is sent with %s instead.", model, l.Name, instead)
}

func lossNotice(model string, refused turn.Refused, loss string) string {
	what := fmt.Sprintf("the field %q", refused.Name)
	if refused.Name == dialect.ReasoningBesideTools {
		what = "tools together with a reasoning effort"
	}
	switch refused.Part {
	case turn.RefusedToolSchema:
		what = "a tool's schema"
	case turn.RefusedOutputLimit:
		what = "the output limit"
	}
	notice := fmt.Sprintf("The server of %s refused %s, so this thread goes without %s.", model, what, loss)
	if !refused.Stated {
		notice += " Other threads are not affected."
	}
	return notice
}
