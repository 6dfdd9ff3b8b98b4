package journeys

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// These journeys are the evidence for docs/features.md.

// feature is one use of Codex that reaches a model.
type feature struct {
	name  string
	opens string   // a command of the TUI that opens another thread first
	keys  []string // pressed in the TUI once the result shows
	line  string   // what the user enters in the TUI, or
	args  []string // the arguments of "codex exec"

	calls  []fake.Step // the model makes these, one in each request,
	answer string      // and then says this, or "Did NAME."
	script fake.Script // takes the place of both, where a reply depends on its request

	reads   string // is in the model's last request
	images  int    // and so are this many images
	shows   string // is what the user sees, if that is not the answer
	untimed bool   // the TUI does not say how long it took

	modes []mode // in which it can work; none means all
}

// mode is a way in which a routed model comes to answer.
type mode string

const (
	routedMode    mode = "routed"
	fallbackMode  mode = "quota fallback"
	loginFreeMode mode = "no login"
)

// tour is a world in which w.Runtime answers everything.
type tour struct {
	*harness.World
	t      *testing.T
	mode   mode
	script atomic.Pointer[fake.Script]
}

// inEachMode runs a journey on a routed model, on the quota fallback and without a login.
func inEachMode(t *testing.T, journey func(*tour)) {
	t.Parallel()
	for _, mode := range []mode{routedMode, fallbackMode, loginFreeMode} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			w := &tour{World: harness.New(t), t: t, mode: mode}
			needFeature(t, w.World, "defer_goal_tools") // older versions lack several of these commands and flags
			w.furnish()
			w.Runtime.Otherwise(func(r *fake.Request) []fake.Step {
				if strings.Contains(r.Text(), "task title") && !strings.Contains(r.Text(), "Recent conversation messages") {
					return []fake.Step{fake.Text(`{"title":"A tour"}`)} // Codex asks for this whenever it likes
				}
				return (*w.script.Load())(r)
			})
			switch mode {
			case routedMode:
				w.Up()
				w.MustRun("use", fake.Big)
			case fallbackMode:
				w.Configure(fmt.Sprintf("model = %q", codeModeGPT))
				w.ChatGPT.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{spentQuota(9000)} })
				w.EditSettings(fallBackToBig)
				w.Up()
			case loginFreeMode:
				w.SignIn(harness.NoLogin)
				w.Up("--login-free")
				w.MustRun("use", fake.Big)
			}
			journey(w)
			if mode != fallbackMode && len(w.ChatGPT.Turns()) > 0 {
				t.Errorf("OpenAI was asked %v", w.ChatGPT.Turns())
			}
		})
	}
}

// furnish gives the world a repository with a change, a picture, a schema, a skill and a profile.
func (w *tour) furnish() {
	gitRepository(w.t, w.World)
	w.Write("AGENTS.md", "Be kind to otters.\n")
	w.Write("photo.png", string(fake.Picture()))
	w.Write("schema.json", otterSchema)
	w.Write("den/bed.txt", "moss\n")
	for _, args := range [][]string{{"add", "."}, {"-c", "user.name=Test", "-c", "user.email=tests@example.com", "commit", "-m", "Begin"}} {
		if output, err := w.Command(harness.Need(w.t, "git"), args...).CombinedOutput(); err != nil {
			w.t.Fatalf("git %v: %v: %s", args, err, output)
		}
	}
	w.Write("den/bed.txt", "fresh reeds\n")
	home := string(w.CodexHome)
	w.Write(home+"/skills/groom/SKILL.md", "---\nname: groom\ndescription: Grooms an otter.\n---\nBrush with the fur.\n")
	w.Write(home+"/river.config.toml", `developer_instructions = "Mind the current."`)
}

// use scripts the model for a feature, has the user do it, and checks what the model read.
func (w *tour) use(f feature, do func(shows string)) {
	if f.modes != nil && !slices.Contains(f.modes, w.mode) {
		return
	}
	if f.answer == "" {
		f.answer = "Did " + f.name + "."
	}
	if f.shows == "" {
		f.shows = f.answer
	}
	var asked atomic.Int64
	var last atomic.Pointer[fake.Request]
	script := fake.Script(func(r *fake.Request) []fake.Step {
		last.Store(r)
		if f.script != nil {
			return f.script(r)
		}
		if step := int(asked.Add(1)) - 1; step < len(f.calls) {
			return f.calls[step : step+1]
		}
		return []fake.Step{fake.Text(f.answer)}
	})
	w.script.Store(&script)
	do(f.shows)
	switch r := last.Load(); {
	case r == nil:
		w.t.Errorf("%s: the model was not asked", f.name)
	case !strings.Contains(r.Text(), f.reads) || len(r.Images) != f.images:
		w.t.Errorf("%s: the model should read %q and %d images, but got %d and %s", f.name, f.reads, f.images, len(r.Images), r)
	}
}

