package proxy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
	"github.com/valyala/fasthttp"
	"go.uber.org/goleak"
	"go.uber.org/zap/zaptest"

	"codex-adapter/catalog"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/settings"
	"codex-adapter/proxy/engine"
	"codex-adapter/test/fake"
)

func TestMain(m *testing.M) {
	engine.BeatInterval, engine.SilenceLimit = 100*time.Millisecond, 3*time.Second
	exchange.QuietOutage, exchange.OutagePause = 50*time.Millisecond, 10*time.Millisecond
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.updateServerDate.func1"),
		goleak.IgnoreAnyFunction("github.com/valyala/fasthttp.(*workerPool).Start.func2"))
}

const (
	routed = "acme/coder"
	spare  = "spare/coder"
	gpt    = "gpt-6"
)

// rig is a proxy between a test and fakes of OpenAI and of two providers.
type rig struct {
	*Proxy
	t           *testing.T
	origin      string // the proxy's
	base        string // with the secret
	openAI      *fake.ChatGPT
	acme, spare *fake.Chat
	client      *http.Transport
	upstream    *http.Transport // the proxy's own
}

func newRig(t *testing.T, changes ...func(*settings.Settings)) *rig {
	t.Parallel()
	r := &rig{t: t, openAI: fake.NewChatGPT(t), acme: fake.NewChat(t), spare: fake.NewChat(t), client: &http.Transport{DisableCompression: true}}
	s := settings.Settings{
		Secret: "the-secret",
		Native: settings.Native{ChatGPTURL: r.openAI.BackendURL(), APIURL: r.openAI.APIURL()},
		Search: settings.Search{Model: gpt, URL: fake.NewSearch(t).DuckDuckGoURL()},
		Providers: map[string]settings.Provider{
			"acme":  {URL: r.acme.BaseURL(), Dialect: "chat", Key: "acme-key-123", Models: []string{fake.Coder}},
			"spare": {URL: r.spare.BaseURL(), Dialect: "chat", Models: []string{fake.Coder}},
		},
	}
	for _, change := range changes {
		change(&s)
	}
	home := settings.Home(t.TempDir())
	r.upstream = &http.Transport{DisableCompression: true}
	r.Proxy = New(Options{
		Home: home, Catalog: catalog.Open(home, s, r.upstream), Journal: journal.Open(home.Journal()),
		Transport: func() *http.Transport { return r.upstream }, Log: zaptest.NewLogger(t), Local: func(*fasthttp.RequestCtx) bool { return false },
	}, s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.origin = "http://" + listener.Addr().String()
	r.base = r.origin + "/k/the-secret/v1"
	go func() { _ = r.Serve(listener) }()
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		fake.Eventually(t, "every request to end and its memory to come back", func() bool {
			active, _ := r.Activity()
			return active == 0 && r.sockets.Load() == 0 && r.ledger.Buffers.InFlight() == 0
		})
		r.Drain(context.Background())
		_ = listener.Close()
		r.Journal.Close()
		r.upstream.CloseIdleConnections()
	})
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func userMessage(text string) string {
	return fmt.Sprintf(`{"type":"message","role":"user","content":[{"type":"input_text","text":%q}],`+
		`"internal_chat_message_metadata_passthrough":{"content_item_kinds":["user.text"]}}`, text)
}

// request is a turn's body. Each extra is a member of it.
func request(model, prompt string, extra ...string) string {
	return fmt.Sprintf(`{"model":%q,"stream":true,"store":false,"input":[%s]%s}`, model, userMessage(prompt), strings.Join(append([]string{""}, extra...), ","))
}

// signedIn returns a ChatGPT login and further headers, given as names and values. An empty value removes one.
func signedIn(pairs ...string) http.Header {
	header := http.Header{"Authorization": {"Bearer " + fake.AccessToken}, "Chatgpt-Account-Id": {fake.AccountID}}
	for i := 0; i < len(pairs); i += 2 {
		if header.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			header.Del(pairs[i])
		}
	}
	return header
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r *rig) do(ctx context.Context, url, body string, headers ...string) reply {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return reply{err: err}
	}
	request.Header = signedIn(headers...)
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := r.client.RoundTrip(request)
	if err != nil {
		return reply{err: err}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text), err}
}

func (r *rig) post(body string, headers ...string) reply {
	return r.do(r.t.Context(), r.base+"/responses", body, headers...)
}

// events is what Codex received of one turn.
type events []gjson.Result

func (r reply) events() (all events) {
	for line := range bytes.Lines([]byte(r.body)) {
		if event, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			all = append(all, gjson.ParseBytes(event))
		}
	}
	return all
}

func (e events) last() gjson.Result {
	if len(e) == 0 {
		return gjson.Result{}
	}
	return e[len(e)-1]
}

func (e events) items() (items []string) {
	for _, event := range e {
		if event.Get("type").Str == "response.output_item.done" {
			items = append(items, event.Get("item").Raw)
		}
	}
	return items
}

func (e events) wantText(t *testing.T, want string) {
	t.Helper()
	text := ""
	for _, item := range e.items() {
		text += gjson.Get(item, "content.0.text").Str
	}
	if text != want || e.last().Get("type").Str != "response.completed" {
		t.Fatalf("want a completed turn that says %q, got %v", want, e)
	}
}

func (e events) wantFailure(t *testing.T, code, part string) {
	t.Helper()
	failure := e.last().Get("response.error")
	if failure.Get("code").Str != code || !strings.Contains(failure.Get("message").Str, part) {
		t.Fatalf("want %s with %q, got %v", code, part, e)
	}
}

// client is Codex's end of a WebSocket.
type client struct {
	*websocket.Conn
	t *testing.T
}

func (r *rig) dial(metadata string) client {
	conn, _, err := websocket.Dial(r.t.Context(), r.base+"/responses", //nolint:bodyclose // the library owns it
		&websocket.DialOptions{HTTPHeader: signedIn(codexwords.HeaderMetadata, metadata), CompressionMode: websocket.CompressionContextTakeover})
	must(r.t, err)
	conn.SetReadLimit(exchange.MaxBody)
	r.t.Cleanup(func() { _ = conn.CloseNow() })
	return client{conn, r.t}
}

func frame(body string) string { return `{"type":"response.create",` + body[1:] }

func (c client) send(message string) {
	c.t.Helper()
	must(c.t, c.Write(c.t.Context(), websocket.MessageText, []byte(message)))
}

// until reads events up to one of the given types.
func (c client) until(types ...string) (all events) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), fake.Patience)
	defer cancel()
	for !slices.Contains(types, all.last().Get("type").Str) {
		_, message, err := c.Read(ctx)
		must(c.t, err)
		all = append(all, gjson.ParseBytes(message))
	}
	return all
}

func (c client) turn(body string) events {
	c.t.Helper()
	c.send(frame(body))
	return c.until("response.completed", "response.incomplete", "response.failed", "error")
}

func (r *rig) records(n int) (records []journal.Record) {
	fake.Eventually(r.t, "the journal", func() bool {
		records, _ = journal.Newest(r.Home.Journal(), n)
		return len(records) == n
	})
	return records
}
