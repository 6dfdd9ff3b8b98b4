package journeys

import (
	"os"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

func TestEverySlipRunsOnceAndLeavesThePromptsStartAlone(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		const answer = "A call looks like this:\n<function=exec_command><parameter=cmd>echo x >> ran</parameter></function>"
		command := func(word string) string { return `{"cmd":"echo ` + word + ` >> ran"}` }
		same := fake.Call("exec_command", `{"cmd":"true"}`)
		w.Write("f", "x\ny\nx\n")
		replies := [][]fake.Step{
			{fake.Text(`{"name":"exec_command","arguments":` + command("a") + `}`)},
			{fake.Text("<think>So.\n" + `<tool_call>{"name":"exec_command","arguments":` + command("b") + `}</tool_call>`)},
			{fake.Call("exec_command", command("c")+command("c"))},
			{fake.Call("default.exec_command", `{"arguments":{"command":"echo d >> ran",}}`)},
			{fake.Call("teleport", `{}`), fake.Call("bash", `{"command":"echo e >> ran"}`), fake.Call("exec_command", `{"cmd": "echo x >> ran"`)},
			{fake.Text("Patching."), fake.Call("apply_patch", patchInput("*** Begin Patch\n*** Update File: f\n@@\n-x\n+z\n*** End Patch"))},
			{fake.Call("apply_patch", `{"file_path":"f","old_string":"y\nx","new_string":"y\nz"}`)},
			{same}, {same}, {same},
			{fake.Text("I see. Let me run it once more.")},
			{fake.Call("exec_command", command("f"))},
			{fake.Text(answer)},
		}
		for _, reply := range replies {
			lab.Reply(reply...)
		}
		lab.Reply(fake.Text("Still here."))
		w.ChatGPT.Reply(fake.Text("I can read it."))

		server := w.AppServer()
		thread := server.Thread(labModel)
		thread.Ask("Go.").Want(answer)
		if ran, f := strings.ReplaceAll(w.Read("ran"), "\n", ""), w.Read("f"); ran != "abcdef" || f != "x\ny\nz\n" {
			t.Errorf("the commands wrote %q, and the file holds %q", ran, f)
		}
		thread.Ask("More.").Want("Still here.")
		for i := range replies {
			wantSameStart(t, lab.Turn(i), lab.Turn(i+1))
		}
		_, thread.Model = server.Models()
		thread.Ask("And you?").Want("I can read it.")
		wantNotIn(t, "GPT's history", string(w.ChatGPT.Turn(0).Body), `"name":"teleport"`, "<system_message>", "file_path")
	})
}

func TestACallAsTextThatCannotRunGoesBackToTheModel(t *testing.T) {
	inEachDialect(t, func(t *testing.T, w *harness.World, lab fake.Provider) {
		lab.Reply(fake.Text("I will look.\n<invoke name=\"Bash\">\n<parameter name=\"command\">echo x >> ran</parameter>\n</invoke>"))
		lab.Reply(fake.Text(`to=functions.exec_command json{"cmd":"echo a >> ran"}`))
		lab.Reply(fake.Text("*** Begin Patch\n*** Add File: x\n+x\n*** End Patch"))
		lab.Reply(fake.Text("<write_file>\n<path>new folder/a b.txt</path>\n<content>\none\n\t*** End Patch\n</content>\n</write_file>"))
		lab.Reply(fake.Call("write_file", `{"file_path":"pkg/__init__.py","content":""}`), fake.Call("write_file", `{"path":"p.json","content":{"a":1}}`))
		lab.Reply(fake.Text("Done."))

		w.AppServer().Thread(labModel).Ask("Go.").Want("Done.")
		for path, want := range map[string]string{
			"ran": "a\n", "new folder/a b.txt": "one\n\t*** End Patch\n", "p.json": "{\n  \"a\": 1\n}\n",
		} {
			if got := w.Read(path); got != want {
				t.Errorf("%s holds %q, not %q", path, got, want)
			}
		}
		if empty, err := os.Stat(w.Path("pkg/__init__.py")); err != nil || empty.Size() > 0 {
			t.Errorf("the empty file is %v (%v)", empty, err)
		}
		wantIn(t, "the second request", string(lab.Turn(1).Body), "written as text, and nothing was run")
		for i := range 5 {
			wantSameStart(t, lab.Turn(i), lab.Turn(i+1))
		}
	})
}