func oneCall(name, arguments string) []fake.Step { return []fake.Step{fake.Call(name, arguments)} }

var sessionID = regexp.MustCompile(`(?i)session.id\D+(\d+)`)

// typeIntoATerminal starts a shell, and enters a command there.
func typeIntoATerminal(r *fake.Request) []fake.Step {
	if len(r.Results) == 0 {
		return oneCall("exec_command", `{"cmd":"sh","tty":true,"yield_time_ms":250}`)
	}
	if id := sessionID.FindStringSubmatch(r.Results[0].Text); id != nil && len(r.Results) == 1 {
		return oneCall("write_stdin", `{"session_id":`+id[1]+`,"chars":"echo typed=$((6*7)); exit\n","yield_time_ms":30000}`)
	}
	return []fake.Step{fake.Text("Typed.")}
}

const cleanReview = `{"findings":[],"overall_correctness":"patch is correct","overall_explanation":"The bed is sound.","overall_confidence_score":0.9}`

// currentThread returns the id in the TUI's last lines, or nothing while it is between threads.
func currentThread(ui *harness.TUI) string {
	screen := ui.Screen()
	return agentID.FindString(screen[strings.LastIndex(screen, "─")+1:])
}

func TestSlashCommandsInEachMode(t *testing.T) {
	inEachMode(t, func(w *tour) {
		ui := w.TUI()
		for _, f := range []feature{
			{name: "a prompt", line: "Hello, otter.", reads: "Be kind to otters."},
			{name: "a skill", line: "Use $groom now.", reads: "Brush with the fur."},
			{name: "/recap", line: "/recap", reads: "Hello, otter.", answer: `{"summary":"An otter was groomed.","next_action":null}`, shows: "An otter was groomed.", untimed: true},
			{name: "/rename", line: "/rename", keys: []string{"Enter"}, reads: "Hello, otter.", answer: `{"title":"Groom an otter"}`, shows: "Groom an otter", untimed: true},
			{name: "/compact", line: "/compact", reads: "Hello, otter.", answer: theNotes, shows: "ompacted"},
			{name: "/review", line: "/review the bed", calls: oneCall("exec_command", `{"cmd":"git diff"}`), reads: "+fresh reeds", answer: cleanReview, shows: "The bed is sound.", untimed: true},
			{name: "after /compact", line: "Go on.", reads: theNotes},
			{name: "/fork", opens: "/fork", line: "Branch off.", reads: "Did after /compact."},
			{name: "/clear", opens: "/clear", line: "Start afresh.", reads: "Start afresh."},
			{name: "/init", line: "/init", reads: "Repository Guidelines"},
			{name: "/goal", line: "/goal Count the otters", calls: oneCall("update_goal", `{"status":"complete"}`), reads: `"status":"complete"`},
			{name: "/plan", line: "/plan A new den.", reads: "A new den.", answer: "Did plan."},
			{name: "/side", line: "/side Why moss?", reads: "A new den.", untimed: true},
		} {
			w.use(f, func(shows string) {
				if f.opens != "" {
					old := currentThread(ui)
					ui.Submit(f.opens)
					if f.opens == "/fork" {
						ui.WaitFor("Use current Git worktree")
						ui.Press("Enter")
					}
					fake.Eventually(w.t, f.opens+" opens a thread", func() bool { return !slices.Contains([]string{old, ""}, currentThread(ui)) })
				}
				ui.Submit(f.line)
				ui.WaitFor(shows)
				if f.keys != nil {
					ui.Press(f.keys...)
				}
				// The TUI refuses most commands until the turn has ended, which it shows only by the time that it took.
				fake.Eventually(w.t, f.name+" ends", func() bool {
					_, after, _ := strings.Cut(ui.Screen(), shows)
					return f.untimed || strings.Contains(after, "Worked for")
				})
			})
		}
	})
}

