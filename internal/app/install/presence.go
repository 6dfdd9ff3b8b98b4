package install

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"codex-adapter/internal/settings"
)

// For each stage that an adapter is in, it holds a lock on a file that is named after its pid. That lets a command signal an
// adapter that hangs, or whose token is lost. If another program has reused the pid, the file is not locked, so that program
// is never signalled.
const processesDir = "processes"

// stage is a part of an adapter's life.
type stage string

const (
	alive     stage = "alive"
	listening stage = "listening" // ends when the drain begins
)

// stagePrefix begins the names of a stage's files. It tells apart the systems that may share a home, such as a
// container and its host, since a pid of one means nothing to another.
func stagePrefix(s stage) string {
	namespace, _ := os.Readlink("/proc/self/ns/pid") // only Linux has them
	var host string
	if runtime.GOOS != "darwin" { // a Mac's name changes with its network
		host, _ = os.Hostname()
	}
	sum := sha256.Sum256([]byte(runtime.GOOS + host + namespace))
	return fmt.Sprintf("%s-%x-", s, sum[:4])
}

// enter records that this process is in a stage until leave is called. If the disk does not allow that, it serves anyway.
func enter(home settings.Home, s stage) (leave func()) {
	_ = os.MkdirAll(home.File(processesDir), 0o700)
	lock := flock.New(filepath.Join(home.File(processesDir), stagePrefix(s)+strconv.Itoa(os.Getpid())))
	_ = lock.Lock()
	return sync.OnceFunc(func() {
		_ = lock.Close()
		_ = os.Remove(lock.Path())
	})
}

// processes returns the pids of the home's other adapters that are in a stage.
func processes(home settings.Home, s stage) (pids []int) {
	entries, _ := os.ReadDir(home.File(processesDir))
	prefix := stagePrefix(s)
	for _, entry := range entries {
		digits, ours := strings.CutPrefix(entry.Name(), prefix)
		pid, err := strconv.Atoi(digits)
		if !ours || err != nil || pid == os.Getpid() {
			continue
		}
		// Take a shared lock, so that two commands that look at the same time do not mistake each other for an adapter.
		lock := flock.New(filepath.Join(home.File(processesDir), entry.Name()), flock.SetFlag(os.O_RDONLY))
		if free, err := lock.TryRLock(); err == nil && !free {
			pids = append(pids, pid)
		}
		_ = lock.Close()
	}
	return pids
}

// sweepProcesses removes the files of adapters that were killed. Call it only when none is running or starting.
func sweepProcesses(home settings.Home) { _ = os.RemoveAll(home.File(processesDir)) }

// signalAll sends a signal to the home's other adapters that are in a stage.
func signalAll(home settings.Home, s stage, signal os.Signal) {
	for _, pid := range processes(home, s) {
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Signal(signal) // the caller waits for the effect
			_ = process.Release()
		}
	}
}

// stagedListener leaves the listening stage when it is closed.
type stagedListener struct {
	net.Listener
	leave func()
}

func (l stagedListener) Close() error {
	defer l.leave()
	return l.Listener.Close()
}
