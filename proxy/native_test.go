package proxy

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/test/fake"
)

func compress(encoding, text string) string {
	var packed bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&packed)
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&packed)
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestGPTTurnKeepsItsBytesAndHeaders(t *testing.T) {
	r := newRig(t)
	r.openAI.Reply(fake.Header("X-Codex-Turn-State", "s"), fake.Text("Hi."), fake.Usage(90, 60, 7))
	sent := compress("zstd", request(gpt, strings.Repeat("long ", 50_000)))
	got := r.post(sent, "Content-Encoding", "zstd", "X-Future", "kept", "Cookie", "a=b", "Connection", "X-Hop", "X-Hop", "dropped")

	got.events().wantText(t, "Hi.")
	seen := r.openAI.Turn(0)
	if string(seen.Raw) != sent || seen.Header.Get("X-Future") != "kept" || seen.Header.Get("Cookie") != "a=b" || seen.Header.Get("X-Hop") != "" {
		t.Errorf("OpenAI got %d of %d bytes, with %v", len(seen.Raw), len(sent), seen.Header)
	}
	if got.header.Get("X-Codex-Turn-State") != "s" || r.openAI.Saw("the-secret") {
		t.Errorf("Codex got %v", got.header)
	}
	if record := r.records(1)[0]; record.Outcome != journal.Completed || record.InputTokens != 90 || record.CachedTokens != 60 || record.OutputTokens != 7 {
		t.Errorf("recorded %+v", record)
	}
}

func TestAPIKeyGoesToThePublicAPI(t *testing.T) {
	r := newRig(t)
	r.openAI.Reply(fake.Text("Hi."))
	r.post(request(gpt, "hi"), "Authorization", "Bearer "+fake.APIKey, "Chatgpt-Account-Id", "").events().wantText(t, "Hi.")
	if path := r.openAI.Turn(0).Path; path != "/v1/responses" {
		t.Errorf("went to %s", path)
	}
}

func TestUnknownPathPassesUntouched(t *testing.T) {
	r := newRig(t)
	const form = "--b\r\nContent-Disposition: form-data; name=\"sdp\"\r\n\r\nv=0\r\n--b--\r\n"
	r.openAI.Handle("POST /chatgpt/codex/realtime/", func(w http.ResponseWriter, seen *http.Request) {
		w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = io.WriteString(w, seen.RequestURI)
	})
	got := r.do(t.Context(), r.base+"/realtime/a%2Fb?x=1&y=%20", form, "Content-Type", "multipart/form-data; boundary=b")
	if got.status != http.StatusTemporaryRedirect || got.body != "/chatgpt/codex/realtime/a%2Fb?x=1&y=%20" ||
		!slices.Equal(got.header["Set-Cookie"], []string{"a=1", "b=2"}) || string(r.openAI.Requests()[0].Raw) != form {
		t.Errorf("got %+v", got)
	}
}

func TestBrokenGPTReplyBreaksForCodexToo(t *testing.T) {
	r := newRig(t)
	r.openAI.Handle("POST /chatgpt/codex/responses", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "data: {}\n\n")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
	if got := r.post(request(gpt, "hi")); got.err == nil || r.records(1)[0].Outcome != journal.Failed {
		t.Errorf("got %+v", got)
	}
}

func TestCompressedGPTReplyIsRelayedAndCounted(t *testing.T) {
	r := newRig(t)
	const event = `data: {"type":"response.completed","response":{"usage":{"input_tokens":5}}}` + "\n\n"
	packed := map[string]string{"gzip": compress("gzip", event), "zstd": compress("zstd", event), "identity": event}
	r.openAI.Handle("POST /chatgpt/codex/responses", func(w http.ResponseWriter, seen *http.Request) {
		w.Header().Set("Content-Encoding", seen.Header.Get("Accept-Encoding"))
		w.Header().Set("Cf-Mitigated", "challenge")
		_, _ = io.WriteString(w, packed[seen.Header.Get("Accept-Encoding")])
	})
	for encoding, want := range packed {
		if got := r.post(request(gpt, "hi"), "Accept-Encoding", encoding); got.err != nil || got.body != want || !r.Challenged() {
			t.Errorf("%s: got %+v", encoding, got)
		}
	}
	for _, record := range r.records(len(packed)) {
		if record.InputTokens != 5 {
			t.Errorf("recorded %+v", record)
		}
	}
}

