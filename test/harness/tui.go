package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// TUI is Codex's terminal interface, inside a tmux server of its own.
type TUI struct {
	w      *World
	server *Process
	socket string
}

// Codex drops what is entered while it starts. The thread's id in the status line shows that it is ready.
const statusLine = `tui.status_line=["model-with-reasoning","session-id"]`

var threadID = regexp.MustCompile(` · [0-9a-f]{8}-[0-9a-f]{4}-`)

// TUI starts Codex with the arguments. Codex also asks a model for each thread's title, so script that with Otherwise.
func (w *World) TUI(args ...string) *TUI {
	w.t.Helper()
	return w.Terminal(Codex(w.t), append([]string{"--no-daemon", "-c", statusLine}, args...)...)
}

// Terminal starts any program on a terminal. Its screen stays after the program has ended.
func (w *World) Terminal(program string, args ...string) *TUI {
	w.t.Helper()
	tmux := Need(w.t, "tmux")
	dir, err := os.MkdirTemp("", "tmux") // a socket's path has to be short
	must(w.t, err)
	w.t.Cleanup(func() { os.RemoveAll(dir) })
	ui := &TUI{w: w, socket: filepath.Join(dir, "socket")}
	ui.server = w.Spawn(w.Command(tmux, "-u", "-D", "-f", os.DevNull, "-S", ui.socket))
	ui.server.Until("tmux listens", func() bool {
		return w.Command(tmux, "-N", "-S", ui.socket, "set", "-g", "remain-on-exit", "on").Run() == nil
	})
	ui.tmux(append([]string{"new-session", "-d", "-x", "140", "-y", "50", "-c", w.Work, program}, args...)...)
	w.t.Cleanup(func() {
		if w.t.Failed() {
			w.t.Logf("the screen:\n%s", ui.Screen())
		}
		ui.tmux("kill-server")
		ui.server.Wait()
	})
	return ui
}

func (ui *TUI) tmux(args ...string) string {
	ui.w.t.Helper()
	output, err := ui.w.Command(ui.server.cmd.Path, append([]string{"-u", "-N", "-S", ui.socket}, args...)...).CombinedOutput()
	if err != nil {
		ui.w.t.Fatalf("tmux %s: %v: %s", args[0], err, output)
	}
	return string(output)
}

// Screen returns the text that is showing.
func (ui *TUI) Screen() string { return strings.TrimRight(ui.tmux("capture-pane", "-p"), "\n") }

// WaitFor waits until text shows, and returns the screen.
func (ui *TUI) WaitFor(text string) (screen string) {
	ui.w.t.Helper()
	ui.server.Until("the screen shows "+text, func() bool {
		screen = ui.Screen()
		return strings.Contains(screen, text)
	})
	return screen
}

// Press presses keys, by tmux's names for them: "Enter", "Down", "Escape", "C-c".
func (ui *TUI) Press(keys ...string) { ui.tmux(append([]string{"send-keys"}, keys...)...) }

// Submit enters a line. It is pasted, because Codex takes an Enter right after fast typing for a line break.
func (ui *TUI) Submit(line string) {
	ui.w.t.Helper()
	ui.Paste(line, "› "+line)
	ui.Press("Enter")
}

// Paste adds text to the prompt, and waits until shown is on the screen.
func (ui *TUI) Paste(text, shown string) {
	ui.w.t.Helper()
	ui.server.Until("the thread has started", func() bool { return threadID.MatchString(ui.Screen()) })
	file := filepath.Join(filepath.Dir(ui.socket), "paste") // tmux takes no long argument
	ui.w.Write(file, text)
	ui.tmux("load-buffer", file)
	ui.tmux("paste-buffer", "-p")
	ui.WaitFor(shown)
}
