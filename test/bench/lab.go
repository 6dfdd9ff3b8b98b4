//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/settings"
	"codex-adapter/internal/version"
)

const (
	codexVersion = version.NewestCodex
	standIn      = "#!/bin/sh\nif [ \"$1\" = --version ]; then echo codex-cli " + codexVersion + "; else cat \"$0.json\"; fi\n"
	timeout      = time.Minute // for anything at all
)

// lab is a scratch home in which the adapter has been set up, and the servers around it.
type lab struct {
	plan
	program, dir    string
	home            settings.Home
	settings        settings.Settings
	upstream, plain *process
	received        bytes.Buffer // by the upstream, in the last request
}

func (l *lab) open() (err error) {
	l.home = settings.Home(filepath.Join(l.dir, ".codex"))
	if l.upstream, err = startServer(upstreamRole, l.upstreamPort); err != nil {
		return err
	}
	if l.plain, err = startServer(l.upstream.host, 0); err != nil {
		return err
	}
	free, err := net.ListenTCP("tcp", loopback)
	if err != nil {
		return err
	}
	codex := filepath.Join(l.dir, "codex")
	err = errors.Join(free.Close(), os.MkdirAll(l.dir, 0o700), os.WriteFile(codex, []byte(standIn), 0o700), os.WriteFile(codex+".json", bundledCatalog(), 0o600),
		settings.Edit(l.home, func(s *settings.Settings) error {
			base := "http://" + l.upstream.host
			s.Port, s.Native.ChatGPTURL, s.Native.APIURL, s.Search.URL = free.Addr().(*net.TCPAddr).Port, base+nativePath, base, base
			for _, d := range []*dialect{responses, roleModel, chat, anthropic} {
				s.Providers[d.name] = settings.Provider{URL: base + "/" + d.name + "/v1", Dialect: d.name, Key: "bench-provider-key"}
			}
			return nil
		}))
	if err != nil {
		return err
	}
	if _, _, err := l.run("setup", "--no-service", "--codex", codex); err != nil {
		return err
	}
	return settings.Edit(l.home, func(s *settings.Settings) error { // unlike Load, it ignores this shell's variables
		l.settings = *s
		return nil
	})
}

func (l *lab) close() {
	l.plain.stop()
	l.upstream.stop()
	os.RemoveAll(l.dir)
}

// bundledCatalog is as large as Codex's own, about 1 MB, because that bears on start-up and idle memory.
func bundledCatalog() []byte {
	var entries []string
	for i := range 15 {
		entries = append(entries, fmt.Sprintf(`{"slug":"gpt-5.%d","display_name":"GPT","visibility":"list","priority":%[1]d,"base_instructions":%q}`,
			i, strings.Repeat("Work with care.\n", 4000)))
	}
	return []byte(`{"models":[` + strings.Join(entries, ",") + `]}`)
}

func (l *lab) command(args ...string) *exec.Cmd {
	cmd := exec.Command(l.program, args...)
	cmd.Env = []string{"HOME=" + l.dir, "CODEX_HOME=" + string(l.home), "TMPDIR=" + l.dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// run times a command of the adapter's.
func (l *lab) run(args ...string) (output []byte, took time.Duration, err error) {
	began := time.Now()
	if output, err = l.command(args...).CombinedOutput(); err != nil {
		err = fmt.Errorf("codex-adapter %s: %w\n%s", args[0], err, output)
	}
	return output, time.Since(began), err
}

// startAdapter returns as soon as a new adapter answers. Each measurement has its own, to inherit no other's heap.
func (l *lab) startAdapter() (*process, error) { return l.startBy("start") }

func (l *lab) startBy(command string) (*process, error) {
	var output bytes.Buffer
	adapter := &process{Cmd: l.command(command)}
	adapter.Stdout, adapter.Stderr = &output, &output
	if err := adapter.start(); err != nil {
		return nil, err
	}
	client := control.Client{Port: l.settings.Port, Token: l.settings.Token}
	for began := time.Now(); client.Hello(context.Background()) != nil; time.Sleep(200 * time.Microsecond) {
		if time.Since(began) > 10*time.Second {
			adapter.stop()
			return nil, fmt.Errorf("the adapter does not start:\n%s", &output)
		}
	}
	return adapter, nil
}

// process is a server that dies with the benchmark.
type process struct {
	*exec.Cmd
	host string
}

var loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}

func startServer(role string, port int) (*process, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback.IP, Port: port})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	server := &process{Cmd: exec.Command("/proc/self/exe"), host: listener.Addr().String()}
	server.Env, server.ExtraFiles, server.Stderr = []string{roleVariable + "=" + role}, []*os.File{socket}, os.Stderr
	return server, server.start()
}

func (p *process) start() error {
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return p.Start()
}

func (p *process) stop() {
	if p != nil && p.Process != nil {
		_, _ = p.Process.Kill(), p.Wait()
	}
}

// cpu reads the process's CPU clock. Unlike the files in /proc, it is exact and counts threads that have ended too.
func (p *process) cpu() (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^p.Process.Pid<<3|schedulerClock), &used); err != nil { // the id that clock_getcpuclockid(3) gives
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", p.Process.Pid, err)
	}
	return time.Duration(used.Nano()), nil
}

// settledCPU waits until the processes have been all but idle for a while, so that work they put off is counted.
func settledCPU(quiet time.Duration, processes ...*process) (map[*process]time.Duration, error) {
	used := map[*process]time.Duration{}
	for began := time.Now(); time.Since(began) < timeout; time.Sleep(quiet) {
		var added time.Duration
		for _, p := range processes {
			now, err := p.cpu()
			if err != nil {
				return nil, err
			}
			added, used[p] = added+now-used[p], now
		}
		if added < time.Millisecond {
			return used, nil
		}
	}
	return nil, errors.New("a proxy keeps using the CPU with nothing to do")
}

// mebibytes reads a field of /proc/PID/status.
func (p *process) mebibytes(field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	var kibibytes float64
	if _, rest, _ := strings.Cut(string(status), field+":"); err == nil {
		_, err = fmt.Sscan(rest, &kibibytes)
	}
	return kibibytes / 1024, err
}
