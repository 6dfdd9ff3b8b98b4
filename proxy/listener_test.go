package proxy

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"codex-adapter/test/fake"
)

func TestListenerRefusesInOurOwnWords(t *testing.T) {
	r := newRig(t)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.origin, "http://"))
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(fake.Patience)))
		return conn
	}
	wantRefusal := func(sent string, status int, words string) {
		t.Helper()
		conn := dial()
		_, err := io.WriteString(conn, sent)
		must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(body), words) || strings.Contains(string(body), "the-secret") {
			t.Errorf("want %d with %q, got %d %s", status, words, response.StatusCode, body)
		}
	}
	wantRefusal("GET /k/the-secret/v1 HTTP/1.1\r\nContent-Length: x\r\n\r\n", http.StatusBadRequest, "plain HTTP/1.1")
	wantRefusal(("GET /k/the-secret/v1 HTTP/1.1\r\nX: " + strings.Repeat("x", maxHeaders))[:maxHeaders], http.StatusRequestHeaderFieldsTooLarge, "64 KiB")

	fake.Eventually(t, "those connections to close", func() bool { return r.server.GetOpenConnectionsCount() == 0 })
	for range maxConnections {
		dial()
	}
	wantRefusal("", http.StatusServiceUnavailable, "1024 HTTP connections")
	const size = 16 << 20 // more than the system buffers, so it can be sent only if it is read
	wantRefusal(fmt.Sprintf("POST /v1/responses HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size)), http.StatusServiceUnavailable, "1024 HTTP connections")
}
