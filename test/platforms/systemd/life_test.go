//go:build guest

package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"codex-adapter/test/fake"
)

// installed returns a user who is logged in and has run setup.
func installed(t *testing.T) (a *account, pid int) {
	a = newAccount(t)
	a.logIn()
	a.wantIn(a.run("codex-adapter setup"), "systemd user service")
	return a, a.awaitManaged(0)
}

// replaceDuringTurn wants a new process to serve while the old one finishes a turn.
func (a *account) replaceDuringTurn(command string) {
	a.t.Helper()
	old, finish := a.pid(), a.beginTurn()
	a.wantIn(a.run(command), "requests in flight")
	a.awaitManaged(old)
	a.wantTurn()
	finish()
	a.awaitEnd(old)
}

func TestCrashRestartUpgradeStopAndUninstall(t *testing.T) {
	a, pid := installed(t)
	a.wantTurn()

	t.Log("a crash refuses no connection")
	a.check(syscall.Kill(pid, syscall.SIGKILL))
	a.awaitEnd(pid)
	a.wantTurn()

	t.Log("restart and upgrade during a turn")
	a.replaceDuringTurn("codex-adapter restart")
	a.run("cp /usr/local/bin/codex-adapter newer; echo >>newer") // one more byte makes it another build
	a.replaceDuringTurn("./newer setup")

	t.Log("an adapter that hangs")
	pid = a.pid()
	a.check(syscall.Kill(pid, syscall.SIGSTOP))
	a.run("codex-adapter restart")
	a.awaitEnd(pid)
	pid = a.awaitManaged(pid)

	t.Log("stop during a turn")
	finish := a.beginTurn()
	a.wantIn(a.run("codex-adapter stop"), "in the background")
	if !a.portIsFree() {
		t.Fatal("the port is open after stop")
	}
	a.run("codex-adapter start")
	finish()
	a.awaitEnd(pid)
	pid = a.awaitManaged(pid)

	t.Log("uninstall during a turn")
	finish = a.beginTurn()
	a.wantIn(a.run("codex-adapter uninstall"), "Uninstalled")
	finish()
	a.awaitEnd(pid)
	a.wantNoTrace()
}

func TestLoginsAndLogouts(t *testing.T) {
	a, _ := installed(t)

	t.Log("start after logout, and the next login")
	a.logOut()
	a.wantIn(a.output(a.cron("codex-adapter start")), "a detached process serves", "enable-linger")
	detached, finish := a.pid(), a.beginTurn()
	a.logIn()
	a.awaitManaged(detached)
	finish()
	a.awaitEnd(detached)

	t.Log("the port is busy at login")
	a.logOut()
	stranger, err := a.listen()
	a.check(err)
	a.logIn()
	a.await("the adapter to wait for the port", func() bool {
		log, _ := os.ReadFile(a.home().Log())
		return strings.Contains(string(log), "waiting for the port")
	})
	a.check(stranger.Close())
	a.awaitManaged(0)
	a.wantTurn()
	a.replaceDuringTurn("codex-adapter restart")

	t.Log("uninstall while the user's systemd is not running")
	a.logOut()
	a.wantIn(a.output(a.cron("codex-adapter uninstall")), "Uninstalled")
	a.logIn()
	a.wantNoTrace()
}

func TestUninstallWithoutTheBus(t *testing.T) {
	a, pid := installed(t)

	t.Log("with no way to ask systemd, it removes nothing and says so")
	said, err := a.cron("PATH=/usr/local/bin codex-adapter uninstall").CombinedOutput()
	if a.wantIn(string(said), "the service is not removed"); err == nil || strings.Contains(string(said), "Uninstalled") {
		t.Fatalf("it claims success: %s", said)
	}
	pid = a.awaitManaged(pid)

	a.wantIn(a.output(a.cron("XDG_RUNTIME_DIR=/run/user/0 codex-adapter uninstall")), "Uninstalled")
	a.awaitEnd(pid)
	a.wantNoTrace()
}

