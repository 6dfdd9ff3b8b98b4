package outbound

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// The test runs itself again in a network of its own, where it can lose every packet.
func TestPacketLossBreaksBusyAndQuietConnections(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs unshare and ip, and waits for connections to time out")
	}
	const inside = "OUTBOUND_TEST_NAMESPACE"
	if os.Getenv(inside) == "" {
		if output, err := exec.Command("unshare", "-rn", "ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
			t.Skipf("this test needs a network namespace and ip: %v: %s", err, output)
		}
		again := exec.Command("unshare", "-rn", os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), inside+"=yes")
		if output, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return
	}
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	deadAfter = 4 * time.Second
	must(exec.Command("sh", "-c", "ip link set lo up && ip address add 192.0.2.1/32 dev lo").Run())
	listener, err := net.Listen("tcp", "192.0.2.1:0")
	must(err)
	busy, err := dial(t.Context(), "tcp", listener.Addr().String())
	must(err)
	quiet, err := dial(t.Context(), "tcp", listener.Addr().String())
	must(err)

	must(exec.Command("ip", "link", "set", "lo", "down").Run())
	_, err = io.WriteString(busy, "a request")
	must(err)
	for name, conn := range map[string]net.Conn{"busy": busy, "quiet": quiet} {
		must(conn.SetDeadline(time.Now().Add(time.Minute))) // left alone, the system takes many minutes
		if _, err := conn.Read(make([]byte, 1)); !errors.As(err, new(syscall.Errno)) {
			t.Errorf("the %s connection ended in %v", name, err)
		}
	}
}
