package explain

import (
	"slices"
	"testing"

	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

func TestLessonsAreShownWithTheirReach(t *testing.T) {
	facts := describe(journal.Record{Lessons: []journal.Lesson{
		{Part: turn.RefusedEffort, Name: "xhigh", Sent: "high", Stated: true}, {Part: turn.RefusedField, Name: "cache_control"},
	}}).Facts
	for _, want := range []string{
		"the effort high was sent in place of xhigh, as the server has stated for this model",
		"the request went without cache_control, after a refusal in this thread (other threads are not affected)",
	} {
		if !slices.Contains(facts, Fact{"Lesson", want}) {
			t.Errorf("%q is not among %q", want, facts)
		}
	}
}
