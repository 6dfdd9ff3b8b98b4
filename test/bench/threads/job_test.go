//go:build linux

package threads

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const (
	stepsPerTurn = 25
	stepCommand  = ". ./step.sh"
	finalAnswer  = "I have read every part."
	lastPartCue  = "That was the last part."
)

// stepScript prints the next part. It counts its runs, so that the steps are known to have run.
const stepScript = `read -r ran < ran; read -r wanted < wanted
if [ "$ran" -lt "$wanted" ]; then ran=$((ran + 1)); echo "$ran" > ran; cat part.txt; echo "End of part $ran."; fi
if [ "$ran" -eq "$wanted" ]; then echo "` + lastPartCue + `"; fi
`

// job is the work of one thread: to read numbered parts, one in each step. The model's server holds its lock while
// it enters a request.
type job struct {
	sync.Mutex
	t         *testing.T
	world     *harness.World
	part      string
	wanted    int // the parts that the user has asked for
	delivered int // the parts that have reached the model whole and in order
	bill      bill
}

func newJob(t *testing.T, w *harness.World) *job {
	w.Write("step.sh", stepScript)
	w.Write("ran", "0\n")
	return &job{t: t, world: w}
}

func (j *job) setPart(text string) {
	j.part = text
	j.world.Write("part.txt", text)
}

// received takes the newest tool result of a request.
func (j *job) received(result string) {
	whole := func(n int) bool { return strings.Contains(result, fmt.Sprintf("%sEnd of part %d.", j.part, n)) }
	switch {
	case whole(j.delivered + 1):
		j.delivered++
	case !whole(j.delivered) && !strings.Contains(result, lastPartCue):
		j.t.Errorf("after %d steps the model got a result of %d bytes that is not the next part: %.300q", j.delivered, len(result), result)
	}
}

func (j *job) progress() (delivered int) {
	j.Lock()
	defer j.Unlock()
	return j.delivered
}

// run takes one thread through the steps, with a message of the user's before each turn.
func (j *job) run(model string, steps int) bill {
	var resume []string
	for done := 0; done < steps; {
		wanted := min(done+stepsPerTurn, steps)
		j.Lock()
		j.wanted = wanted
		j.Unlock()
		j.world.Write("wanted", fmt.Sprintln(wanted))
		codex := j.world.StartExec(append(resume, "-m", model, fmt.Sprintf("Read on to part %d. %s", wanted, prose(400)))...)
		for !codex.Exited() { // a turn may take longer than the harness waits, but a step may not
			before := j.progress()
			fake.Eventually(j.t, "the thread takes a step", func() bool { return j.progress() > before || codex.Exited() || j.t.Failed() })
			if j.t.Failed() {
				j.t.FailNow()
			}
		}
		turn := codex.Turn()
		if turn.Status != "completed" || turn.Answer != finalAnswer || resume != nil && turn.Thread != resume[1] {
			j.t.Fatalf("after step %d the turn of thread %s is %s, with answer %q and error %q", j.progress(), turn.Thread, turn.Status, turn.Answer, turn.Error)
		}
		if ran := strings.TrimSpace(j.world.Read("ran")); ran != strconv.Itoa(wanted) || j.progress() != wanted {
			j.t.Fatalf("of %d steps, %s ran and the model got the results of %d", wanted, ran, j.progress())
		}
		done, resume = wanted, []string{"resume", turn.Thread}
	}
	j.Lock()
	defer j.Unlock()
	return j.bill
}

// prose returns so many bytes of numbered lines.
func prose(bytes int) string {
	var text strings.Builder
	for line := 1; text.Len() < bytes; line++ {
		fmt.Fprintf(&text, "Line %d stands for ordinary text, such as a model reads or writes while it works on a task.\n", line)
	}
	return text.String()[:bytes]
}
