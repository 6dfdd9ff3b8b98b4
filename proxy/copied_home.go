package proxy

import (
	"bytes"
	"net/http"
	"path/filepath"
	"slices"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/turn"
)

// A copy of a Codex home has this adapter's address and secret, and even Codex's installation id. The one thing in a
// request that differs is the folder of Codex's built-in skills, which lies inside the home.

var (
	skillRoots     = []byte(codexwords.SkillRoots)
	builtInsFolder = []byte(codexwords.BuiltInSkills + "`")
)

// readRouted reads a request for a routed model, and refuses one that would spend this home's keys for a copy of it.
func (p *Proxy) readRouted(x *exchange.Exchange) (*turn.Request, error) {
	request, err := x.ReadTurn()
	if err != nil || p.IsCopy == nil || !x.From.MaySpend(x.Settings) { // only a caller with the secret may have a folder read
		return request, err
	}
	if home := callersHome(request); home != "" && home != p.Home && p.IsCopy(home) {
		x.Forget() // the request belongs in the copy's journal, not in this one
		return nil, exchange.Refusal(http.StatusBadRequest, `this Codex home is a copy of %s and would spend that home's keys; `+
			`run "codex-adapter setup" in the copy to give it an adapter of its own`, p.Home)
	}
	return request, nil
}

// callersHome returns the home that Codex's latest list of skills names, or "". Only Codex writes developer messages.
func callersHome(request *turn.Request) settings.Home {
	for i := range slices.Backward(request.Items) {
		item := &request.Items[i]
		if item.Role != turn.RoleDeveloper {
			continue
		}
		for _, part := range item.Parts {
			if _, roots, found := bytes.Cut(part.Text, skillRoots); found {
				return homeAmong(roots)
			}
		}
	}
	return ""
}

// homeAmong reads lines such as "- `r0` = `/home/me/.codex/skills/.system`".
func homeAmong(roots turn.Text) settings.Home {
	before, _, found := bytes.Cut(roots, builtInsFolder)
	skills := filepath.Clean(turn.Text(before[bytes.LastIndexByte(before, '`')+1:]).String())
	if !found || !filepath.IsAbs(skills) || filepath.Base(skills) != codexwords.SkillsFolder {
		return ""
	}
	return settings.Home(filepath.Dir(skills))
}