func TestDeletedHome(t *testing.T) {
	a, pid := installed(t)

	t.Log("setup straight after")
	a.run("rm -r .codex; codex-adapter setup")
	pid = a.awaitManaged(pid)

	t.Log("the service removes itself")
	a.run("rm -r .codex")
	a.awaitEnd(pid)
	a.wantNoTrace()

	t.Log("deleted between two logins")
	a.run("codex-adapter setup")
	a.logOut()
	a.asRoot("rm -r " + string(a.home()))
	a.logIn()
	states := a.run("systemctl --user show --value -p ActiveState " + a.unit("socket") + " " + a.unit("service"))
	if strings.Join(strings.Fields(states), " ") != "inactive inactive" || !a.portIsFree() {
		t.Fatalf("the units are %q", states)
	}
	a.wantIn(a.run("codex-adapter uninstall"), "Uninstalled", "already gone")
	if a.wantNoTrace(); !missing(string(a.home())) {
		t.Error("uninstall made the home again")
	}
}

func TestXDGConfigHome(t *testing.T) {
	a := newAccount(t)
	a.logIn()

	t.Log("only in the shell")
	a.run("XDG_CONFIG_HOME=$HOME/shell codex-adapter setup")
	a.awaitManaged(0)
	a.run("XDG_CONFIG_HOME=$HOME/shell codex-adapter uninstall")
	a.wantNoTrace()

	t.Log("only in systemd")
	a.logOut()
	dropIn := "/etc/systemd/system/user@" + a.Uid + ".service.d"
	a.asRoot("mkdir " + dropIn + "; printf '[Service]\nEnvironment=XDG_CONFIG_HOME=" + a.HomeDir + "/manager\n' >" + dropIn + "/xdg.conf; systemctl daemon-reload")
	a.logIn()
	a.run("codex-adapter setup; codex-adapter restart; test -d manager/systemd/user")
	a.logOut()
	a.logIn()
	a.awaitManaged(0)
	a.run("codex-adapter uninstall")
	a.wantNoTrace()
}

func TestAnOddPathANewPortAndNoService(t *testing.T) {
	a := newAccount(t)
	a.codex = `Zoë "100%h" $HOME`
	a.shell += `export CODEX_HOME="$HOME"/'` + a.codex + `'; `
	a.logIn()
	a.run("codex-adapter setup")
	pid := a.awaitManaged(0)
	a.wantTurn()

	t.Log("a new port during a turn")
	finish, oldPort, newPort := a.beginTurn(), a.port, fake.FreePort(t)
	a.shell += "unset ROLE_MODEL_CODEX_ADAPTER_PORT; "
	a.run("codex-adapter setup --port " + strconv.Itoa(newPort))
	if !a.portIsFree() {
		t.Fatalf("port %d is still open", oldPort)
	}
	a.port = newPort
	a.awaitManaged(pid)
	a.wantTurn()
	finish()
	a.awaitEnd(pid)

	t.Log("giving the service up")
	a.run("codex-adapter setup --no-service")
	a.wantNoTrace()
}

func TestSetupOverSSH(t *testing.T) {
	a := newAccount(t)
	a.wantIn(a.output(a.ssh("codex-adapter setup")), "lingering is now on")
	a.await("the login's end", func() bool { return a.asRoot("loginctl show-user --value -p State "+a.Uid) == "lingering" })
	pid := a.awaitManaged(0)
	a.wantTurn()

	t.Log("systemd starts without a login, as at boot")
	a.asRoot("systemctl restart user@" + a.Uid)
	a.awaitManaged(pid)

	a.wantIn(a.output(a.ssh("codex-adapter uninstall")), "Lingering is off again")
	a.await("the end of the user's systemd", func() bool { return a.managerIs("inactive") })
	a.wantNoTrace()

	t.Log("where users may not turn lingering on")
	a.asRoot("systemctl mask --runtime --now polkit")
	a.wantIn(a.output(a.ssh("codex-adapter setup")), "sudo loginctl enable-linger "+a.Username)
}

func TestUpgradeFromAnEarlierRelease(t *testing.T) {
	if missing("/usr/local/bin/older") {
		t.Skip("name the release with -upgrade-from")
	}
	a := newAccount(t)
	a.logIn()
	a.run("older setup")
	a.replaceDuringTurn("codex-adapter setup")
	a.run("codex-adapter uninstall")
	a.wantNoTrace()
}
