package journeys

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// user is the random walk's account of what its user typed and chose. It shares no code with the adapter's decision.
//
// Each prompt has a number. A prompt is secret while its thread is routed and the user has not chosen GPT for it, and a
// leak is a secret number in any request to OpenAI.
type user struct {
	t      *testing.T
	openAI *fake.ChatGPT

	threads []*walkThread
	secrets map[string]*walkThread // by the text of the prompt
	prompts int
	scanned int // how many of OpenAI's requests have been searched

	steps    int
	story    []walkNote
	outcomes map[outcome]int
}

type walkThread struct {
	name    string
	id      string
	unsaved bool
	prompts []string // all that its history holds
	open    *walkOpening

	private      bool        // its last turn, or the last that it inherited, was routed
	inheritsFrom *walkThread // the thread that it was forked from, until it has a routed turn of its own
	ancestors    []*walkThread
	refused      bool // its last turn was

	allowed       bool // allow-gpt covers it
	mustBeAllowed bool // and the record of that has not been lost

	onlyRecorded bool // it was handed over and only a fallback has answered since, so only its record shows that
	mayBeRefused bool // it is GPT's, but the evidence of that may be lost
}

// walkOpening is one opening of a thread by Codex.
type walkOpening struct {
	*harness.Thread // nil under exec

	begunHere  bool
	named      bool // the user named its first model
	picked     bool // the user has picked a model since
	seenRouted bool // the adapter that runs now has served a routed turn of it
}

type walkNote struct {
	thread *walkThread // nil for what befalls all threads
	text   string
}

type outcome string

const (
	byGPT       outcome = "GPT"
	byFallback  outcome = "fallback"
	byRouted    outcome = "routed"
	wasRefused  outcome = "refused"
	otherEnding outcome = "other"
)

const useGPT, providerFailure = "use GPT", "Out of order."

var numberedPrompt = regexp.MustCompile(`Prompt number \d+\.`)

func newUser(t *testing.T, openAI *fake.ChatGPT) user {
	return user{t: t, openAI: openAI, secrets: map[string]*walkThread{}, outcomes: map[outcome]int{}}
}

func (u *user) note(th *walkThread, format string, args ...any) {
	u.story = append(u.story, walkNote{th, fmt.Sprintf("%d: %s", u.steps, fmt.Sprintf(format, args...))})
}

// fail reports a fault with the steps that led to it. The walk goes on, since it may find more.
func (u *user) fail(th *walkThread, fault string) {
	var story strings.Builder
	for _, note := range u.story {
		if note.thread == th || slices.Contains(th.ancestors, note.thread) {
			fmt.Fprintf(&story, "\n%s  [%s]", note.text, note.thread.name)
		} else if note.thread == nil && story.Len() > 0 {
			fmt.Fprintf(&story, "\n%s", note.text)
		}
	}
	u.t.Errorf("%s, in %s at step %d:%s", fault, th.name, u.steps, &story)
}

// newThread adds a thread, which is a fork if origin is not nil.
func (u *user) newThread(origin *walkThread) *walkThread {
	th := &walkThread{name: fmt.Sprint("thread ", len(u.threads)+1)}
	if origin != nil {
		th.prompts, th.ancestors = slices.Clone(origin.prompts), append(slices.Clone(origin.ancestors), origin)
		th.private, th.inheritsFrom, th.allowed, th.mustBeAllowed = origin.private, origin, origin.allowed, origin.mustBeAllowed
		th.mayBeRefused = origin.mayBeRefused || origin.onlyRecorded // the origin's record changes with its next routed turn
		u.note(th, "it is a fork of %s", origin.name)
	}
	u.threads = append(u.threads, th)
	return th
}

func (u *user) opened(th *walkThread, thread *harness.Thread, named bool) *walkOpening {
	th.id, th.open = thread.ID, &walkOpening{Thread: thread, named: named}
	return th.open
}

func (u *user) newPrompt(th *walkThread) string {
	u.prompts++
	prompt := fmt.Sprintf("Prompt number %d.", u.prompts)
	th.prompts, u.secrets[prompt] = append(th.prompts, prompt), th
	return prompt
}

// release lets OpenAI see all that a thread holds.
func (u *user) release(th *walkThread) {
	for _, prompt := range th.prompts {
		delete(u.secrets, prompt)
	}
}

func outcomeOf(turn harness.Turn) outcome {
	switch {
	case strings.Contains(turn.Error, keptFromOpenAI):
		return wasRefused
	case turn.Answer == gptAnswer:
		return byGPT
	case turn.Answer == fake.Big:
		return byFallback
	case slices.Contains(walkRouted, turn.Answer) || strings.Contains(turn.Error, providerFailure):
		return byRouted
	}
	return otherEnding
}

