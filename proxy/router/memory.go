package router

import (
	"bytes"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/threads"
	"codex-adapter/internal/turn"
)

// With features.memories on, Codex has a model sum up each past thread. GPT then merges the summaries, and they are
// shown in later threads of any model. So a routed thread is kept out whichever model is to sum it up.

// checkMemory refuses the request for a summary of a routed thread.
func (r *Router) checkMemory(x *exchange.Exchange) error {
	if !x.From.SignedIn() {
		return nil // nothing of this Codex's reaches OpenAI
	}
	file, named := summedUpFile(x.Plain.Bytes)
	if decide(facts{work: workMemory, private: !named || !r.threads.NeverRouted(file.Thread)}) == refuse {
		return turn.Faultf(turn.FaultPermanent, "codex-adapter keeps routed threads out of Codex's memories, which reach OpenAI").Because(turn.CauseKeptPrivate)
	}
	if _, routed := r.routedNow(x.From.Header.Get(codexwords.HeaderThread)); routed {
		return hideWorkspace(x)
	}
	return nil
}

// summedUpFile finds the session file that the request names ahead of the thread's text.
func summedUpFile(body []byte) (threads.File, bool) {
	_, rest, _ := bytes.Cut(body, []byte(codexwords.MemoryRollout))
	for len(rest) > 0 {
		const longestPath = 8 << 10
		path, _, _ := bytes.Cut(rest[:min(len(rest), longestPath)], []byte(codexwords.SessionSuffix))
		if file, ok := threads.FileAt(string(path) + codexwords.SessionSuffix); ok && threads.ValidID(file.Thread) && !bytes.Contains(path, []byte(`"`)) {
			return file, true
		}
		_, rest, _ = bytes.Cut(rest, []byte(codexwords.MemoryRollout)) // Codex's instructions use the same words
	}
	return threads.File{}, false
}

// hideWorkspace takes out the folder and git remotes of the thread during which Codex makes its memories.
func hideWorkspace(x *exchange.Exchange) error {
	const copyPath = codexwords.ClientMetadata + "." + codexwords.ClientTurnMetadata
	withoutWorkspaces := func(metadata string) string {
		metadata, _ = sjson.Delete(metadata, codexwords.KeyWorkspaces) // the path is constant and valid
		return metadata
	}
	header := x.From.Header
	header.Set(codexwords.HeaderMetadata, withoutWorkspaces(header.Get(codexwords.HeaderMetadata)))
	copied := gjson.GetBytes(x.Plain.Bytes, copyPath).Str
	if copied == "" {
		return nil
	}
	body, err := sjson.SetBytes(x.Plain.Bytes, copyPath, withoutWorkspaces(copied))
	if err != nil {
		return err
	}
	replaceBody(x, body)
	return nil
}
