package journeys

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

const envelopeMark = "~codex-adapter~"

func sessionFile(t *testing.T, w *harness.World, thread string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(string(w.CodexHome), "sessions", "*", "*", "*", "*"+thread+".jsonl"))
	if len(paths) != 1 {
		t.Fatalf("thread %s has the session files %q", thread, paths)
	}
	return paths[0]
}

// thinkingLab adds a model whose reasoning puts an envelope into the thread with each answer.
func thinkingLab(t *testing.T, w *harness.World) *fake.Chat {
	lab := keyedLab(t, w)
	lab.Otherwise(func(*fake.Request) []fake.Step {
		return []fake.Step{fake.Thought("A private thought."), fake.Text(routedAnswer)}
	})
	return lab
}

// wantResumesOnGPT resumes a thread as the terminal and Desktop do, on the model that Codex has stored for it, and
// returns what GPT was sent. The strict fake refuses envelopes and routed ids.
func wantResumesOnGPT(t *testing.T, w *harness.World, thread string) string {
	t.Helper()
	server := w.AppServer(w.Direct())
	defer server.Close()
	wantCompleted(t, server.Resume(thread, "").Ask("Go on."), gptAnswer)
	turns := w.ChatGPT.Turns()
	return turns[len(turns)-1].Text()
}

func TestDetachedThreadsResumeWithPlainCodex(t *testing.T) {
	w := twoSides(t)
	lab := thinkingLab(t, w)
	w.Up()
	server := w.AppServer()
	thread := server.Thread(labModel)
	lab.Reply(fake.Text("The first answer."))
	lab.Reply(fake.Text("A \"summary\"\nof it."))
	lab.Reply(fake.Thought("A private thought."), searchFor("wombats"))
	thread.Ask(privatePrompt)
	thread.Compact()
	thread.Ask("Look it up.").Want(routedAnswer)
	fork, archived := server.Fork(thread.ID, labModel).ID, server.Thread(labModel)
	archived.Ask("An old question.")
	server.Request("thread/archive", harness.Params{"threadId": archived.ID})
	native := server.Thread("")
	native.Ask("A question for GPT.")
	path, untouched := sessionFile(t, w, thread.ID), sessionFile(t, w, native.ID)
	before := w.Read(path)

	if result := w.Run("threads", "detach", fork); result.Code == 0 || !strings.Contains(result.Stderr, "is open in Codex") || w.Read(path) != before {
		t.Fatalf("a thread that is open was not left alone: %+v", result)
	}
	server.Close()
	before, nativeBefore := w.Read(path), w.Read(untouched)
	wantIn(t, "uninstall's report", w.MustRun("uninstall").Stdout, "adapter: 3.", "threads detach --all")
	w.Configure(strings.TrimPrefix(w.Direct(), "--config="))
	asked := len(w.ChatGPT.Turns())
	wantIn(t, "the report", w.MustRun("threads", "detach", fork).Stdout, "Detached "+fork, "to OpenAI at its next turn")
	if len(w.ChatGPT.Turns()) != asked {
		t.Error("detaching sent OpenAI a turn")
	}
	sent := wantResumesOnGPT(t, w, fork)
	wantIn(t, "GPT's request", sent, privatePrompt, "A \"summary\"\nof it.", fake.HitFor("wombats").URL, routedAnswer)
	wantNotIn(t, "GPT's request", string(w.ChatGPT.Turns()[asked].Body), "A private thought")

	report := w.MustRun("threads", "detach", "--all").Stdout
	wantIn(t, "the report", report, thread.ID+"  "+privatePrompt, archived.ID+"  An old question.", "Detached 2 threads.")
	wantNotIn(t, "the report", report, fork, native.ID)
	wantIn(t, "GPT's request", wantResumesOnGPT(t, w, thread.ID), "A \"summary\"\nof it.")
	wantIn(t, "a second run", w.MustRun("threads", "detach", "--all").Stdout, "No thread needs the adapter")
	server = w.AppServer(w.Direct())
	server.Request("thread/unarchive", harness.Params{"threadId": archived.ID})
	server.Close()
	wantIn(t, "GPT's request", wantResumesOnGPT(t, w, archived.ID), "An old question.")

	backups, _ := filepath.Glob(filepath.Join(w.CodexHome.File("detached"), "*", filepath.Base(path)))
	if len(backups) == 0 || w.Read(backups[0]) != before || w.Read(untouched) != nativeBefore {
		t.Errorf("the backups %q differ from the old file, or GPT's thread was edited", backups)
	}
}