// OpenAI sends each piece only once Codex has the one before, so a piece that is held back ends the test.
func TestReadingAlongHoldsNothingBack(t *testing.T) {
	r := newRig(t)
	const stream = `data: {"type":"response.output_text.delta"}` + "\n\n" + `data: {"type":"response.completed"}` + "\n\n: after the end\n"
	const pieceSize = 7
	pieces := make(chan []byte)
	r.openAI.Handle("POST /chatgpt/codex/responses", func(w http.ResponseWriter, seen *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Content-Encoding", seen.Header.Get("Accept-Encoding"))
		for piece := <-pieces; piece != nil; piece = <-pieces {
			_, _ = w.Write(piece)
			_ = http.NewResponseController(w).Flush()
		}
	})
	gzipped, zstded := compress("gzip", stream), compress("zstd", stream)
	for _, encoding := range []string{"identity", "gzip", "zstd", "br"} {
		for _, body := range []string{stream, `{"whole":true}`, gzipped, zstded, gzipped[:40], zstded[:40], gzipped[:20] + stream, zstded[:12] + stream} {
			ctx, cancel := context.WithTimeout(t.Context(), fake.Patience)
			asked, err := http.NewRequestWithContext(ctx, http.MethodPost, r.base+"/responses", strings.NewReader(request(gpt, "hi")))
			must(t, err)
			asked.Header = signedIn("Accept-Encoding", encoding)
			all := slices.Collect(slices.Chunk([]byte(body), pieceSize))
			go func() { pieces <- all[0] }()
			response, err := r.client.RoundTrip(asked)
			must(t, err)
			for i, next := range append(all[1:], nil) {
				got := make([]byte, len(all[i]))
				if _, err := io.ReadFull(response.Body, got); err != nil || !bytes.Equal(got, all[i]) {
					t.Errorf("%q as %s: piece %d is %q: %v", body, encoding, i, got, err)
				}
				pieces <- next
			}
			if rest, err := io.ReadAll(response.Body); err != nil || len(rest) > 0 {
				t.Errorf("%q as %s ends in %q: %v", body, encoding, rest, err)
			}
			response.Body.Close()
			cancel()
		}
	}
}

func TestReadingAlongStopsAtAReplyThatInflatesTooFar(t *testing.T) {
	r := newRig(t)
	const mebibyte = 1 << 20
	comment := compress("zstd", strings.Repeat(":", mebibyte)+"\n")
	packed := strings.Repeat(comment, exchange.MaxBody/mebibyte) + compress("zstd", `data: {"type":"response.completed"}`+"\n\n")
	r.openAI.Handle("POST /chatgpt/codex/responses", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "zstd")
		_, _ = io.WriteString(w, packed)
	})
	if got := r.post(request(gpt, "hi")); got.err != nil || got.body != packed {
		t.Errorf("Codex got %d of %d bytes: %v", len(got.body), len(packed), got.err)
	}
	if r.records(1)[0].Outcome == journal.Completed {
		t.Error("the reply was read to its end")
	}
}

func TestGPTReplyKeepsItsLengthAndDate(t *testing.T) {
	r := newRig(t)
	r.client.MaxConnsPerHost = 1
	const date = "Mon, 02 Jan 2006 15:04:05 GMT"
	r.openAI.Handle("/chatgpt/codex/files/{size}", func(w http.ResponseWriter, seen *http.Request) {
		size, _ := strconv.Atoi(seen.PathValue("size"))
		w.Header().Set("Date", date)
		w.Header().Set("Content-Length", seen.PathValue("size"))
		_, _ = w.Write(make([]byte, size))
	})
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		for _, size := range []int64{0, 5, 300_000} {
			request, err := http.NewRequestWithContext(t.Context(), method, r.base+"/files/"+strconv.FormatInt(size, 10), nil)
			must(t, err)
			request.Header = signedIn()
			response, err := r.client.RoundTrip(request)
			must(t, err)
			_, err = io.Copy(io.Discard, response.Body)
			_ = response.Body.Close()
			if err != nil || response.ContentLength != size || !slices.Equal(response.Header["Date"], []string{date}) || len(response.Trailer) > 0 {
				t.Errorf("%s of %d bytes: length %d, %v, %v", method, size, response.ContentLength, response.Header, err)
			}
		}
	}
}

func TestBaseURLItselfIsOpenAIsBase(t *testing.T) {
	r := newRig(t)
	r.openAI.Handle("POST /chatgpt/codex", func(w http.ResponseWriter, seen *http.Request) { _, _ = io.WriteString(w, seen.RequestURI) })
	for url, want := range map[string]string{r.base: "/chatgpt/codex", r.origin + "/v1?x": "/chatgpt/codex?x"} {
		if got := r.do(t.Context(), url, "{}"); got.body != want {
			t.Errorf("%s: got %+v", url, got)
		}
	}
}

