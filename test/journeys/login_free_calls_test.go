package journeys

import (
	"fmt"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// Without a login Codex leaves the envelopes of calls and searches out of its requests.
func TestCallsKeepTheirEnvelopesWithoutALogin(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.SignIn(harness.NoLogin)
	w.Configure(`web_search = "live"`)
	w.EditSettings(func(s *settings.Settings) { s.Search.Backend = "duckduckgo" })
	w.Write("note.txt", "old words\n")
	w.Runtime.Reply(fake.Call("edit_file", `{"path":"note.txt","old_string":"old","new_string":"new"}`), fake.Call("exec_command", `{"cmd":"true"}`))
	w.Runtime.Reply(searchFor("otter habitats"), searchFor("otter diets"))
	w.Runtime.Reply(fake.Text("Rivers."))
	w.Runtime.Reply(fake.Text("Still rivers."))
	w.Up("--login-free")
	thread := w.Exec("-m", fake.Big, "Where do otters live?").Want("Rivers.").Thread
	w.Exec("resume", thread, "-m", fake.Big, "Sure?").Want("Still rivers.")

	last := w.Runtime.Turn(3)
	wantIn(t, "the model's own calls", fmt.Sprint(last.Calls), "edit_file", "old_string", "web_search")
	wantIn(t, "the next turn", last.Text(), fake.HitFor("otter habitats").Text, fake.HitFor("otter diets").Text)
	wantSameStart(t, w.Runtime.Turn(2), last)

	w.MustRun("threads", "detach", thread)
	wantNotIn(t, "the detached session file", w.Read(sessionFile(t, w, thread)), envelopeMark)
}

func TestCallsKeepTheirEnvelopesUnderRunWithoutALogin(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.SignIn(harness.NoLogin)
	w.Runtime.Reply(fake.Call("write_file", `{"path":"note.txt","content":"words"}`))
	w.Runtime.Reply(fake.Text("Written."))
	w.MustRun("run", "exec", "--skip-git-repo-check", "-m", fake.Big, "Write it.")
	wantIn(t, "the model's own calls", fmt.Sprint(w.Runtime.Turn(1).Calls), "write_file")
}
