package explain

import (
	"cmp"
	"strings"

	"codex-adapter/internal/turn"
)

// causeNames holds the causes whose stored name alone would say too little.
var causeNames = map[turn.Cause]string{
	turn.CauseNoAccess:       "no access to the model",
	turn.CauseLongLimit:      "usage limit",
	turn.CauseSilent:         "no answer in time",
	turn.CauseBadReply:       "unreadable reply",
	turn.CauseLoading:        "model still loading",
	turn.CauseOutputLimit:    "call cut by the output limit",
	turn.CauseWrongAnswer:    "answer does not match the schema",
	turn.CauseBadCall:        "malformed tool call",
	turn.CauseQuota:          "quota spent",
	turn.CauseNoPrice:        "no price for the daily budget",
	turn.CauseBudget:         "daily budget spent",
	turn.CauseOverflow:       "context overflow",
	turn.CauseWindowBusy:     "server's window busy",
	turn.CauseStaleReasoning: "earlier reasoning refused",
	turn.CauseModelRefused:   "the model declined",
	turn.CauseFiltered:       "content filter",
	turn.CauseChallenged:     "Cloudflare challenge",
	turn.CauseStopped:        "the adapter stopped",
	turn.CauseAdapterLimit:   "too large for the adapter",
	turn.CauseKeptPrivate:    "kept from OpenAI",
	turn.CauseLoop:           "stuck in a loop",
	turn.CauseAdapterFault:   "a fault in the adapter",
}

// causeName returns the few words by which a cause is shown.
func causeName(cause turn.Cause) string {
	return cmp.Or(causeNames[cause], strings.ReplaceAll(string(cause), "-", " "))
}