func TestRoutedThreadIsNotNamedInARelayedRequest(t *testing.T) {
	r := newRig(t)
	r.openAI.Handle("POST /chatgpt/codex/images/edits", func(http.ResponseWriter, *http.Request) {})
	got := r.do(t.Context(), r.base+"/images/edits", "{}", codexwords.HeaderMetadata, routedHandshake, "X-Codex-Routing-Hint", "model="+routed)
	if got.status != http.StatusOK || r.openAI.Saw(routed) {
		t.Errorf("got %+v, and OpenAI %v", got, r.openAI.Requests()[0].Header)
	}
}

func TestHangUpCancelsSilentUpstream(t *testing.T) {
	r := newRig(t)
	for model, server := range map[string]*fake.Server{gpt: r.openAI.Server, routed: r.acme.Server} {
		server.Reply(fake.Hang())
		ctx, hangUp := context.WithCancel(t.Context())
		go r.do(ctx, r.base+"/responses", request(model, "hi"))
		seen := server.Turn(0)
		hangUp()
		seen.WaitForHangUp()

		server.Reply(fake.Text("So"), fake.Hang())
		codex := r.dial("")
		codex.send(frame(request(model, "hi")))
		codex.until("response.output_text.delta")
		_ = codex.CloseNow()
		server.Turn(1).WaitForHangUp()
	}
	for _, record := range r.records(4) {
		if record.Outcome != journal.Cancelled {
			t.Errorf("recorded %+v", record)
		}
	}
}

// The read that watches for a hang-up must never take a byte of the connection's next request.
func TestConnectionSurvivesManyTurns(t *testing.T) {
	r := newRig(t)
	r.client.MaxConnsPerHost = 1
	hello := func(*fake.Request) []fake.Step { return []fake.Step{fake.Text("Hi.")} }
	r.openAI.Otherwise(hello)
	r.acme.Otherwise(hello)
	for range 100 {
		r.post(request(gpt, "hi")).events().wantText(t, "Hi.")
		r.post(request(routed, "hi")).events().wantText(t, "Hi.")
		if got := r.post("{"); got.status != http.StatusBadRequest {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestWebSocketAtAnotherPathIsTunnelled(t *testing.T) {
	r := newRig(t)
	r.openAI.Handle("GET /chatgpt/codex/future", func(w http.ResponseWriter, seen *http.Request) {
		conn, err := websocket.Accept(w, seen, &websocket.AcceptOptions{Subprotocols: []string{"voice"}})
		if err != nil {
			return
		}
		kind, message, _ := conn.Read(seen.Context())
		_ = conn.Write(seen.Context(), kind, message)
		_ = conn.Close(4001, "done")
	})
	conn, _, err := websocket.Dial(t.Context(), r.base+"/future", &websocket.DialOptions{HTTPHeader: signedIn(), Subprotocols: []string{"voice"}}) //nolint:bodyclose // the library owns it
	must(t, err)
	must(t, conn.Write(t.Context(), websocket.MessageBinary, []byte{0, 255}))
	kind, echo, _ := conn.Read(t.Context())
	_, _, err = conn.Read(t.Context())
	if kind != websocket.MessageBinary || string(echo) != "\x00\xff" || conn.Subprotocol() != "voice" || websocket.CloseStatus(err) != 4001 {
		t.Errorf("got %q, then %v", echo, err)
	}
}

// A tunnel has no end that a stop could wait for, and holds no memory that an idle adapter should keep.
func TestOpenTunnelIsNoTurnInFlight(t *testing.T) {
	r := newRig(t)
	r.openAI.Handle("GET /chatgpt/codex/future", func(w http.ResponseWriter, seen *http.Request) {
		if conn, err := websocket.Accept(w, seen, nil); err == nil {
			_, _, _ = conn.Read(seen.Context())
			_ = conn.CloseNow()
		}
	})
	conn, _, err := websocket.Dial(t.Context(), r.base+"/future", &websocket.DialOptions{HTTPHeader: signedIn()}) //nolint:bodyclose // the library owns it
	must(t, err)
	defer conn.CloseNow() //nolint:errcheck // already closed
	if active, _ := r.Activity(); active != 0 {
		t.Fatalf("%d turns in flight", active)
	}
	r.Drain(t.Context())
	if _, _, err := conn.Read(t.Context()); err == nil {
		t.Error("the tunnel outlived the adapter")
	}
}
