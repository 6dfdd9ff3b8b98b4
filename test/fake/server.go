// Package fake holds loopback stand-ins for everything that the adapter talks to. It shares no code with the adapter.
//
// Every model server takes the same script and gives the same view of a request, whatever its dialect:
//
//	runtime := fake.NewRuntime(t)
//	runtime.Reply(fake.Text("Looking."), fake.Call("exec_command", `{"cmd":"ls"}`))
//	runtime.Reply(fake.Text("Done."))
//	... run Codex ...
//	output := runtime.Turn(1).Results[0].Text
//
// The servers are strict. They refuse what the real one refuses or silently loses, and the test fails on a refusal
// that it did not expect, on a turn that it did not script, and on a scripted reply that nobody asked for.
package fake

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because the machine may be busy, and only a failing test waits it out.
const Patience = 60 * time.Second

// Server is what all the fakes have in common: a port, a record of requests and a script.
type Server struct {
	// URL is the origin, such as http://127.0.0.1:20001.
	URL string

	t        testing.TB
	name     string
	routes   *http.ServeMux
	replaced *http.ServeMux

	mu        sync.Mutex
	stop      func()
	requests  []*Request
	queue     []Script
	otherwise Script
	expected  []string
	faults    []string
	sealed    map[string]string // what each opaque value that this server issued stands for
	models    []Model
	key       string
	lenient   atomic.Bool
}

func newServer(t testing.TB, name string, models ...Model) *Server {
	s := &Server{
		URL: "http://127.0.0.1:" + strconv.Itoa(FreePort(t)), t: t, name: name, models: models,
		routes: http.NewServeMux(), replaced: http.NewServeMux(), sealed: map[string]string{},
	}
	s.Start()
	t.Cleanup(s.finish)
	return s
}

var portsTaken atomic.Int64
var firstPort = mathrand.Int64N(portCount)

// The ports lie below every system's ephemeral range, so no outgoing connection takes one while its server is down.
const lowestPort, portCount = 20000, 12000

// FreePort returns a loopback port that is free, and that no other call in this process returns.
func FreePort(t testing.TB) int {
	t.Helper()
	for range portCount {
		port := int(lowestPort + (firstPort+portsTaken.Add(1))%portCount)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no loopback port is free")
	return 0
}

// Start listens again after Stop, on the same port. A new server is already listening.
func (s *Server) Start() {
	s.t.Helper()
	var listener net.Listener
	// A child process that another test is starting can hold a closed listener for a moment.
	Eventually(s.t, s.name+" gets its port", func() bool {
		var err error
		listener, err = net.Listen("tcp", strings.TrimPrefix(s.URL, "http://"))
		return err == nil
	})
	ctx, cancel := context.WithCancel(context.Background()) // reaches WebSockets, which Close does not
	server := &http.Server{Handler: http.HandlerFunc(s.serve), BaseContext: func(net.Listener) context.Context { return ctx }}
	go func() { _ = server.Serve(listener) }()
	s.locked(func() { s.stop = func() { server.Close(); listener.Close(); cancel() } })
}

// Stop drops every connection and refuses new ones until Start.
func (s *Server) Stop() {
	var stop func()
	s.locked(func() { stop = s.stop })
	stop()
}

// Handle adds a route, or replaces one of the server's own. The pattern is http.ServeMux's. Requests are still recorded.
func (s *Server) Handle(pattern string, handler http.HandlerFunc) {
	s.replaced.Handle(pattern, handler)
}

// ExpectRefusal lets pass the refusals whose reason contains part, and fails the test if there is none.
func (s *Server) ExpectRefusal(part string) {
	s.locked(func() { s.expected = append(s.expected, part) })
}

// BeLenient makes the server answer whatever breaks its rules. They are those of the strictest servers of a dialect,
// which a proxy other than the adapter need not keep to.
func (s *Server) BeLenient() { s.lenient.Store(true) }

// Requests returns all that has arrived, in order: HTTP requests, upgrades and WebSocket frames.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Forget drops the record of what has arrived, which a thread of thousands of steps would fill with gigabytes.
func (s *Server) Forget() { s.locked(func() { s.requests = nil }) }

// Turns returns the requests that asked a model for a reply. A prewarm is not one.
func (s *Server) Turns() []*Request {
	return slices.DeleteFunc(s.Requests(), func(r *Request) bool { return !r.isTurn })
}

// Turn returns Turns()[index], waiting for it to arrive.
func (s *Server) Turn(index int) *Request {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%s gets turn %d", s.name, index), func() bool { return len(s.Turns()) > index })
	return s.Turns()[index]
}

// Saw reports whether text was in the address, headers or decoded body of any request.
func (s *Server) Saw(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r *Request) bool {
		return bytes.Contains(r.Body, []byte(text)) || strings.Contains(fmt.Sprint(r.Path, r.Query, r.Header), text)
	})
}

