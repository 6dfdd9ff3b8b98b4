package router

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/threads"
)

// Voice is always OpenAI's. Its instructions quote the current thread, and under recentWork they list the first
// prompts of other threads, by folder:
//
//	### Git repo: /home/ada/engine
//	Recent sessions: 2
//	Latest branch: main
//
//	User asks:
//	- /home/ada/engine: Fix the parser
const recentWork = "\n" + codexwords.VoiceRecentWork + "\n"

// checkVoice refuses voice in a routed thread, and takes other routed threads out of a call that may go ahead.
func (r *Router) checkVoice(x *exchange.Exchange) (err error) {
	id := cmp.Or(x.From.Header.Get(codexwords.HeaderThread), x.Meta.Thread)
	privacy := r.threads.Privacy(id, "")
	if privacy.Owner == threads.Unknown {
		// The thread has no session file, or no turn yet. Unless this process knows it as GPT's, nothing of it may go.
		open := r.openings.last(id)
		quoted := x.Voice != nil && bytes.Contains(x.Voice.Session, []byte(codexwords.VoiceCurrentThread))
		if open.routed != "" || quoted && open.gpt == "" {
			privacy = threads.Privacy{Owner: threads.Routed, Model: open.routed}
		}
	}
	if decide(facts{work: workVoice, private: privacy.Routed(), allowed: privacy.Allowed}) == refuse {
		return exchange.Refusal(http.StatusBadRequest, `Voice is served by OpenAI and would send it this thread, which uses %s. `+
			`To allow that, run "codex-adapter threads allow-gpt %s"`, cmp.Or(privacy.Model, "a routed model"), printableID(id))
	}
	if x.Voice != nil {
		x.Voice.Session, err = r.VoiceSession(x.Voice.Session)
	}
	return err
}

// VoiceMayGoOn reports whether a call's thread is still one that OpenAI may hear. The user may switch to a routed
// model during a call, and Codex would then pass that model's answers on.
func (r *Router) VoiceMayGoOn(from *exchange.Caller) bool {
	record, routed := r.threads.RoutedRecord(from.Header.Get(codexwords.HeaderThread))
	// What a thread inherited was judged when the call began.
	return decide(facts{work: workVoice, private: routed && !record.Inherited, allowed: record.Allowed}) != refuse
}

// VoiceSession returns a voice session, or a frame that holds one, without the prompts and folders of routed threads.
func (r *Router) VoiceSession(session []byte) (_ []byte, err error) {
	for _, path := range []string{"instructions", "session.instructions"} {
		instructions := gjson.GetBytes(session, path).Str
		if kept := r.withoutRoutedWork(instructions); kept != instructions {
			if session, err = sjson.SetBytes(session, path, kept); err != nil {
				return nil, err
			}
		}
	}
	return session, nil
}

// withoutRoutedWork keeps only the prompts that are known to be GPT's, so that one in an unforeseen form stays out.
func (r *Router) withoutRoutedWork(instructions string) string {
	start := strings.LastIndex(instructions, recentWork) // the current thread comes first, and may quote the heading
	if start < 0 {
		return instructions
	}
	known, allGPT := r.recentGPTPrompts()
	if allGPT {
		return instructions
	}
	section, after := instructions[start+len(recentWork):], ""
	for _, end := range []string{"\n## ", "\n" + codexwords.VoiceContextEnd} {
		if i := strings.Index(section, end); i >= 0 {
			section, after = section[:i], section[i:]+after
		}
	}
	var kept strings.Builder
	for group := range strings.SplitSeq("\n"+section, "\n### ") {
		heading, _, _ := strings.Cut(group, "\n")
		asks := slices.DeleteFunc(strings.Split(group, "\n"), func(line string) bool { return !isAmong(line, known) })
		if len(asks) > 0 { // its counts and its branch may be a routed thread's
			kept.WriteString("### " + heading + "\n" + codexwords.VoiceUserAsks + "\n" + strings.Join(asks, "\n") + "\n\n")
		}
	}
	if kept.Len() == 0 {
		return instructions[:start] + after
	}
	return instructions[:start] + recentWork + strings.TrimSuffix(kept.String(), "\n") + after
}

// isAmong reports whether a line is one of the known ones, which Codex may have cut short.
func isAmong(line string, known []string) bool {
	start, isCut := strings.CutSuffix(line, "...")
	return slices.ContainsFunc(known, func(whole string) bool {
		return whole == line || isCut && start != "" && strings.HasPrefix(whole, start)
	})
}

// recentGPTPrompts returns the lines in which Codex would list the recent threads that began on GPT, and whether
// nothing speaks of any other thread.
func (r *Router) recentGPTPrompts() (lines []string, allGPT bool) {
	const recentThreads = 100 // Codex looks at 40, without those of sub-agents
	files := threads.Recent(r.Home, recentThreads)
	allGPT = !r.threads.AnyRecord()
	for _, file := range files {
		if dir, prompt, ok := r.threads.FirstGPTPrompt(file); ok {
			lines = append(lines, "- "+dir+": "+strings.Join(strings.Fields(quotablePrompt(prompt)), " "))
		} else if allGPT { // forks and sub-agents have no first prompt of their own
			allGPT = r.threads.NeverRouted(file.Thread)
		}
	}
	return lines, allGPT
}