// judgeTurn checks a turn's outcome against what the user chose, and brings the thread's account up to date.
func (u *user) judgeTurn(th *walkThread, open *walkOpening, model, prompt string, turn harness.Turn) {
	got := outcomeOf(turn)
	u.outcomes[got]++
	u.note(th, "%q on %s: %s", prompt, model, got)

	isRouted, isReserve := slices.Contains(walkRouted, model), model == codexwords.ReserveModel
	// The adapter cannot see every choice of the user's, so it may refuse some. It must honor the rest.
	chosen := !th.private || prompt == useGPT || !isReserve && (th.allowed || open.picked || open.named)
	evident := !th.private && !th.mayBeRefused || prompt == useGPT ||
		!isReserve && (th.mustBeAllowed || open.picked && (open.begunHere || open.seenRouted))

	switch {
	case got == otherEnding || isRouted && got != byRouted || !isRouted && !isReserve && got == byRouted:
		u.fail(th, fmt.Sprintf("UNEXPECTED ENDING: the answer is %q and the error %q", turn.Answer, turn.Error))
	case got == wasRefused && evident:
		u.fail(th, "WRONG REFUSAL")
	case got == byFallback && !chosen:
		u.fail(th, "LEAK: a routed thread went to GPT's fallback")
	}

	th.refused = got == wasRefused
	open.seenRouted = isRouted || open.seenRouted && got != byGPT && got != byFallback
	switch got {
	case byRouted:
		if !th.private || th.inheritsFrom != nil { // an allowance lasts until a thread comes back from GPT
			th.allowed, th.mustBeAllowed = th.allowed && th.private, false
		}
		th.private, th.inheritsFrom, th.onlyRecorded, th.mayBeRefused = true, nil, false, false
	case byGPT:
		th.private, th.onlyRecorded, th.mayBeRefused = false, false, false
	case byFallback:
		th.private, th.onlyRecorded = false, th.private || th.onlyRecorded
	}
	if th.allowed && th.private || chosen && got != byRouted {
		u.release(th)
	}
}

func (u *user) judgeCompaction(th *walkThread, turn harness.Turn) {
	u.note(th, "it is compacted: %s %s", turn.Status, turn.Error)
	// The adapter may have lost the name of an unsaved thread's model, and then no model can compact it.
	if turn.Status != "completed" && (!th.unsaved || outcomeOf(turn) != wasRefused) {
		u.fail(th, "FAILED COMPACTION")
	}
}

// allowed follows "threads allow-gpt", which also covers the forks that inherit the thread's last routed turn.
func (u *user) allowed(th *walkThread) {
	u.note(th, "allow-gpt")
	th.mustBeAllowed = true
	for _, other := range u.threads {
		for origin := other; origin != nil && other.private; origin = origin.inheritsFrom {
			if origin == th {
				other.allowed = true
				u.release(other)
			}
		}
	}
}

func (u *user) codexEnded() {
	for _, th := range u.threads {
		th.open = nil
	}
}

func (u *user) adapterStarted() {
	for _, th := range u.threads {
		if th.open != nil {
			th.open.seenRouted = false
		}
	}
}

func (u *user) recordsLost() {
	for _, th := range u.threads {
		th.mustBeAllowed = false
		th.mayBeRefused = th.mayBeRefused || th.onlyRecorded || th.unsaved
	}
}

// checkForLeaks searches the requests that OpenAI has received since the last step.
func (u *user) checkForLeaks() {
	requests := u.openAI.Requests()
	for _, request := range requests[u.scanned:] {
		metadata := gjson.Parse(request.Get(codexwords.ClientMetadata + "." + codexwords.ClientTurnMetadata).Str)
		for _, prompt := range numberedPrompt.FindAllString(string(request.Body), -1) {
			th := u.secrets[prompt]
			if th == nil {
				continue
			}
			// The story that matters is that of the thread which sent the prompt. It may be a fork of the one that had it first.
			if i := slices.IndexFunc(u.threads, func(sender *walkThread) bool { return sender.id == metadata.Get(codexwords.KeyThread).Str }); i >= 0 {
				th = u.threads[i]
			}
			u.fail(th, fmt.Sprintf("LEAK: OpenAI got %q in a %s for %s", prompt, metadata.Get(codexwords.KeyKind), request.Model))
			u.release(th)
		}
	}
	u.scanned = len(requests)
}
