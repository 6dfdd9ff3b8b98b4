package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"codex-adapter/internal/app/install"
	"codex-adapter/internal/app/service"
	"codex-adapter/internal/settings"
	"codex-adapter/test/fake"
	"codex-adapter/test/harness"
)

// machine is a Codex home after "setup --no-service".
type machine struct {
	t       *testing.T
	home    string
	port    int
	runtime *fake.Runtime
}

func newMachine(t *testing.T) machine {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	t.Parallel()
	m := machine{t, t.TempDir(), fake.FreePort(t), fake.NewRuntime(t)}
	if said, err := m.command("codex-adapter", "setup", "--no-service", "--port", strconv.Itoa(m.port), "--endpoint", m.runtime.URL).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return m
}

func (m machine) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(m.t.Context(), program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + m.home, "CODEX_HOME=" + m.home}
	return cmd
}

func (m machine) start(cmd *exec.Cmd) *exec.Cmd {
	if err := cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

// ask starts a routed turn, and later delivers all that came back.
func (m machine) ask() <-chan string {
	reply := make(chan string, 1)
	go func() {
		body := `{"model":"` + fake.Alias + `","stream":true,"input":[{"type":"message","role":"user","content":[{"type":"input_text","text":"hi"}]}]}`
		response, err := http.Post(fmt.Sprintf("http://127.0.0.1:%d/v1/responses", m.port), "application/json", strings.NewReader(body))
		if err != nil {
			reply <- err.Error()
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		reply <- string(text)
	}()
	return reply
}

func TestStoppingDrainsTurns(t *testing.T) {
	for _, how := range []string{"stop", "interrupt", "interrupt twice"} {
		t.Run(how, func(t *testing.T) {
			m := newMachine(t)
			release := make(chan struct{})
			m.runtime.Reply(fake.Text("first"), fake.Pause(release), fake.Text("last"))
			var said strings.Builder
			adapter := m.command("codex-adapter", "start")
			adapter.Stdout = &said
			m.start(adapter)
			fake.Eventually(t, "the adapter", func() bool { return answers(m.home) })
			reply := m.ask()
			m.runtime.Turn(0)

			stopper := adapter
			if how == "stop" {
				stopper = m.start(m.command("codex-adapter", "stop"))
			} else {
				_ = adapter.Process.Signal(os.Interrupt)
			}
			fake.Eventually(t, "the port to close", func() bool { return !answers(m.home) })
			drains := how != "interrupt twice"
			if drains {
				close(release)
			} else {
				_ = adapter.Process.Signal(os.Interrupt)
			}
			if err := stopper.Wait(); (err == nil) != drains {
				t.Errorf("it ended with %v", err)
			}
			fake.Eventually(t, "the adapter's end", func() bool { return !harness.Running(m.home) })
			if text := <-reply; strings.Contains(text, "response.completed") != drains {
				t.Errorf("the turn got %s", text)
			}
			if _ = adapter.Wait(); !strings.Contains(said.String(), "stop --direct") {
				t.Errorf("the adapter said %q", &said)
			}
		})
	}
}

func TestServiceKeepsTheBridgeLog(t *testing.T) {
	m := newMachine(t)
	m.runtime.Reply(fake.Text("hello"))
	adapter := m.command("codex-adapter", service.Command)
	adapter.Env = append(adapter.Env, "ROLE_MODEL_CODEX_BRIDGE_LOG=1")
	m.start(adapter)
	fake.Eventually(t, "the adapter", func() bool { return answers(m.home) })
	<-m.ask()
	fake.Eventually(t, "the bridge log", func() bool {
		log, _ := m.command("codex-adapter", "logs").Output()
		return strings.Contains(string(log), `"event":"bridge.hop.end"`)
	})
}

// The shell's loop plays systemd: it keeps the socket open, and starts the adapter whenever that ends.
func TestActivatedSocketOutlivesTheAdapter(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs systemd-socket-activate")
	}
	if _, err := exec.LookPath("systemd-socket-activate"); err != nil && (os.Getenv("CI") != "true" || runtime.GOOS != "linux") {
		t.Skip(err)
	}
	m := newMachine(t)
	m.runtime.Otherwise(func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("hello")} })
	loop := `for life in 1 2 3; do sh -c 'LISTEN_PID=$$ exec codex-adapter ` + service.Command + `'; done`
	m.start(m.command("systemd-socket-activate", "-l", "127.0.0.1:"+strconv.Itoa(m.port), "-E", "CODEX_HOME", "sh", "-c", loop))
	client := install.Open(settings.Home(m.home)).Client()
	fake.Eventually(t, "the adapter", func() bool { return client.Hello(t.Context()) == nil })

	for life, end := range []os.Signal{os.Kill, os.Interrupt, os.Interrupt} {
		if text := <-m.ask(); !strings.Contains(text, "response.completed") {
			t.Errorf("in life %d the turn got %s", life, text)
		}
		status, err := client.Status(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		adapter, _ := os.FindProcess(status.PID)
		_ = adapter.Signal(end)
		fake.Eventually(t, "the adapter's end", func() bool { return adapter.Signal(syscall.Signal(0)) != nil })
		http.DefaultClient.CloseIdleConnections()
	}
}
