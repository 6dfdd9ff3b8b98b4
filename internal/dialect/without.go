package dialect

import (
	"cmp"
	"slices"
	"strings"

	"codex-adapter/internal/turn"
)

// commonOutputLimit is tried when a server refuses a limit without naming its own. Nearly every model takes it.
const commonOutputLimit = 4096

// Settle completes a refusal with what only the request can tell: the effort that was sent, and the output limit to
// try where the server named none. An error that does not fit the request has stated nothing about it.
func (t Target) Settle(refused turn.Refused, prompt *turn.Prompt) turn.Refused {
	switch refused.Part {
	case turn.RefusedEffort:
		sent := strings.ToLower(t.Effort(prompt.Effort))
		if slices.Contains(strings.Split(refused.Choices, ","), sent) || refused.Name != "" && refused.Name != sent {
			refused.Choices, refused.Stated = "", false
		}
		refused.Name = sent
	case turn.RefusedOutputLimit:
		refused.Limit = cmp.Or(refused.Limit, commonOutputLimit)
	}
	return refused
}

// Without returns the target changed so that requests lack what a server refused. It reports false if nothing would
// change: the part is one of the prompt's, the user chose it, or it has been mended already.
func (t Target) Without(refused turn.Refused) (Target, bool) {
	var changed bool
	switch refused.Part {
	case turn.RefusedField:
		changed = !t.refuses(refused.Name) && !t.replaces(refused.Name)
		t.Quirks.Refuses = append(slices.Clip(t.Quirks.Refuses), refused.Name)
		switch refused.Name {
		case formatField:
			t.Quirks.Schemas = SchemasNever
		case userAfterResult:
			changed, t.Quirks.StrictRoles = !t.Quirks.StrictRoles, true
		case markInResult:
			t.Quirks.Marks = max(t.Quirks.Marks, MarksOnToolMessages)
		case longCallID:
			changed, t.Quirks.ShortCallIDs = !t.Quirks.ShortCallIDs, true
		}
	case turn.RefusedEffort:
		left := slices.DeleteFunc(slices.Clone(t.Efforts), func(effort string) bool { return strings.EqualFold(effort, refused.Name) })
		if refused.Choices != "" && len(t.Efforts) > 0 {
			left = strings.Split(refused.Choices, ",")
		}
		changed, t.Efforts = !slices.Equal(left, t.Efforts), left
	case turn.RefusedToolSchema:
		changed = !t.Quirks.PlainSchemas
		t.Quirks.PlainSchemas = true
	case turn.RefusedMissingReasoning:
		changed = !t.Quirks.NeedsReasoning
		t.Quirks.NeedsReasoning = true
	case turn.RefusedUnsignedCall:
		changed = !t.Needs.SignedCalls
		t.Needs.SignedCalls = true
	case turn.RefusedOutputLimit, turn.RefusedOutputRoom:
		// Without a known limit a request has either none or the fallback.
		limit := cmp.Or(refused.Limit, commonOutputLimit)
		if changed = limit < t.OutputLimit || t.OutputLimit == 0 && refused.Limit > 0; changed {
			t.OutputLimit, t.LargerOutputLimit = limit, 0
		}
	case turn.RefusedLowLimit:
		if changed = t.LargerOutputLimit > t.OutputLimit; changed {
			t.OutputLimit = t.LargerOutputLimit
		}
	}
	return t, changed
}

func (t *Target) refuses(field string) bool { return slices.Contains(t.Quirks.Refuses, field) }

func (t *Target) replaces(field string) bool {
	return slices.ContainsFunc(t.Body, func(f Field) bool { return f.Name == field })
}
