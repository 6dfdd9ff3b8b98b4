package health

import (
	"fmt"
	"slices"
	"strings"

	"codex-adapter/catalog"
	"codex-adapter/internal/display"
	"codex-adapter/internal/explain"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

const desktopLocks = `Codex Desktop may lock routed models too while the quota is spent. If it does, use "codex -m ID" in a terminal, ` +
	`or run "codex-adapter setup --login-free". After the reset, "codex-adapter setup --login-free=false" brings GPT back`

const notInUse = "hidden, since Codex is set up to need no login"

// gpt judges OpenAI by its quota and its requests.
func (e *Evidence) gpt(results journal.ProviderResults, routed []Provider) Provider {
	p := Provider{Name: journal.NativeProvider, Title: "GPT", State: "no request yet"}
	served := results.Request != "" && results.Failures == 0
	quota := e.Adapter.Quota
	if quota == nil { // the adapter has seen no GPT request since it started
		if quota = e.History.Quota(); served && quota.SpentAt(e.Now) {
			quota = nil
		}
	}
	switch {
	case quota != nil && !quota.Lapsed(e.Now):
		p.State = explain.Quota(*quota, e.Now)
	case quota != nil:
		p.State = "the quota was reset at " + display.Moment(quota.Resets, e.Now)
	case served:
		p.State = "served the last request at " + display.Moment(results.Ended, e.Now)
	case results.Failures > 0:
		p.State = "no quota is known"
	}

	switch {
	case e.Config.LoginFree && len(routed) == 0:
		p.Failing, p.State = true, notInUse+", and there is no other model"
		p.Fix = `run "codex-adapter provider add", or "codex login" and then "codex-adapter setup --login-free=false"`
	case e.Config.LoginFree && quota.SpentAt(e.Now):
		p.State = notInUse + "; " + p.State
	case e.Config.LoginFree:
		p.State = notInUse
	case quota.SpentAt(e.Now):
		e.noteSpentQuota(&p, results, routed)
	case e.Adapter.Challenged:
		p.Failing, p.State = true, "Cloudflare answered the last request with a challenge"
		p.Fix = explain.Fix(journal.Attempt{Cause: turn.CauseChallenged})
	case results.Failures > 0 && (quota == nil || results.Attempt.Cause != turn.CauseQuota):
		e.noteFailures(&p, results, false)
	}
	return p
}

// noteSpentQuota adds to p which fallback takes GPT's requests, or else how to go on without GPT.
func (e *Evidence) noteSpentQuota(p *Provider, results journal.ProviderResults, routed []Provider) {
	known := catalog.Open(e.Home, e.Settings, nil)
	for _, id := range e.Settings.Native.Fallback {
		if works(known.Known(id), routed) {
			p.Doubtful, p.State, p.Fix = true, p.State+"; "+id+" answers in its place", desktopLocks
			return
		}
	}
	if len(e.Settings.Native.Fallback) > 0 {
		p.State += "; its fallback does not work either"
	}
	var ids []string
	for _, route := range known.Routes() {
		if works(route, routed) && !route.Hidden {
			ids = append(ids, route.ID)
		}
	}
	p.Failing, p.Request, p.Fix = true, results.Request, goOnWith(ids)
}

// works reports whether a route exists and its provider is not failing.
func works(route *catalog.Route, routed []Provider) bool {
	return route != nil && slices.ContainsFunc(routed, func(p Provider) bool { return p.Name == route.Provider.Name && !p.Failing })
}

// goOnWith says how to use these models in GPT's place.
func goOnWith(ids []string) string {
	const named = 5
	if len(ids) == 0 {
		return `no other model works now; add one with "codex-adapter provider add". ` + desktopLocks
	}
	list := strings.Join(ids[:min(len(ids), named)], ", ")
	if len(ids) > named {
		list += fmt.Sprintf(` and %d more in "codex-adapter models"`, len(ids)-named)
	}
	return fmt.Sprintf(`these still work: %s. Pick one with /model, or have one take over automatically with "codex-adapter models fallback ID". %s`, list, desktopLocks)
}
