package proxy

import (
	"runtime/debug"
	"testing"
)

func TestReplacedBuffersDoNotPileUp(t *testing.T) {
	var pool bufferPool
	for range 10 {
		b, err := pool.take(1 << 20)
		must(t, err)
		b.bytes = make([]byte, 1<<19) // as cleaning a request does
		b.release()
	}
	if len(pool.spare) != 1 || pool.inFlight != 0 {
		t.Errorf("%d spare buffers, and %d bytes in flight", len(pool.spare), pool.inFlight)
	}
}

func TestAUsersGOGCIsLeftAlone(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	for variable, want := range map[string]int{"": 33, "400": 400} {
		t.Setenv("GOGC", variable)
		debug.SetGCPercent(400)
		_, err := new(bufferPool).take(2 * largeBuffer)
		must(t, err)
		if got := debug.SetGCPercent(100); got != want {
			t.Errorf("with GOGC=%q, a large request leaves %d", variable, got)
		}
	}
}
