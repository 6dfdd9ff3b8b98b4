package journeys

import (
	"slices"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestOtherHarnessesReadAndSearchCallsRun(t *testing.T) {
	onRoutedAndFallback(t, func(t *testing.T, w *harness.World, thread *harness.Thread) {
		const read = `{"file_path":"-it's $(touch ran) 獺.txt","offset":2,"limit":1}`
		w.Write("-it's $(touch ran) 獺.txt", "first\nsecond otter\nthird 42\n")
		w.Runtime.Reply(fake.Call("Read", read), fake.Call("grep", `{"pattern":"third \\d+","include":"*.txt"}`))
		w.Runtime.Reply(fake.Call("glob", `{"pattern":"**/*.txt"}`), fake.Call("ls", `{}`))
		w.Runtime.Reply(fake.Text("Found."))
		thread.Ask("Find the otter.").Want("Found.")

		second, third := w.Runtime.Turn(1), w.Runtime.Turn(2)
		wantIn(t, "the results of Read and grep", lastResults(second), "second otter", "獺.txt:3:third 42")
		wantNotIn(t, "the results of Read and grep", lastResults(second), "first")
		wantIn(t, "the results of glob and ls", lastResults(third), "./-it's $(touch ran) 獺.txt", "\n-it's $(touch ran) 獺.txt")
		wantNotIn(t, "the results of glob and ls", lastResults(third), "\nran\n")
		if !slices.ContainsFunc(third.Messages, func(m fake.Message) bool {
			return len(m.Calls) == 2 && m.Calls[0].Name == "Read" && m.Calls[0].Arguments == read
		}) {
			t.Errorf("the model does not see its own call in %s", third.Body)
		}
		if third.Tool("Read").Name != "" {
			t.Error("Read is offered")
		}
		wantSameStart(t, second, third)
	})
}
