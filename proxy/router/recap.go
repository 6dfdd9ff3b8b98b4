package router

import (
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/threads"
)

// For a recap, Codex starts a thread of its own on the model to which the user's thread is set. That is GPT after a
// resume or a fork, and the TUI also asks for recaps unprompted. The request quotes the conversation and names no
// thread, so the adapter looks for the thread that holds the quoted messages.

// lineSet holds the starts of lines. Codex cuts the middle out of a long message, so only a start is sure to match.
type lineSet map[string]bool

// splitLabel returns the start of a line, without the label with which a recap begins each message.
func splitLabel(line string) (start string, labelled bool) {
	const comparedBytes = 100
	for _, label := range []string{codexwords.RecapUser, codexwords.RecapAssistant, codexwords.RecapPending} {
		if rest, found := strings.CutPrefix(line, label); found && !labelled {
			line, labelled = rest, true
		}
	}
	line = strings.TrimSpace(line)
	return line[:min(len(line), comparedBytes)], labelled
}

// recapQuotes returns the first lines of the messages that a request for a recap quotes. It is empty for any other request.
func recapQuotes(q gptRequest) lineSet {
	if q.meta.Source != codexwords.SourceSystem {
		return nil
	}
	quoted := lineSet{}
	for line := range strings.Lines(lastUserText(q.body).String()) {
		if start, labelled := splitLabel(line); labelled {
			quoted[start] = true
		}
	}
	return quoted
}

// addQuoted adds those lines of a message that are among the quoted ones.
func (held lineSet) addQuoted(quoted lineSet, message string) {
	for line := range strings.Lines(message) {
		if start, _ := splitLabel(line); quoted[start] {
			held[start] = true
		}
	}
}

// privacyOfRecap describes the thread that holds the most of the quoted messages. A routed thread wins a tie, and
// the recap counts as routed if no thread holds more than half of them.
func (r *Router) privacyOfRecap(quoted lineSet) threads.Privacy {
	found, most := threads.Privacy{Owner: threads.Routed}, len(quoted)/2
	consider := func(held lineSet, privacy threads.Privacy) {
		if len(held) > most || len(held) == most && !found.Routed() && privacy.Routed() {
			found, most = privacy, len(held)
		}
	}
	onDisk := map[string]bool{}
	for _, file := range threads.InUse(r.Home) {
		held := lineSet{}
		if r.threads.EachMessage(file, func(message threads.Message) { held.addQuoted(quoted, message.Text) }) != nil {
			continue
		}
		if onDisk[file.Thread] = true; len(held) > 0 && len(held) >= most {
			consider(held, r.threads.Privacy(file.Thread, ""))
		}
	}
	for thread, prompts := range r.prompts.byThread() { // for threads that have no session file in this home
		if onDisk[thread] {
			continue
		}
		held := lineSet{}
		for _, prompt := range prompts {
			held.addQuoted(quoted, prompt.text+"\n"+prompt.reply)
		}
		if last := prompts[len(prompts)-1]; last.routed != "" {
			consider(held, threads.Privacy{Owner: threads.Routed, Model: last.routed})
		} else {
			consider(held, threads.Privacy{Owner: threads.GPT})
		}
	}
	return found
}
