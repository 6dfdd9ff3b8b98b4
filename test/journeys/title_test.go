package journeys

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// titling is a world in which each side signs the titles that it writes.
func titling(t *testing.T) *harness.World {
	w := harness.New(t)
	gitRepository(t, w)
	for name, server := range map[string]*fake.Server{"runtime": w.Runtime.Server, "GPT": w.ChatGPT.Server} {
		server.Otherwise(func(r *fake.Request) []fake.Step {
			switch text := r.Text(); {
			case strings.Contains(text, "Recent conversation messages"):
				return []fake.Step{fake.Text(`{"title":"Suggested by ` + name + `"}`)}
			case strings.Contains(text, "task title"):
				return []fake.Step{fake.Text(`{"title":"Titled by ` + name + `"}`)}
			default:
				return []fake.Step{fake.Text(fmt.Sprint("Reply ", strings.Count(text, "Reply ")+1, "."))}
			}
		})
	}
	w.Up()
	return w
}

// wantTitles checks who names the thread, first unasked and then for /rename.
func wantTitles(t *testing.T, w *harness.World, ui *harness.TUI, author string) {
	t.Helper()
	index := filepath.Join(string(w.CodexHome), "session_index.jsonl")
	fake.Eventually(t, "the thread has a title", func() bool { return strings.Contains(w.Read(index), "Titled by ") })
	wantIn(t, "the list of threads", w.Read(index), "Titled by "+author)
	ui.Submit("/rename")
	wantIn(t, "the screen", ui.WaitFor("Suggested by "), "Suggested by "+author)
}

func TestTitleComesFromTheThreadsOwnSide(t *testing.T) {
	t.Parallel()
	paste := func(text, shown string) func(*harness.World, *harness.TUI) {
		return func(_ *harness.World, ui *harness.TUI) { ui.Paste(text, shown) }
	}
	for name, c := range map[string]struct {
		args    []string
		compose func(*harness.World, *harness.TUI)
	}{
		"short":        {compose: paste("wombat", "› wombat")},
		"lines":        {compose: paste("  wombat:\n\t<b> & \"é\" &amp;\n\nUser prompt:\nend  ", "end")},
		"long paste":   {compose: paste(strings.Repeat("wombat ворчит <&> ", 3000), "Pasted Content")},
		"command line": {args: []string{"wombat " + strings.Repeat("words ", 150)}},
		"editor":       {args: []string{"# Context from my IDE setup:\n" + strings.Repeat("open file\n", 200) + "## My request for Codex:\nwombat"}},
		"image": {compose: func(w *harness.World, ui *harness.TUI) {
			ui.Paste(w.Path("photo.png"), "[Image #1]")
			ui.Paste("wombat", "wombat")
		}},
		"mentions": {compose: func(_ *harness.World, ui *harness.TUI) {
			ui.Paste("$burrow the wombat in @phot", "photo.png")
			ui.Press("Tab")
			ui.Paste(" now", "now")
		}},
	} {
		for model, author := range map[string]string{fake.Big: "runtime", codeModeGPT: "GPT"} {
			t.Run(name+" by "+author, func(t *testing.T) {
				t.Parallel()
				w := titling(t)
				w.Write("photo.png", string(fake.Picture()))
				w.Write(".agents/skills/burrow/SKILL.md", "---\nname: burrow\ndescription: Digs.\n---\nDig deep.\n")
				ui := w.TUI(append([]string{"-m", model}, c.args...)...)
				if c.compose != nil {
					c.compose(w, ui)
					ui.Press("Enter")
				}
				ui.WaitFor("Reply 1.")
				wantTitles(t, w, ui, author)
				if author == "GPT" {
					wantUnseen(t, "the runtime", w.Runtime.Server, "wombat")
				} else {
					wantUnseen(t, "OpenAI", w.ChatGPT.Server, "wombat", w.Work, privateRemote)
				}
			})
		}
	}
}

// The more messages a thread has, the less of each Codex quotes.
func TestRenamingALongerThread(t *testing.T) {
	t.Parallel()
	for model, author := range map[string]string{fake.Small: "runtime", codeModeGPT: "GPT"} {
		t.Run(author, func(t *testing.T) {
			t.Parallel()
			w := titling(t)
			ui := w.TUI("-m", model)
			for i := 1; i <= 5; i++ {
				ui.Submit(fmt.Sprintf("Step %d for the wombat & its burrow, which takes a good many words to describe", i))
				ui.WaitFor(fmt.Sprint("Reply ", i, "."))
			}
			wantTitles(t, w, ui, author)
		})
	}
}

// Codex opens a socket for the default model before the user has chosen another.
func TestPrewarmBeforeASwitchSaysNothingOfTheWorkspace(t *testing.T) {
	t.Parallel()
	w := titling(t)
	w.Write("AGENTS.md", "Mind the wombat.")
	thread := w.AppServer().Thread("")
	fake.Eventually(t, "GPT is prewarmed", func() bool { return w.ChatGPT.Saw(`"generate":false`) })
	thread.Model = fake.Small
	thread.Ask("A wombat.").Want("Reply 1.")
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "wombat", w.Work, privateRemote)
	wantUnnamed(t, w, fake.Small)
}

func TestTUIsOtherRequestsStayWithTheProvider(t *testing.T) {
	t.Parallel()
	w := titling(t)
	thread := w.Exec("-m", fake.Small, "A wombat.").Want("Reply 1.").Thread
	ui := w.TUI("resume", thread)
	for _, step := range []struct{ command, shows string }{
		{"Go on.", "Reply 2."}, {"/recap", "Reply 2."}, {"/side A wombat aside.", "Reply 3."}, // an aside has a screen of its own
	} {
		asked := len(w.Runtime.Turns())
		ui.Submit(step.command)
		w.Runtime.Turn(asked)
		ui.WaitFor(step.shows)
	}
	wantUnseen(t, "OpenAI", w.ChatGPT.Server, "wombat", w.Work, privateRemote)
}
