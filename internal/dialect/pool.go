package dialect

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

// poolWithoutEffort holds for one thread only, since it may be that thread's image which rules out the other endpoints.
var poolWithoutEffort = verdict{
	kind: turn.FaultPermanent, cause: turn.CauseRefused, refused: turn.Refused{Part: turn.RefusedField, Name: effortField},
	fix: "Set up an endpoint in role-model that can serve this request and reasons, or use another model.",
}

// effortEmptiesPool reports whether role-model found no endpoint, but would find one for a request without an effort.
// Older runtimes name no endpoints when the effort is one that none of them is fixed at.
func (r *report) effortEmptiesPool() bool {
	if r.fields.Get("code").Str != "no_eligible_target" {
		return false
	}
	isReasoning := func(word gjson.Result) bool { return strings.Contains(word.Str, "reasoning") }
	excluded := r.fields.Get("excludedTargets").Array()
	if len(excluded) == 0 {
		return slices.ContainsFunc(r.fields.Get("requiredCapabilities").Array(), isReasoning)
	}
	return slices.ContainsFunc(excluded, func(endpoint gjson.Result) bool {
		reasons := endpoint.Get("reasons").Array()
		return len(reasons) > 0 && len(slices.DeleteFunc(reasons, isReasoning)) == 0
	})
}
