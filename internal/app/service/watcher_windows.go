package service

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"codex-adapter/internal/safefile"
	"codex-adapter/internal/settings"
)

// The watcher does for the adapter what systemd and launchd do elsewhere. It runs from a copy of this program that
// is marked as graphical, because Windows opens a console window for any other before its first instruction.
const watcherName = "codex-adapterw.exe"

// The pause before a restart doubles while the adapter keeps ending early, as when another program has its port.
const (
	shortestPause = 250 * time.Millisecond
	longestPause  = 5 * time.Second
)

// Watch runs the adapter. Whenever the adapter ends, Watch reports that and runs it again. It ignores the exit status, since
// whoever kills a process chooses it. So to stop the service, a command ends the watcher.
func (s Service) Watch(report func(error)) error {
	older, _ := otherWatchers(s.Home)
	for _, w := range older {
		if err := w.end(); err != nil {
			report(err)
		}
	}
	sweepRetired(filepath.Dir(Binary(s.Home)))
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := s.process(s.command()...).Run()
		if _, newer := otherWatchers(s.Home); len(newer) > 0 { // a newer watcher has started, and lacked the right to end this one
			return nil
		}
		// Setup takes the program away for a moment to replace it, so one miss does not mean that it is gone.
		if _, missing := os.Stat(Binary(s.Home)); errors.Is(missing, fs.ErrNotExist) && pause == longestPause {
			return missing
		}
		report(err)
		if time.Since(began) > longestPause {
			pause = shortestPause
		}
		time.Sleep(pause)
	}
}

func otherWatchers(home settings.Home) (older, newer []watcher) {
	all := watchers(home)
	self := slices.IndexFunc(all, func(w watcher) bool { return int(w.pid) == os.Getpid() })
	if self < 0 {
		return nil, nil
	}
	return all[:self], all[self+1:]
}

func watcherBinary(home settings.Home) string {
	return filepath.Join(filepath.Dir(Binary(home)), watcherName)
}

// writeWatcherBinary makes the watcher's program from the adapter's. They differ in one field of the header.
func writeWatcherBinary(home settings.Home) error {
	const (
		signatureOffsetAt = 0x3c
		subsystemOffset   = 4 + 20 + 68 // past the signature and the file header, and into the optional header
		graphical         = 2           // IMAGE_SUBSYSTEM_WINDOWS_GUI
	)
	program, err := os.ReadFile(Binary(home))
	if err != nil {
		return err
	}
	subsystemAt := len(program)
	if len(program) >= signatureOffsetAt+4 {
		subsystemAt = int(binary.LittleEndian.Uint32(program[signatureOffsetAt:])) + subsystemOffset
	}
	if subsystemAt+2 > len(program) {
		return fmt.Errorf(`%s is damaged; run "codex-adapter setup"`, Binary(home))
	}
	binary.LittleEndian.PutUint16(program[subsystemAt:], graphical)
	if safefile.Holds(watcherBinary(home), program) {
		return nil
	}
	return replaceBinary(watcherBinary(home), program)
}

// watcher is a process that runs a home's watcher.
type watcher struct {
	pid     uint32
	created int64
}

// watchers returns the home's watchers, oldest first. It asks the system, so that no damaged file can hide one.
func watchers(home settings.Home) (found []watcher) {
	bin, _ := os.Stat(filepath.Dir(Binary(home))) // if the folder is missing, SameFile below matches nothing
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		// The name may have a suffix, since an upgrade renames a program that is running.
		if !strings.HasPrefix(strings.ToLower(windows.UTF16ToString(entry.ExeFile[:])), watcherName) {
			continue
		}
		program, created, err := describeProcess(entry.ProcessID)
		if folder, _ := os.Stat(filepath.Dir(program)); err == nil && os.SameFile(bin, folder) {
			found = append(found, watcher{entry.ProcessID, created})
		}
	}
	slices.SortFunc(found, func(a, b watcher) int { return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.pid, b.pid)) })
	return found
}

func describeProcess(pid uint32) (program string, created int64, err error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return "", 0, err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var path [windows.MAX_LONG_PATH]uint16
	var began, unused windows.Filetime
	size := uint32(len(path))
	err = errors.Join(
		windows.QueryFullProcessImageName(process, 0, &path[0], &size),
		windows.GetProcessTimes(process, &began, &unused, &unused, &unused))
	return windows.UTF16ToString(path[:]), began.Nanoseconds(), err
}

// end kills the watcher, which has nothing to finish. Its adapter lives on.
func (w watcher) end() error {
	process, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.SYNCHRONIZE, false, w.pid)
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) { // it has ended already
		return nil
	}
	if err == nil {
		defer func() { _ = windows.CloseHandle(process) }()
		err = windows.TerminateProcess(process, 0) // this fails too for a process that is just ending
		if state, _ := windows.WaitForSingleObject(process, uint32(settleTimeout.Milliseconds())); state == windows.WAIT_OBJECT_0 {
			return nil
		}
	}
	return fmt.Errorf("ending %s (pid %d): %w; if an administrator's terminal started it, run this command in one",
		watcherName, w.pid, cmp.Or(err, os.ErrDeadlineExceeded))
}
