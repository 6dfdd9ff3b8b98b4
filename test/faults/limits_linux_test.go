package faults

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"codex-adapter/test/fake"
)

// The limits as the manual states them.
const (
	maxBody        = 128 * mib
	maxInFlight    = 512 * mib
	maxConnections = 1024
	maxEntries     = 1_000_000
	maxEvent       = 32 * mib

	memoryCap = 2048 * mib
)

var (
	chatByHTTP   = path{"chat", false}
	chatBySocket = path{"chat", true}
)

// Each case has an adapter of its own, which the kernel refuses any memory past the cap.
func TestLimits(t *testing.T) {
	t.Parallel()
	for _, limit := range []struct {
		name  string
		cross func(*testing.T, rig)
	}{
		{"just under the body limit", justUnderBodyLimit}, {"body", pastBodyLimit}, {"decompressed body", pastDecompressedLimit},
		{"nesting", pastNestingLimit}, {"entries", pastEntryLimit}, {"many requests full of entries", manyEntriesAtOnce},
		{"schema expansion", pastExpansionLimit}, {"event and answer", pastReplyLimits},
		{"connections", pastConnectionLimit}, {"bytes in flight", pastInFlightLimit},
	} {
		t.Run(limit.name, func(t *testing.T) {
			w, r := newWorld(t)
			adapter := w.Start()
			must(t, unix.Prlimit(adapter.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil))
			limit.cross(t, r)
			adapter.Until("every request has ended", func() bool { return r.status(t).ActiveRequests == 0 })
			r.wantServing(t)

			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", adapter.Pid))
			must(t, err)
			_, line, _ := strings.Cut(string(status), "VmHWM:")
			var peak int
			if _, err := fmt.Sscan(line, &peak); err != nil || peak*kib > memoryCap {
				t.Errorf("the peak is not under the cap: %v", err)
			}
			t.Logf("peak resident memory: %d MiB", peak/kib)
		})
	}
}

func wantRefusal(t *testing.T, got result, words string) {
	t.Helper()
	if !strings.Contains(got.body+strings.Join(got.events, ""), words) {
		t.Errorf("want a refusal that says %q, got %v", words, got)
	}
}

// wantSentToHTTP wants the one close code that makes Codex repeat a turn over HTTP, where it is told why.
func wantSentToHTTP(t *testing.T, got result) {
	t.Helper()
	if websocket.CloseStatus(got.broke) != websocket.StatusMessageTooBig {
		t.Errorf("want close code 1009, got %v", got)
	}
}

// padded returns a request of exactly this size.
func (c *client) padded(r *reply, size int) []byte {
	before, after, _ := bytes.Cut(c.request(r), []byte(`"text":"`))
	body := append(append(make([]byte, 0, size), before...), `"text":"`...)
	return append(append(body, bytes.Repeat([]byte("x"), size-len(body)-len(after))...), after...)
}

// sendWith sends a turn from a new client with this history and these tools.
func (r rig) sendWith(t *testing.T, reply *reply, history, tools string) result {
	c := r.client(reply.path)
	defer c.close()
	c.history, c.tools = history, c.tools+tools
	return c.turn(t.Context(), reply)
}

func justUnderBodyLimit(t *testing.T, r rig) {
	for i, p := range []path{chatByHTTP, chatBySocket, {chatGPT, false}, {chatGPT, true}, chatByHTTP}[:size(2, 5)] {
		c, reply := r.client(p), r.healthy(p)
		c.zstd = i == 0
		must(t, reply.judge(c.send(t.Context(), reply, c.padded(reply, maxBody))))
		c.close()
	}
}

// announce sends the head of a request, and leaves the body to the caller.
func (r rig) announce(t *testing.T, length int) net.Conn {
	conn, err := net.Dial("tcp", r.address())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(fake.Patience)))
	_, err = fmt.Fprintf(conn, "POST /v1/responses HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", r.address(), length)
	must(t, err)
	return conn
}

// upload writes a whole body before it reads, as a simple client does.
func upload(conn net.Conn, body []byte) result {
	if _, err := conn.Write(body); err != nil {
		return result{broke: err}
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return result{broke: err}
	}
	return readResponse(response)
}

func pastBodyLimit(t *testing.T, r rig) {
	c, reply := r.client(chatBySocket), r.healthy(chatBySocket)
	defer c.close()
	body := c.padded(reply, maxBody+1)
	wantSentToHTTP(t, c.send(t.Context(), reply, body))
	wantRefusal(t, upload(r.announce(t, len(body)), body), "limit of 128 MiB")
	wantRefusal(t, c.post(t.Context(), bytes.NewReader(body), "identity"), "limit of 128 MiB")
	wantRefusal(t, c.post(t.Context(), io.MultiReader(bytes.NewReader(body)), "identity"), "limit of 128 MiB") // of unknown length
}

