package main

import (
	"fmt"
	"strings"

	"codex-adapter/internal/provider"
	"codex-adapter/internal/settings"
)

// modelKeysHelp explains each key of "models set". A test checks that it has every key of settings.Model.
func modelKeysHelp() string {
	var help strings.Builder
	for _, key := range []struct{ form, meaning string }{
		{"name=TEXT", "the name that Codex's picker shows in place of the id"},
		{"window=TOKENS", "the size of the model's context window"},
		{"output_limit=TOKENS", "the most that the model may write in one request"},
		{"compact_at=TOKENS", "compact a thread at this size, or sooner if the window is smaller;\nthe default is 200000, or just below where the model's price rises"},
		{"modalities=LIST", "what the model can read: text, or text,image"},
		{"efforts=LIST", "the reasoning efforts that the picker offers, such as low,high; [] for none"},
		{"instructions=TEXT", "a system prompt that replaces the adapter's own"},
		{"family=NAME", "the model's family, if its id does not show it; the family decides how\nprompt caching and thinking are requested. One of:\n" + strings.Join(provider.FamilyNames(), ", ")},
		{"dialect=NAME", "the API to use for this model, if it differs from its provider's. One of:\n" + strings.Join(settings.Dialects(), ", ")},
		{"edits=STYLE", "patch offers the model only apply_patch; replace also offers tools\nthat replace a string and write a whole file"},
		{"fallback=LIST", "routed models to try, in order, when this one fails before any output"},
		{"reviewer=ID", "the model that reviews this one's approval requests; the default is itself"},
		{"vision=ID", "a routed model that describes images for this one, if it reads only text"},
		{"headers.NAME=VALUE", "a header to send with every request"},
		{"body.FIELD=VALUE", "a field to add to every request's JSON; more dots reach nested fields"},
		{"input_price=DOLLARS", "the price of a million input tokens; 0 means free"},
		{"output_price=DOLLARS", "the price of a million output tokens"},
		{"cache_read_price=DOLLARS", "the price of a million input tokens that are read from the cache"},
		{"cache_write_price=DOLLARS", "the price of a million input tokens that are written to the cache"},
	} {
		form := key.form
		for line := range strings.SplitSeq(key.meaning, "\n") {
			fmt.Fprintf(&help, "\n  %-26s %s", form, line)
			form = ""
		}
	}
	return help.String()
}
