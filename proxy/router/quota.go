package router

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-adapter/internal/bounded"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
	"codex-adapter/proxy/relay"
)

// When GPT's quota is spent, the models under [native] fallback answer in its place. Codex still names GPT in each
// request, so the thread stays GPT's and goes back by itself.

const (
	quotaNotice = "GPT's quota is spent"

	// recheckAfter is the longest that OpenAI goes unasked after a refusal, since the user may buy credits before the reset.
	recheckAfter = 15 * time.Minute
)

// MayDivert reports whether a fallback would take this request if OpenAI refused it for its quota.
// Memories can wait, and hold the text of threads that no fallback has seen.
func (r *Router) MayDivert(x *exchange.Exchange) bool {
	return x.From.Path == codexwords.PathResponses && x.Meta.Source != codexwords.SourceMemories && x.Meta.Kind != codexwords.KindMemory &&
		slices.ContainsFunc(x.Settings.Native.Fallback, r.Catalog.Routed)
}

// isFallbacksSearch reports whether this is a web search that Codex makes for the model that answers in GPT's place.
// The adapter serves it as it does any routed model's, so that it has the user's back end and needs no quota.
func (r *Router) isFallbacksSearch(x *exchange.Exchange, model string) bool {
	return x.From.Path == codexwords.PathSearch && slices.ContainsFunc(x.Settings.Native.Fallback, r.Catalog.Routed) &&
		r.quotas.spent(x.From, model, x.Meta.Turn)
}

// Divert is told of OpenAI's refusal of a turn, and reports whether a fallback takes the turn.
// If so, either call Diverted or have Codex send the turn again.
func (r *Router) Divert(x *exchange.Exchange, refusal relay.Refusal) bool {
	if !r.MayDivert(x) || !refusal.SpentQuota() {
		return false
	}
	quota := spentQuota{turn: strings.Clone(x.Meta.Turn)}
	if at := refusal.Error.Get("resets_at").Int(); at > 0 {
		quota.resets = time.Unix(at, 0)
	}
	// The count of seconds holds even if this machine's clock is wrong.
	wait := time.Duration(refusal.Error.Get("resets_in_seconds").Int()) * time.Second
	if wait <= 0 {
		wait = time.Until(quota.resets)
	} else if quota.resets.IsZero() {
		quota.resets = time.Now().Add(wait)
	}
	if wait <= 0 || wait > recheckAfter {
		wait = recheckAfter
	}
	quota.askAgain = time.Now().Add(wait)
	r.quotas.put(x.From, x.Record.Model, quota)
	return true
}

// Diverted returns the models that answer in GPT's place, and notes that in the journal and the thread.
func (r *Router) Diverted(x *exchange.Exchange) []Target {
	ids := slices.DeleteFunc(slices.Clone(x.Settings.Native.Fallback), func(id string) bool { return !r.Catalog.Routed(id) })
	var provider string
	if route, err := r.Catalog.Lookup(x.Ctx, ids[0]); err == nil { // the engine meets the error again, and tries the next
		provider = route.Provider.Name
	}
	resets := r.quotas.get(x.From, x.Record.Model).resets
	x.FallBack(turn.CauseQuota, max(time.Until(resets), 0), ids[0], provider)

	r.noteFallback(x)
	if x.Meta.Purpose() == "" || isScriptsOwnTurn(x.Meta) {
		x.Notice = fallbackNotice(x.Plain.Bytes, ids, resets)
	}
	return providers(ids)
}

// fallbackNotice returns what to tell the user, which is nothing if the history shows that they know.
func fallbackNotice(body []byte, ids []string, resets time.Time) string {
	notice, until := quotaNotice, "it resets"
	if told := lastQuotaNotice(body); told >= 0 && !gptAnswered(body[told:]) {
		return ""
	} else if told >= 0 { // the engine never repeats a notice, so this one must differ from the last
		notice += " again as of " + time.Now().Format("Jan 2 15:04:05")
	}
	if resets.After(time.Now()) {
		until += " on " + resets.Local().Format("Jan 2 at 15:04")
	}
	return fmt.Sprintf("%s, so %s answers in its place until %s.", notice, strings.Join(ids, ", or else "), until)
}

// lastQuotaNotice returns where a history last announces a fallback, or -1. The bracket ends the mark of all our notices.
func lastQuotaNotice(body []byte) int { return bytes.LastIndex(body, []byte("] "+quotaNotice)) }

// spentQuotas remembers OpenAI's refusals. Some models have an allowance of their own, so each is asked for itself.
type spentQuotas struct {
	byAllowance bounded.Store[allowance, spentQuota]
}

func newSpentQuotas() spentQuotas {
	return spentQuotas{bounded.ByCount[allowance, spentQuota](64)}
}

type allowance struct{ account, model string }

type spentQuota struct {
	resets   time.Time // zero if OpenAI did not say
	askAgain time.Time
	turn     string // the turn that was refused, which the fallback finishes however soon the quota resets
}

func allowanceOf(from *exchange.Caller, model string) allowance {
	return allowance{from.Header.Get(codexwords.HeaderAccount), model}
}

// spent reports whether OpenAI need not be asked. Codex names the reserve only while the plan's quota is spent.
func (s *spentQuotas) spent(from *exchange.Caller, model, turnID string) bool {
	quota := s.get(from, model)
	return model == codexwords.ReserveModel || time.Now().Before(quota.askAgain) || turnID != "" && turnID == quota.turn
}

func (s *spentQuotas) get(from *exchange.Caller, model string) spentQuota {
	return s.byAllowance.Get(allowanceOf(from, model))
}

func (s *spentQuotas) put(from *exchange.Caller, model string, quota spentQuota) {
	s.byAllowance.Set(allowanceOf(from, model), quota)
}

// isScriptsOwnTurn recognises a turn of "codex exec" whatever its --thread-source, which takes the place of "user".
func isScriptsOwnTurn(meta exchange.Metadata) bool {
	return meta.Trigger == codexwords.TriggerExec && meta.Purpose() == meta.Source && meta.Parent == ""
}
