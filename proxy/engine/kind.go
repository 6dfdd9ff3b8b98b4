package engine

import (
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// kind is what a request is for. All kinds take the same path, in job.run.
type kind uint8

const (
	kindAnswer      kind = iota // the next step of a thread
	kindCompaction              // a summary that replaces the thread's history
	kindTitle                   // a name for some other thread
	kindDescription             // an image put into words, for a model that cannot see
	kindWarmUp                  // the start of a prompt, which a local server reads while the user types
)

// kindOf tells the kinds that Codex asks for apart. The adapter starts descriptions and warm-ups by itself.
func kindOf(meta exchange.Metadata, request *turn.Request) kind {
	switch {
	case meta.IsTitle():
		return kindTitle
	case request.Compacts() || meta.Kind == codexwords.KindCompaction:
		return kindCompaction
	}
	return kindAnswer
}

// givesWay reports whether the user is not waiting for this kind, so that it must not delay the others at a server.
func (k kind) givesWay() bool { return k == kindTitle || k == kindWarmUp }
