package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"codex-adapter/internal/turn"
	"codex-adapter/test/fake"
)

// usage is what the whole process holds: the adapter, and the test's two ends.
type usage struct{ goroutines, descriptors, heap int }

func (u usage) String() string {
	return fmt.Sprintf("%d goroutines, %d descriptors, %.1f MiB of heap", u.goroutines, u.descriptors, float64(u.heap)/mib)
}

func measure() usage {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/dev/fd") // Windows has none to count
	return usage{runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc)}
}

// TestSoak is not parallel, because it measures the process.
func TestSoak(t *testing.T) {
	const clients = 64
	turns := size(3_000, 100_000)
	r := inProcess(t)

	// Without keep-alives the upstream closes the adapter's idle connections, and only those.
	r.Config.SetKeepAlivesEnabled(false)
	r.wantServing(t)
	zstdEncoder.EncodeAll(make([]byte, mib), nil) // the clients' encoder keeps its window for good
	time.Sleep(200 * time.Millisecond)
	before, known := measure(), goleak.IgnoreCurrent()
	r.Config.SetKeepAlivesEnabled(true)

	var begun, faults atomic.Int64
	var running sync.WaitGroup
	started := time.Now()
	for seed := range uint64(clients) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			c := r.client(paths[seed%uint64(len(paths))])
			defer c.close()
			for !t.Failed() && begun.Add(1) <= int64(turns) {
				faulty := random.IntN(10) == 0
				if faulty {
					faults.Add(1)
				}
				if err := c.randomTurn(random, faulty); err != nil {
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	t.Logf("%d turns from %d clients in %v, %d of them faulty", min(int(begun.Load()), turns), clients, time.Since(started).Round(time.Second), faults.Load())

	// The adapter keeps spare buffers, and fasthttp idle workers, for up to 20 s. Only the full form waits for those.
	idleWorkers := goleak.IgnoreTopFunction("github.com/valyala/fasthttp.(*workerPool).workerFunc")
	var after usage
	var leaked error
	defer func() { t.Logf("before: %v\nafter: %v\nleaked: %v", before, after, leaked) }()
	fake.Eventually(t, "all that the turns took is given back", func() bool {
		r.Config.SetKeepAlivesEnabled(false) // again each time, since a connection that was never used is idle only after 5 s
		time.Sleep(200 * time.Millisecond)
		after, leaked = measure(), goleak.Find(known, idleWorkers)
		return leaked == nil && after.descriptors <= before.descriptors && after.heap <= before.heap+size(16, 3)*mib &&
			(!*full || after.goroutines <= before.goroutines)
	})
}

// routedReasoning makes the adapter clean a GPT request.
var routedReasoning = fmt.Sprintf(`{"type":"reasoning","summary":[],"encrypted_content":"%s"},`, []byte(turn.Envelope{Maker: "my-chat/coder"}.Seal()))

// randomTurn takes any model, transport and size. A client has one socket, so most turns on it switch the model.
func (c *client) randomTurn(random *rand.Rand, faulty bool) error {
	p := path{backend: openAIAPI, socket: random.IntN(2) == 0}
	if pick := random.IntN(len(dialects) + 2); pick < len(dialects) {
		p.backend = dialects[pick]
	} else if c.header.Get("Chatgpt-Account-Id") != "" {
		p.backend = chatGPT
	}
	c.zstd, c.history = random.IntN(2) == 0, strings.Repeat(routedReasoning, random.IntN(2))
	r := c.healthy(p)
	r.repeats = 1 + random.IntN(1<<random.IntN(size(13, 16)))
	if !faulty {
		return c.check(r)
	}

	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	at := random.IntN(len(r.body))
	switch fault := random.IntN(5); {
	case fault == 0 && !p.framed():
		return c.check(r.instead(http.StatusBadGateway, "text/html", errorPage, "Out to lunch"))
	case fault <= 1:
		return c.check(r.cut(at, closes))
	case fault == 2:
		return c.check(r.cut(at, resets))
	case fault == 3: // a hang-up in the middle of the reply
		r.stall(at)
		go func() {
			select {
			case <-r.stalled:
				hangUp()
			case <-ctx.Done():
			}
		}()
	default: // a hang-up at any moment, from the handshake on
		defer time.AfterFunc(time.Duration(random.IntN(1<<random.IntN(16)))*time.Microsecond, hangUp).Stop()
	}
	defer c.close()
	return r.judgeOwnership(c.turn(ctx, r))
}

// The healthy turns end while the others are provably stuck, since those are released only afterwards.
func TestStuckTurnsDelayNoOther(t *testing.T) {
	t.Parallel()
	r := inProcess(t)
	release := make(chan struct{})
	var stuck sync.WaitGroup
	defer stuck.Wait()
	defer close(release)
	run := func(c *client, reply *reply) {
		stuck.Go(func() {
			defer c.close()
			if err := c.check(reply); err != nil {
				t.Error(err)
			}
		})
	}

	slowPaths := []path{{"chat", false}, {"chat", true}, {chatGPT, false}, {chatGPT, true}}
	long := strings.Repeat("x", 2*mib) // the reply holds it seven times or more, which overfills the socket
	for _, p := range slowPaths {
		slow, begun := r.client(p), make(chan struct{})
		slow.reading = sync.OnceFunc(func() { close(begun); <-release })
		run(slow, r.saying(p, long, "y", long+"y"))
		await(t, "the slow reader's reply", begun)
	}
	for _, p := range paths {
		for range 8 { // together more than the idle connections that the adapter keeps for one host
			dead := r.healthy(p).stall(0)
			dead.resume = release
			run(r.client(p), dead)
			await(t, "the dead provider's turn", dead.stalled)
		}
	}
	r.wantServing(t)
	if active, want := r.status(t).ActiveRequests, len(slowPaths)+8*len(paths); active < want {
		t.Errorf("only %d of %d turns were stuck", active, want)
	}
}