// Codex files another proxy's threads just like the adapter's, and that proxy may even use the same ids.
func TestDetachLeavesAnotherToolsThreadAlone(t *testing.T) {
	w := twoSides(t)
	w.ChatGPT.AddModel(fake.Small)
	foreign := w.Exec(w.Direct(), "-m", fake.Small, "A question for another tool.").Thread
	w.Up()
	w.Runtime.Reply(fake.HTTPError(http.StatusBadRequest, `{"error":{"message":"Not today."}}`))
	w.Exec("resume", foreign, "-m", fake.Small, "Go on.").WantFailure("Not today.") // the adapter now has a record of it
	server := w.AppServer()
	served := server.Thread(fake.Small) // its answers hold no envelope
	served.Ask(privatePrompt).Want(routedAnswer)
	server.Request("thread/name/set", harness.Params{"threadId": served.ID, "name": "Wombat \x1b[31mburrows"})
	server.Close()
	path := sessionFile(t, w, foreign)
	before := w.Read(path)

	if result := w.Run("threads", "detach", foreign); result.Code == 0 || !strings.Contains(result.Stderr, "never served") {
		t.Errorf("naming the other tool's thread gave %+v", result)
	}
	wantIn(t, "uninstall's report", w.MustRun("uninstall", "--purge").Stdout, "adapter: 1.")
	report := w.MustRun("threads", "detach", "--all").Stdout
	wantIn(t, "the report", report, "Detaching 1 thread:\n  "+served.ID+"  Wombat [31mburrows\nDetached "+served.ID)
	if w.Read(path) != before {
		t.Error("the other tool's thread was edited")
	}
	wantIn(t, "GPT's request", wantResumesOnGPT(t, w, served.ID), privatePrompt)
}

// Each of Codex's searches reads all session files, so a search for each thread would take quadratic time.
func TestDetachSearchesOnceForAllThreads(t *testing.T) {
	w := twoSides(t)
	w.Up()
	server := w.AppServer()
	var ids []string
	for _, prompt := range []string{"The same prompt.", "The same prompt.", "另一个问题", "A third one."} {
		ids = append(ids, server.Thread(fake.Small).Ask(prompt).Want(routedAnswer).Thread)
	}
	server.Close()
	w.MustRun("stop")
	recorder := filepath.Join(w.Bin, "recording-codex")
	w.Env["REAL_CODEX"], w.Env["CALLS"] = harness.Codex(t), w.Path("calls")
	if err := os.WriteFile(recorder, []byte("#!/bin/sh\ntee -a \"$CALLS\" | \"$REAL_CODEX\" \"$@\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	w.EditSettings(func(s *settings.Settings) { s.Codex = recorder })

	wantIn(t, "the report", w.MustRun("threads", "detach", "--all").Stdout, "Detached 4 threads.")
	if calls := w.Read("calls"); strings.Count(calls, "thread/list") != 1 || strings.Contains(calls, "thread/resume") {
		t.Errorf("want one search, and no thread opened; Codex was asked:\n%s", calls)
	}
	wantIn(t, "GPT's request", wantResumesOnGPT(t, w, ids[0]), "The same prompt.")
}

func TestDetachedLoginFreeThreadResumes(t *testing.T) {
	w := twoSides(t)
	thinkingLab(t, w)
	w.Up("--login-free")
	thread := w.Exec("-m", labModel, privatePrompt).Thread
	w.MustRun("uninstall", "--purge")
	w.MustRun("threads", "detach", thread[:23])
	wantIn(t, "GPT's request", wantResumesOnGPT(t, w, thread), privatePrompt, routedAnswer)
	wantCompleted(t, w.Exec(w.Direct(), "resume", thread, "Go on."), gptAnswer)
}

// The command is killed as soon as each of its writes shows: the note that it has begun, the backup, and the new file.
func TestKilledDetachLosesNothing(t *testing.T) {
	w := twoSides(t)
	thinkingLab(t, w)
	w.Up()
	backups := func(path string) []string {
		found, _ := filepath.Glob(filepath.Join(w.CodexHome.File("detached"), "*", filepath.Base(path)))
		return found
	}
	stages := []func(path string) bool{
		func(string) bool { return true },
		func(string) bool {
			begun, _ := filepath.Glob(filepath.Join(w.CodexHome.File("detached"), "*.unfinished"))
			return len(begun) > 0
		},
		func(path string) bool { return len(backups(path)) > 0 },
		func(path string) bool { return !strings.Contains(w.Read(path), envelopeMark) },
	}
	for i, reached := range stages {
		thread := w.Exec("-m", labModel, privatePrompt).Want(routedAnswer).Thread
		path := sessionFile(t, w, thread)
		before := w.Read(path)
		detaching := w.Spawn(w.Command(harness.Adapter(t), "threads", "detach", thread))
		for !reached(path) && !detaching.Exited() { // no pause, or the stage would be over
		}
		detaching.Kill()

		if now := w.Read(path); now != before {
			whole := bytes.Count([]byte(now[:min(len(now), len(before))]), []byte("\n")) == strings.Count(before, "\n")
			if kept := backups(path); !whole || strings.Contains(now, envelopeMark) || len(kept) != 1 || w.Read(kept[0]) != before {
				t.Errorf("stage %d left a half-written file, or no backup:\n%s", i, now)
			}
		}
		w.MustRun("threads", "detach", "--all")
		wantIn(t, "GPT's request", wantResumesOnGPT(t, w, thread), privatePrompt, routedAnswer)
	}
}
