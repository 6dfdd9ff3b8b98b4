package faults

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"codex-adapter/test/fake"
)

// client plays Codex. It keeps its connections from turn to turn, so whatever follows an ending spoils the next turn.
type client struct {
	rig
	header    http.Header
	transport *http.Transport
	socket    *websocket.Conn

	zstd    bool
	history string // items, each followed by a comma
	tools   string

	// reading, if set, runs once a turn, when the reply has begun to arrive.
	reading func()
}

// client returns one that is signed in as the path needs.
func (r rig) client(p path) *client {
	c := &client{
		rig: r, header: http.Header{"Authorization": {"Bearer " + login}}, transport: &http.Transport{DisableCompression: true},
		tools: `{"type":"function","name":"run","parameters":{"type":"object","properties":{"cmd":{"type":"string"}}}}`,
	}
	if p.backend != openAIAPI {
		c.header.Set("Chatgpt-Account-Id", "account")
	}
	// The thread has been open since it began, so it may switch between a routed model and GPT.
	c.header.Set("X-Codex-Turn-Metadata", `{"history_initialization":"new"}`)
	if !p.framed() { // a socket that begins with a routed model is accepted without asking OpenAI
		c.header.Set("X-Codex-Turn-Metadata", `{"model":"my-chat/coder","thread_id":"thread","history_initialization":"new"}`)
	}
	return c
}

func (r rig) url() string { return "http://" + r.address() + "/k/" + urlSecret + "/v1/responses" }

func (c *client) close() {
	c.transport.CloseIdleConnections()
	c.dropSocket()
}

func (c *client) dropSocket() {
	if c.socket != nil {
		_ = c.socket.CloseNow()
		c.socket = nil
	}
}

// result is what Codex got.
type result struct {
	status int
	header http.Header
	body   string   // over HTTP
	events []string // on either transport
	broke  error
}

func (got result) String() string {
	tail := strings.Join(got.events, "\n")
	if tail == "" {
		tail = got.body
	}
	return fmt.Sprintf("status %d, break %v, ending in %q", got.status, got.broke, tail[max(0, len(tail)-600):])
}

// check runs one turn and judges it.
func (c *client) check(r *reply) error { return r.judge(c.turn(context.Background(), r)) }

func (c *client) turn(ctx context.Context, r *reply) result { return c.send(ctx, r, c.request(r)) }

func (c *client) request(r *reply) []byte {
	kind := ""
	if r.socket {
		kind = `"type":"response.create",`
	}
	return fmt.Appendf(nil, `{%s"model":%q,"stream":true,"input":[%s{"type":"message","role":"user","content":[{"type":"input_text","text":"%s"}]}],"tools":[%s]}`,
		kind, r.model(), c.history, strings.Repeat(r.tag+" ", r.repeats), c.tools)
}

func (c *client) send(ctx context.Context, r *reply, body []byte) result {
	c.replies.Store(r.tag, r)
	defer c.replies.Delete(r.tag)
	ctx, cancel := context.WithTimeout(ctx, fake.Patience)
	defer cancel()
	if !r.socket && c.zstd {
		return c.post(ctx, bytes.NewReader(zstdEncoder.EncodeAll(body, nil)), "zstd")
	} else if !r.socket {
		return c.post(ctx, bytes.NewReader(body), "identity")
	}
	got := c.exchangeFrames(ctx, body)
	if got.broke != nil || r.framed() && r.ending != finishes {
		c.dropSocket()
	}
	return got
}

func (c *client) post(ctx context.Context, body io.Reader, encoding string) result {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url(), body)
	if err != nil {
		return result{broke: err}
	}
	request.Header = c.header.Clone()
	request.Header.Set("Content-Encoding", encoding)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return result{broke: err}
	}
	if c.reading != nil {
		c.reading()
	}
	return readResponse(response)
}

func readResponse(response *http.Response) result {
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	got := result{status: response.StatusCode, header: response.Header, body: string(text), broke: err}
	for line := range strings.Lines(got.body) {
		if event, ok := strings.CutPrefix(line, "data: "); ok {
			got.events = append(got.events, strings.TrimSpace(event))
		}
	}
	return got
}

// dial opens the socket, or returns the refusal.
func (c *client) dial(ctx context.Context) (got result) {
	options := &websocket.DialOptions{HTTPHeader: c.header, HTTPClient: &http.Client{Transport: c.transport}, CompressionMode: websocket.CompressionContextTakeover}
	socket, response, err := websocket.Dial(ctx, c.url(), options)
	if err == nil {
		c.socket = socket
		c.socket.SetReadLimit(-1)
	} else if response != nil {
		got = readResponse(response)
	}
	got.broke = err
	return got
}

func (c *client) exchangeFrames(ctx context.Context, frame []byte) (got result) {
	if c.socket == nil {
		if got = c.dial(ctx); got.broke != nil {
			return got
		}
	}
	got.broke = c.socket.Write(ctx, websocket.MessageText, frame)
	for got.broke == nil && (got.events == nil || !isEnding(got.events[len(got.events)-1])) {
		var message []byte
		if _, message, got.broke = c.socket.Read(ctx); got.broke == nil {
			got.events = append(got.events, string(message))
		}
		if len(got.events) == 1 && c.reading != nil {
			c.reading()
		}
	}
	return got
}

func kindOf(event string) string { return gjson.Get(event, "type").Str }

func isEnding(event string) bool {
	return slices.Contains([]string{"response.completed", "response.incomplete", "response.failed", "error"}, kindOf(event))
}
