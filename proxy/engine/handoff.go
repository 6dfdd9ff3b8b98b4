package engine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/turn"
)

const (
	missingContext = "GPT compacted this thread, and the summary could not be fetched from OpenAI"

	keptHandoffs = 200
)

// recoverContext makes what GPT compacted readable for a routed model. Only OpenAI can open such an item, so GPT
// is asked for a summary of it. If that fails the item stays, and toolbridge tells the model that context is missing.
func (j *job) recoverContext() {
	items := j.thread.request.Items
	for i := range items {
		item := &items[i]
		if item.Type != turn.ItemCompaction || turn.IsEnvelope(item.Sealed) {
			continue
		}
		// After a failure, GPT is asked again when the user next writes, not at each step of the model's.
		warned := j.output.notified(missingContext)
		summary, err := j.handoff(item.Sealed, !warned || j.thread.userJustWrote() || j.kind == kindCompaction)
		switch {
		case err == nil:
			item.Sealed = turn.Envelope{Text: turn.Escape(summary)}.Seal()
		case !warned && j.x.Ctx.Err() == nil:
			j.output.notify(fmt.Sprintf("%s (%v). This model is missing the earlier context: restate what matters, or switch back to GPT.", missingContext, err))
		}
	}
}

// handoff returns the summary of a compaction item of OpenAI's, from the cache or else from GPT.
func (j *job) handoff(sealed turn.Text, mayAsk bool) (string, error) {
	dir := j.engine.Home.File("handoffs")
	path := filepath.Join(dir, fmt.Sprintf("%x.txt", sha256.Sum256(sealed)))
	cached, err := os.ReadFile(path)
	if err == nil || !mayAsk {
		_ = os.Chtimes(path, time.Time{}, time.Now()) // only the order of eviction depends on it
		return string(cached), err
	}
	j.output.status.say("Asking GPT for its summary of this thread")
	summary, err := j.engine.Handoff(j.x, sealed)
	if err != nil {
		return "", err
	}
	if err := errors.Join(safefile.Write(path, []byte(summary), 0o600), safefile.KeepNewest(dir, keptHandoffs)); err != nil {
		j.engine.Log.Warn("the handoff summary is not cached, so GPT will be asked again", zap.Error(err))
	}
	return summary, nil
}