// Eventually waits until done reports true, and fails the test if that takes longer than Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

type requestKey struct{}

func (s *Server) serve(w http.ResponseWriter, hr *http.Request) {
	raw, err := io.ReadAll(hr.Body)
	if err != nil {
		return
	}
	r := newRequest(s.t, hr, raw)
	hr = hr.WithContext(context.WithValue(hr.Context(), requestKey{}, r))
	hr.Body = io.NopCloser(bytes.NewReader(raw))
	mux := s.routes
	if _, pattern := s.replaced.Handler(hr); pattern != "" {
		mux = s.replaced
	}
	handler, _ := mux.Handler(hr)
	if _, recordsItself := handler.(turnHandler); !recordsItself {
		s.record(r)
	}
	mux.ServeHTTP(w, hr)
}

// recorded returns the record that serve made of a request.
func recorded(hr *http.Request) *Request { return hr.Context().Value(requestKey{}).(*Request) }

func (s *Server) record(r *Request) { s.locked(func() { s.requests = append(s.requests, r) }) }

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// refusal is why a server turns a request down.
type refusal struct {
	status int
	code   string
	reason string
}

func refuse(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, code: "invalid_request_error", reason: fmt.Sprintf(format, args...)}
}

func (no *refusal) as(status int, code string) *refusal {
	no.status, no.code = status, code
	return no
}

// openAIError is the shape of error that most servers have taken from OpenAI.
func openAIError(no *refusal) string {
	return jsonf(`{"error":{"message":%s,"type":"invalid_request_error","code":%s}}`, no.reason, no.code)
}

// turnDown answers with an error, which fails the test unless it was expected.
func (s *Server) turnDown(w http.ResponseWriter, no *refusal) {
	s.noteRefusal(no)
	writeJSON(w, no.status, openAIError(no))
}

func (s *Server) noteRefusal(no *refusal) {
	s.locked(func() { s.faults = append(s.faults, no.reason) })
}

// seal issues an opaque value, such as a signature or an id, that stands for meaning.
func (s *Server) seal(prefix, meaning string) string {
	value := prefix + rand.Text()
	s.locked(func() { s.sealed[value] = meaning })
	return value
}

func (s *Server) open(value string) (meaning string, issued bool) {
	s.locked(func() { meaning, issued = s.sealed[value] })
	return meaning, issued
}

func (s *Server) finish() {
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, reason := range s.faults {
		if !slices.ContainsFunc(s.expected, func(part string) bool { return strings.Contains(reason, part) }) {
			s.t.Errorf("%s refused a request: %s", s.name, reason)
		}
	}
	for _, part := range s.expected {
		if !slices.ContainsFunc(s.faults, func(reason string) bool { return strings.Contains(reason, part) }) {
			s.t.Errorf("%s refused nothing for the reason %q", s.name, part)
		}
	}
	if len(s.queue) > 0 && !s.t.Skipped() {
		s.t.Errorf("%s was never asked for its last %d scripted replies", s.name, len(s.queue))
	}
	if s.t.Failed() && len(s.requests) > 0 {
		var lines strings.Builder
		for _, r := range s.requests[max(0, len(s.requests)-30):] {
			fmt.Fprintf(&lines, "\n%s", r)
		}
		s.t.Logf("%s received:%s", s.name, &lines)
	}
}
