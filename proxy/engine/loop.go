package engine

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

const (
	tellAtRepeat = 3 // the model is warned when it has repeated itself this often
	stopAtRepeat = 6
	longestCycle = 4 // in steps, since a model may also cycle through a few calls

	tellAtStale = 10 // steps in a row that bring nothing new, in whatever order
	stopAtStale = 20
	lookBack    = 64 // steps

	loopNote = "You have now made the same tool calls several times and got the same results each time. " +
		"Another try will change nothing, and the turn will be stopped if you go on. Use the result that you have, try something different, " +
		"or tell the user what blocks you. If you are waiting for something, put a sleep in the command."
)

var errRepeats = turn.Faultf(turn.FaultPermanent,
	"the model repeats the same calls with the same results. Tell it what to do instead, or switch model").Because(turn.CauseLoop)

func (j *job) reportLoop(error) bool {
	j.thread.answered = false
	j.output.note(loopNote)
	return true
}

// checkProgress refuses to send a prompt that ends in a loop. It reads only the thread, so a restart changes nothing.
func checkProgress(prompt *turn.Prompt) error {
	steps := lastSteps(prompt.Messages, lookBack)
	for cycle := 1; cycle <= longestCycle; cycle++ {
		repeats := countRepeats(steps, cycle)
		if repeats >= tellAtRepeat && !slices.ContainsFunc(steps[:cycle], step.polls) {
			return judgeLoop(steps[:repeats*cycle], repeats >= stopAtRepeat)
		}
	}
	if stale := countStale(steps); stale >= tellAtStale {
		return judgeLoop(steps[:stale], stale >= stopAtStale)
	}
	return nil
}

// judgeLoop has the model warned of its loop once, and stops it if the loop goes on too long after that.
func judgeLoop(loop []step, tooLong bool) error {
	switch {
	case !slices.ContainsFunc(loop, step.endsInLoopNote):
		return errRepeats
	case tooLong:
		return turn.Faultf(turn.FaultPermanent, "the model called %s again and again with the same result, for %d steps, and kept repeating it after a warning. "+
			"Tell it what to do instead, or switch model", loop[0].calls[0].Name, len(loop)).Because(turn.CauseLoop)
	}
	return nil
}

// countStale says how many of the latest steps in a row made only calls that had been made before, with the same results.
func countStale(steps []step) (stale int) {
	type outcome struct{ call, result *turn.Block }
	seen, seed := map[uint64][]outcome{}, maphash.MakeSeed() // by the hash of the call's arguments
	for _, s := range slices.Backward(steps) {
		stale++
		for i, call := range s.calls {
			same := func(o outcome) bool { return sameBlock(*o.call, call) && sameBlock(*o.result, s.results[i]) }
			if hash := maphash.Bytes(seed, call.Text); !slices.ContainsFunc(seen[hash], same) {
				seen[hash], stale = append(seen[hash], outcome{&s.calls[i], &s.results[i]}), 0
			}
		}
		if stale > 0 && s.polls() {
			stale = 0
		}
	}
	return stale
}

// step is the calls of one answer, and the message that begins with their results.
type step struct{ calls, results []turn.Block }

// lastSteps returns up to n steps since the user last wrote, the latest first.
func lastSteps(messages []turn.Message, n int) (steps []step) {
	for i := len(messages) - 1; i > 0 && len(steps) < n; i -= 2 {
		results, answer := messages[i].Blocks, messages[i-1].Blocks
		if slices.ContainsFunc(results, isUsersText) {
			break
		}
		if first := slices.IndexFunc(answer, isCall); first >= 0 && len(answer)-first <= len(results) {
			steps = append(steps, step{answer[first:], results}) // calls end a message
		} else if len(steps) == 0 {
			break // the model has stopped calling
		}
	}
	return steps
}

func isCall(block turn.Block) bool { return block.Type == turn.BlockCall }

func isUsersText(block turn.Block) bool { return block.FromUser }

// countRepeats says how often in a row the latest steps, as many as make a cycle, have been taken.
func countRepeats(steps []step, cycle int) int {
	same := cycle
	for same < len(steps) && steps[same].equals(steps[same-cycle]) {
		same++
	}
	return same / cycle
}

func (s step) equals(other step) bool {
	n := len(s.calls)
	return slices.EqualFunc(s.calls, other.calls, sameBlock) && slices.EqualFunc(s.results[:n], other.results[:n], sameBlock)
}

func sameBlock(a, b turn.Block) bool {
	return a.Name == b.Name && bytes.Equal(withoutTiming(a.Text), withoutTiming(b.Text)) && slices.EqualFunc(a.Content, b.Content, sameBlock)
}

// withoutTiming drops the first lines of a result of Codex's, up to the time that the call took, which always differ.
func withoutTiming(text turn.Text) []byte {
	const longestHead = 80
	at := bytes.Index(text[:min(len(text), longestHead)], []byte(codexwords.ResultWallTime))
	if at < 0 {
		return text
	}
	_, rest, _ := bytes.Cut(text[at:], []byte(`\n`))
	return rest
}

func (s step) endsInLoopNote() bool {
	return slices.ContainsFunc(s.results, func(block turn.Block) bool { return bytes.Contains(block.Text, []byte(loopNote)) })
}

var (
	waitingCommand = lazy.Regexp(`(?i)\b(?:sleep[ (]+(?:-\w+ )?(?:[0.]*[1-9]|"?\$)|timeout /t |wait[-_]?(?:for|on|until))|` +
		`\w (?:wait|watch) |--(?:wait|watch|retry)\b`)
	waitingTool = lazy.Regexp(`(?:(?:^|[_-])(?:a?wait|sleep|poll)|Wait|Sleep|Poll)(?:$|[^a-z])`)
)

// polls reports whether the step waits for something. Such a step may rightly repeat with the same result.
func (s step) polls() bool {
	for i, call := range s.calls {
		result := s.results[i].Content
		switch {
		case bytes.HasPrefix(result[0].Text, []byte(codexwords.ResultUnknownTool)) || bytes.HasPrefix(result[0].Text, []byte(codexwords.ResultBadCall)):
		case call.Name == codexwords.ToolStdin:
			if strings.TrimSpace(gjson.GetBytes(call.Object, codexwords.ArgChars).Str) == "" && slices.ContainsFunc(result, saysRunning) {
				return true
			}
		case waitingTool().MatchString(call.Name), waitingCommand().MatchString(gjson.GetBytes(call.Object, codexwords.ArgCommand).Str):
			return true
		}
	}
	return false
}

// saysRunning knows Codex's words for a process that has not ended, and those of the scripts that stand in for its tools.
func saysRunning(result turn.Block) bool {
	return bytes.Contains(result.Text, []byte(codexwords.ResultRunning)) || bytes.Contains(result.Text, []byte(toolbridge.StillRunning))
}
