package proxy

import (
	"cmp"
	"slices"
	"sync"

	"codex-adapter/catalog"
	"codex-adapter/internal/turn"
)

// checkRoom refuses a prompt that the server would take, to the user's harm: by dropping part of it, or by leaving so
// little room that Codex would compact after every answer, for ever.
func (t *routedTurn) checkRoom(route *catalog.Route, prompt *turn.Prompt) error {
	if leavesNoRoom(route, prompt) || t.Catalog.WouldTruncate(t.ctx, route, prompt) {
		return turn.Faultf(turn.FaultOverflow, "the thread does not fit the window of %d tokens", route.Target.Window)
	}
	return nil
}

func leavesNoRoom(route *catalog.Route, prompt *turn.Prompt) bool {
	return route.Target.Window > 0 && prompt.FixedTokens() >= route.Target.Window*3/4
}

// explainOverflow turns an overflow that compaction cannot cure into advice. Any other error is returned as it is.
func explainOverflow(route *catalog.Route, prompt *turn.Prompt, err error) error {
	window := route.Target.Window
	tooSmall := 0 < window && window < catalog.MinWindow && len(prompt.Functions) > 0 // a summary has no tools, and can be trimmed
	if !isFault(err, turn.FaultOverflow) || !tooSmall && !leavesNoRoom(route, prompt) {
		return err
	}
	fix := cmp.Or(route.Provider.Preset.WindowFix, "choose a model with a larger window, or turn off some MCP servers")
	return turn.Faultf(turn.FaultPermanent, "its window of %d tokens is too small: Codex needs at least %d; %s",
		window, max(catalog.MinWindow, 2*prompt.FixedTokens()), fix)
}

// overflows lists the threads that were last told of an overflow.
type overflows struct {
	mu      sync.Mutex
	threads []string
}

// stuck notes an overflow, and reports whether Codex has already been told of one in this thread.
//
// Codex means to compact after that error, but does so only in a thread that has used next to no tokens. Any other
// would fail on every turn until the user ran /compact. The two answers alternate, so they can never loop.
func (t *routedTurn) stuck() bool {
	const kept = 64
	if t.record.Thread == "" || t.spoke || t.request.Compacts() {
		return false
	}
	o := &t.overflows
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.Index(o.threads, t.record.Thread); i >= 0 {
		o.threads = slices.Delete(o.threads, i, i+1)
		return true
	}
	o.threads = append(o.threads[max(len(o.threads)-kept, 0):], t.record.Thread)
	return false
}