// Many small requests at once, of 4 GiB each when decompressed.
func pastDecompressedLimit(t *testing.T, r rig) {
	var zstdBomb, gzipBomb bytes.Buffer
	zstdWriter, err := zstd.NewWriter(&zstdBomb)
	must(t, err)
	for _, writer := range []io.WriteCloser{zstdWriter, gzip.NewWriter(&gzipBomb)} {
		_, err := writer.Write(make([]byte, 16*mib))
		must(t, err)
		must(t, writer.Close())
	}
	var clients sync.WaitGroup
	for encoding, bomb := range map[string][]byte{"zstd": zstdBomb.Bytes(), "gzip": gzipBomb.Bytes()} {
		send := func() result {
			c := r.client(chatByHTTP)
			defer c.close()
			return c.post(t.Context(), bytes.NewReader(bytes.Repeat(bomb, 256)), encoding)
		}
		wantRefusal(t, send(), "limit of 128 MiB")
		for range size(4, 32) {
			clients.Go(func() { wantRefusal(t, send(), " MiB") }) // this limit, or the one on bytes in flight
		}
		clients.Wait()
	}
}

func pastNestingLimit(t *testing.T, r rig) {
	nested := func(depth int) string { return strings.Repeat(`{"items":`, depth) + "{}" + strings.Repeat("}", depth) }
	item := func(depth int) string { return `{"type":"novel","value":` + nested(depth) + `},` }
	tool := func(depth int) string { return `,{"type":"function","name":"deep","parameters":` + nested(depth) + `}` }
	for _, p := range []path{chatByHTTP, chatBySocket} {
		reply := r.healthy(p)
		must(t, reply.judge(r.sendWith(t, reply, item(9_990), tool(9_990))))
		wantRefusal(t, r.sendWith(t, r.healthy(p), item(2_000_000), ""), "10,000 levels")
		wantRefusal(t, r.sendWith(t, r.healthy(p), "", tool(10_001)), "10,000 levels")
	}
	for _, dialect := range dialects {
		deep := "data: " + strings.Repeat(`{"usage":`, 2_000_000) + "\n\n"
		reply := r.healthy(path{dialect, false}).instead(http.StatusOK, "text/event-stream", deep, "not valid JSON")
		must(t, reply.judge(r.sendWith(t, reply, "", "")))
	}
}

func pastEntryLimit(t *testing.T, r rig) {
	for _, p := range []path{chatByHTTP, chatBySocket} {
		wantRefusal(t, r.sendWith(t, r.healthy(p), strings.Repeat("{},", maxEntries), ""), "more than 1000000 items")
		wantRefusal(t, r.sendWith(t, r.healthy(p), "", strings.Repeat(",{}", maxEntries)), "more than 1000000 items")
	}
}

// An entry takes far more memory than the bytes that spell it, so small requests can add up while they wait for a model.
func manyEntriesAtOnce(t *testing.T, r rig) {
	release := make(chan struct{})
	entries := func(entry string) string { return strings.Repeat(entry+",", maxEntries-10) + entry }
	shapes := [][2]string{
		{entries("{}") + ",", ""}, {"", "," + entries("{}")}, {"", "," + entries("0")},
		{`{"type":"novel","content":[` + entries("0") + "]},", ""},
	}
	var clients, arrived sync.WaitGroup
	for i := range size(24, 128) {
		history, tools := shapes[i%len(shapes)][0], shapes[i%len(shapes)][1]
		reply, ended := r.healthy(chatByHTTP).stall(0), make(chan struct{})
		reply.resume = release
		clients.Go(func() {
			defer close(ended)
			if got := r.sendWith(t, reply, history, tools); reply.judge(got) != nil {
				wantRefusal(t, got, "already holds 512 MiB")
			}
		})
		arrived.Go(func() {
			select {
			case <-reply.stalled:
			case <-ended:
			}
		})
	}
	arrived.Wait()
	close(release)
	clients.Wait()
}

