package main

import (
	"bufio"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"codex-adapter/internal/app/service"
	"codex-adapter/internal/codex"
)

// offerCodexRestart is called after a change to the catalog or to config.toml, which a running Codex does not notice. On a
// terminal it offers to restart Codex's daemon, if that would interrupt no turn. Otherwise it says what to do.
func (s session) offerCodexRestart() {
	path, err := codex.Find(s.Settings.Codex)
	daemon := codex.Daemon{Path: path, Home: string(s.Home)}
	// Idle is asked twice, since a turn may begin while the question waits.
	if err != nil || s.asJSON || !onTerminal() || !daemon.Idle(s.ctx) ||
		!s.confirm("Codex's daemon still has the old list of models, and no turn is running. Restart it now? [Y/n]") || !daemon.Idle(s.ctx) {
		s.say(restartCodex)
		return
	}
	if err := daemon.Restart(s.ctx); err != nil {
		s.say("%v\n%s", err, restartCodex)
		return
	}
	s.say("Restarted Codex's daemon. Reopen Codex windows, and the Desktop app, to see the change.")
}

func onTerminal() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// terminalInput is shared by all questions, so that none loses an answer that was typed ahead.
var terminalInput = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

// ask prints a question and returns the answer. The end of input counts as "no".
func (s session) ask(format string, args ...any) string {
	s.say(format, args...)
	answer, err := terminalInput().ReadString('\n')
	if err != nil {
		return "no"
	}
	return strings.TrimSpace(answer)
}

// confirm asks a question whose default answer is yes.
func (s session) confirm(question string) bool {
	answer := s.ask("%s", question)
	return answer == "" || isYes(answer)
}

func isYes(answer string) bool { return abbreviates(answer, "yes") }

func abbreviates(answer, word string) bool {
	return answer != "" && strings.HasPrefix(word, strings.ToLower(answer))
}

func (s session) sayLingering(change service.Lingering) {
	s.sayIf("%s", map[service.Lingering]string{
		service.LingeringBegun:   "You are logged in by SSH, so systemd's lingering is now on: the adapter starts at boot, and keeps running after you log out.",
		service.LingeringRefused: "The adapter will stop when your last login ends, because you may not turn lingering on here. An administrator can: " + service.LingerCommand(),
		service.LingeringEnded:   "Lingering is off again, as it was before setup.",
		service.LingeringKept:    `Lingering, which setup turned on, is still on. If your other services do not need it, run "loginctl disable-linger".`,
	}[change])
}

// sayIfUnwatched warns the user when the adapter runs as a detached process, which nothing restarts after a crash.
func (s session) sayIfUnwatched() {
	if !s.Service.Reachable(s.ctx) {
		s.say("%s, so a detached process serves, and nothing restarts it; %s.", s.Service.WhyUnreachable(), s.Service.HowToReach())
	}
}

// sayKeysCopied tells the user of keys that were written to disk, by the names of their variables.
func (s session) sayKeysCopied(names ...string) {
	if len(names) > 0 {
		s.say("Copied %s to %s, which only you can read. A provider's key_command keeps its key off the disk.", strings.Join(names, ", "), s.Home.Settings())
	}
}
