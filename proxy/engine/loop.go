package engine

import (
	"bytes"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
	"codex-adapter/toolbridge"
)

const (
	tellAtRepeat = 3 // the model is told once it has done the same this often
	stopAtRepeat = 6
	longestCycle = 4 // steps: a model may also go round between a few calls

	loopNote = "You have now made the same tool calls several times and got the same results each time. " +
		"Another try will change nothing, and the turn will be stopped if you go on. Use the result that you have, try something different, " +
		"or tell the user what blocks you. If you are waiting for something, put a sleep in the command."
)

var errRepeats = turn.Faultf(turn.FaultPermanent,
	"the model repeats the same calls with the same results. Tell it what to do instead, or switch model").Because(turn.CauseLoop)

func (j *job) reportLoop(error) bool {
	j.thread.answered = false
	j.output.tell(loopNote)
	return true
}

// checkProgress refuses to send a prompt that ends in a loop. It reads only the thread, so a restart changes nothing.
func checkProgress(prompt *turn.Prompt) error {
	steps := lastSteps(prompt.Messages, stopAtRepeat*longestCycle)
	for cycle := 1; cycle <= longestCycle; cycle++ {
		repeats := countRepeats(steps, cycle)
		if repeats < tellAtRepeat || slices.ContainsFunc(steps[:cycle], step.polls) {
			continue
		}
		switch told := slices.ContainsFunc(steps[:repeats*cycle], step.endsInLoopNote); {
		case !told:
			return errRepeats
		case repeats >= stopAtRepeat:
			return turn.Faultf(turn.FaultPermanent, "the model called %s %d times with the same result, and went on when told so. "+
				"Tell it what to do instead, or switch model", steps[0].calls[0].Name, repeats).Because(turn.CauseLoop)
		}
		return nil
	}
	return nil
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

// isUsersText tells the user's words from Codex's notes and ours, which are tagged.
func isUsersText(block turn.Block) bool {
	return block.Type == turn.BlockText && !bytes.HasPrefix(block.Text, []byte("<"))
}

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
	at := bytes.Index(text[:min(len(text), longestHead)], []byte("Wall time"))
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

// polls reports whether the step waits for something, which is rightly done again and again with one result.
func (s step) polls() bool {
	for i, call := range s.calls {
		result := s.results[i].Content
		switch {
		case bytes.HasPrefix(result[0].Text, []byte("unsupported")) || bytes.HasPrefix(result[0].Text, []byte("failed to parse")):
		case call.Name == "write_stdin":
			if strings.TrimSpace(gjson.GetBytes(call.Object, "chars").Str) == "" && slices.ContainsFunc(result, saysRunning) {
				return true
			}
		case waitingTool().MatchString(call.Name), waitingCommand().MatchString(gjson.GetBytes(call.Object, "cmd").Str):
			return true
		}
	}
	return false
}

// saysRunning knows Codex's words for a process that has not ended, and those of the scripts that stand in for its tools.
func saysRunning(result turn.Block) bool {
	return bytes.Contains(result.Text, []byte("Process running")) || bytes.Contains(result.Text, []byte(toolbridge.StillRunning))
}