func TestExecFlagsAndToolsInEachMode(t *testing.T) {
	inEachMode(t, func(w *tour) {
		escalate := oneCall("exec_command", `{"cmd":"echo granted=$((6*7))","sandbox_permissions":"require_escalated","justification":"Needed."}`)
		var thread string
		for _, f := range []feature{
			{name: "--image", args: []string{"Look at the holt.", "--image", "photo.png"}, images: 1},
			{name: "resume", args: []string{"resume", "THREAD", "Go on."}, reads: "Did --image.", images: 1},
			{name: "fork", args: []string{"fork", "THREAD", "Go on."}, reads: "Did resume.", images: 1},
			{name: "review", args: []string{"review", "--uncommitted"}, calls: oneCall("exec_command", `{"cmd":"git diff"}`), reads: "+fresh reeds", answer: cleanReview, shows: "The bed is sound."},
			{name: "--output-schema", args: []string{"--output-schema", "schema.json", "Count."}, calls: []fake.Step{fake.Text(`{"otters":"seven"}`)},
				reads: "rejected", answer: "```json\n{\"otters\":7}\n```", shows: `{"otters":7}`},
			{name: "--profile and --ephemeral", args: []string{"--profile", "river", "--ephemeral", "--thread-source", "tour", "Swim."}, reads: "Mind the current."},
			{name: "--cd", args: []string{"--cd", "den", "--add-dir", w.Home, "Edit."}, reads: "dry reeds",
				calls: slices.Concat(oneCall("edit_file", `{"path":"bed.txt","old_string":"fresh","new_string":"dry"}`), oneCall("exec_command", `{"cmd":"cat bed.txt"}`))},
			{name: "--worktree", args: []string{"--worktree", "Look."}, calls: oneCall("exec_command", `{"cmd":"pwd"}`), reads: "worktrees"},
			{name: "--approve-for-me", args: []string{"--approve-for-me", "Ask."}, calls: append(escalate, fake.Text(`{"outcome":"allow"}`)), reads: "granted=42"},
			{name: "OpenAI's options", args: []string{"--cyber-access-program", "standard", "-c", "service_tier=fast", "Hurry."}, modes: []mode{routedMode, fallbackMode}},
			{name: "hooks", args: []string{"--dangerously-bypass-hook-trust", "-c", `hooks.PostToolUse=[{matcher="Bash",hooks=[{type="command",command="echo hooked=$((6*7)) >&2; exit 2"}]}]`, "Run."},
				calls: oneCall("exec_command", `{"cmd":"true"}`), reads: "hooked=42"},
			{name: "view_image", args: []string{"Look."}, calls: oneCall("view_image", `{"path":"photo.png"}`), images: 1},
			{name: "image_generation", args: []string{"Draw."}, calls: oneCall("image_gen__imagegen", `{"prompt":"an otter"}`), images: 1, modes: []mode{routedMode}},
			{name: "image_generation", args: []string{"Draw."}, images: 1, modes: []mode{fallbackMode},
				calls: oneCall("run_script", `{"input":"generatedImage(await tools.image_gen__imagegen({prompt: 'an otter'}))"}`)},
			{name: "sleep_tool", args: []string{"Rest."}, calls: oneCall("clock__sleep", `{"duration_ms":1}`), reads: "Sleep completed", modes: []mode{fallbackMode}},
			{name: "a question in passing", args: []string{"Ask."}, modes: []mode{fallbackMode}, reads: `"accepted":true`,
				calls: oneCall("request_user_input_async", `{"questions":[{"title":"Moss or reeds?"}]}`)},
			{name: "unified_exec_tty", args: []string{"Type."}, script: typeIntoATerminal, reads: "typed=42", shows: "Typed."},
			{name: "sub-agents", args: []string{"Delegate."}, script: family{v2: w.mode == fallbackMode, child: fake.Small, message: childTask}.script, reads: childAnswer, shows: "Heard back."},
			{name: "web search", args: []string{"-c", "web_search=live", "Search."}, calls: []fake.Step{searchFor("otter habitats")}, reads: fake.HitFor("otter habitats").Text},
		} {
			w.use(f, func(shows string) {
				if i := slices.Index(f.args, "THREAD"); i >= 0 {
					f.args[i] = thread
				}
				turn := w.Exec(f.args...)
				if thread = turn.Thread; turn.Status != "completed" || turn.Answer != shows {
					w.t.Errorf("%s: the turn is %s with the answer %q and the error %q", f.name, turn.Status, turn.Answer, turn.Error)
				}
				if slices.Contains(f.args, "--thread-source") && w.mode == fallbackMode && notices(turn) != 1 {
					w.t.Errorf("%s: the user was told of the fallback %d times", f.name, notices(turn))
				}
			})
		}
	})
}