// Each definition uses the next one twice, so inlining them all would double the schema sixty times.
func pastExpansionLimit(t *testing.T, r rig) {
	definitions := `"d60":{"type":"string"}`
	for i := range 60 {
		next := fmt.Sprintf(`{"$ref":"#/$defs/d%d","description":"beside a reference"}`, i+1)
		definitions += fmt.Sprintf(`,"d%d":{"allOf":[%[2]s,%[2]s],"properties":{"a":%[2]s,"b":%[2]s}}`, i, next)
	}
	tool := `,{"type":"function","name":"bomb","parameters":{"$ref":"#/$defs/d0","$defs":{` + definitions + `}}}`
	for _, dialect := range dialects {
		reply := r.healthy(path{dialect, false})
		must(t, reply.judge(r.sendWith(t, reply, "", tool)))
		// Ollama cannot read references, so it gets only as much of the schema as can be written out within the limit.
		if sent := int(reply.requestSize.Load()); sent < len(tool)/2 && dialect != "ollama" || sent > 12*len(tool) {
			t.Errorf("%s: a schema of %d bytes made a request of %d", dialect, len(tool), sent)
		}
	}
}

func pastReplyLimits(t *testing.T, r rig) {
	check := func(p path, body, failure string) {
		t.Helper()
		reply := r.healthy(p).instead(http.StatusOK, "text/event-stream", body, failure)
		got := r.sendWith(t, reply, "", "")
		must(t, reply.judge(got))
		wantRefusal(t, got, failure)
	}
	line := "data: " + strings.Repeat("x", 2*maxEvent+1)
	for _, p := range paths {
		if !p.native() {
			check(p, line, "event of more than 32 MiB")
		}
	}
	check(path{openAIAPI, true}, line, "event of more than 64 MiB")
	deltas := func(delta string, count int) string {
		return strings.Repeat(`data: {"choices":[{"delta":`+delta+"}]}\n\n", count)
	}
	check(chatByHTTP, deltas(`{"reasoning_content":"`+line[:mib]+`"}`, 33), "passed 32 MiB")
	check(chatByHTTP, deltas(`{"tool_calls":[{"index":0,"function":{"arguments":"`+line[:mib]+`"}}]}`, 33), "32 MiB of them")
	check(chatByHTTP, deltas(`{"tool_calls":[{"index":0,"function":{"name":"run","arguments":"{\"a\":1}"}}]}`, 1025), "1024 calls")
}

func pastConnectionLimit(t *testing.T, r rig) {
	var clients []*client
	dial := func() result {
		clients = append(clients, r.client(chatBySocket))
		return clients[len(clients)-1].dial(t.Context())
	}
	for range maxConnections {
		must(t, dial().broke)
	}
	wantRefusal(t, dial(), "1024 WebSockets")
	must(t, clients[0].check(r.healthy(chatBySocket)))
	for _, c := range clients {
		c.close()
	}

	var conns []net.Conn
	for range maxConnections {
		conns = append(conns, r.announce(t, 2))
	}
	wantRefusal(t, upload(r.announce(t, 2), nil), "limit exceeded")
	for _, conn := range conns {
		conn.Close()
	}
	fake.Eventually(t, "a connection is accepted again", func() bool { return upload(r.announce(t, 2), []byte("{}")).status == http.StatusBadRequest })
}

// Requests that hold all the room get no company, and break no reply that is under way.
func pastInFlightLimit(t *testing.T, r rig) {
	underWay := map[*reply]<-chan result{}
	for _, p := range paths {
		c, reply := r.client(p), r.healthy(p).stall(0)
		defer c.close()
		underWay[reply] = c.start(t.Context(), reply)
		await(t, "the stall", reply.stalled)
	}

	// Unfinished uploads take the room, the large ones first and ever smaller ones for what is left.
	var holders []net.Conn
	for _, length := range []int{maxBody, 16 * mib, 2 * mib, 256 * kib, 32 * kib, 16*kib - 1} {
		for range 8 {
			holders = append(holders, r.announce(t, length))
			_, err := holders[len(holders)-1].Write(make([]byte, 12*kib))
			must(t, err)
			time.Sleep(5 * time.Millisecond)
		}
	}
	c, large := r.client(chatBySocket), r.healthy(chatBySocket)
	defer c.close()
	body := c.padded(large, maxInFlight/32)
	wantRefusal(t, upload(r.announce(t, len(body)), body), "already holds 512 MiB")
	wantSentToHTTP(t, c.send(t.Context(), large, body))

	for reply, ended := range underWay {
		close(reply.resume)
		if err := reply.judge(<-ended); err != nil {
			t.Error(err)
		}
	}
	for _, conn := range holders {
		conn.Close()
	}
	fake.Eventually(t, "there is room again", func() bool { return large.judge(c.send(t.Context(), large, body)) == nil })
}
