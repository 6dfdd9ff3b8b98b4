//go:build linux

package main

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/coder/websocket"
)

const (
	// roleVariable makes this program a server: "upstream", or else the plain proxy for the host that it names.
	roleVariable = "BENCH_ROLE"
	upstreamRole = "upstream"
	nativePath   = "/backend-api/codex"
)

// playRole serves for ever on an inherited listener, if this process was started as a server.
func playRole() {
	role := os.Getenv(roleVariable)
	if role == "" {
		return
	}
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if err != nil {
		log.Fatal(err)
	}
	if role == upstreamRole {
		log.Fatal(http.Serve(listener, new(upstream).routes()))
	}
	plain := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: role})
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise an instant reply closes the request's body under the transport, which then drops the reply.
		_ = http.NewResponseController(w).EnableFullDuplex()
		plain.ServeHTTP(w, r)
	})))
}

// script tells the upstream what to say in every request from now on.
type script struct {
	Replies      map[string][]stream // by path, for the first request that a proxy makes, its second and so on
	SearchResult string
	Deflate      bool
}

// upstream is every model and the search back end. It parses nothing, so that it costs each target the same. The
// client collects the request and checks it once the clock has stopped.
type upstream struct {
	mu       sync.Mutex
	script   script
	requests int          // since the benchmark last sent one
	last     bytes.Buffer // the body of the last of them
}

func (u *upstream) routes() http.Handler {
	mux := http.NewServeMux()
	locked := func(pattern string, handle http.HandlerFunc) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			u.mu.Lock()
			defer u.mu.Unlock()
			handle(w, r)
		})
	}
	locked("PUT /script", func(w http.ResponseWriter, r *http.Request) {
		u.script, u.requests = script{}, 0
		if err := gob.NewDecoder(r.Body).Decode(&u.script); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	locked("DELETE /received", func(w http.ResponseWriter, _ *http.Request) {
		u.requests = 0
		_, _ = u.last.WriteTo(w) // the client notices a short body
	})
	locked("POST "+nativePath+"/alpha/search", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, u.script.SearchResult) })
	locked("POST /{path...}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range u.replyTo(r.URL.Path, r.Body) {
			fmt.Fprintf(w, "data: %s\n\n", event)
			w.(http.Flusher).Flush()
		}
	})
	mux.HandleFunc("GET "+nativePath+"/responses", u.serveSocket)
	mux.HandleFunc("GET /{provider}/v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"bench","owned_by":"role-model","context_window":100000000,"input_modalities":["text","image"]}]}`)
	})
	mux.HandleFunc("GET /gateway/{count}/v1/models", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.PathValue("count"))
		records := make([]string, count)
		for i := range records {
			records[i] = fmt.Sprintf(`{"id":%q,"description":%q,"context_length":131072,"pricing":{"prompt":"0.000001","completion":"0.000004"},`+
				`"architecture":{"input_modalities":["text"]},"supported_parameters":["tools","reasoning"]}`, gatewayModel(i), strings.Repeat("A model. ", 60))
		}
		fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(records, ","))
	})
	mux.Handle("GET /", http.NotFoundHandler())
	return mux
}

// replyTo keeps a request and returns its reply. One that the script does not expect gets none, which fails the case.
func (u *upstream) replyTo(path string, body io.Reader) stream {
	u.last.Reset()
	u.requests++
	if _, err := u.last.ReadFrom(body); err != nil || u.requests > len(u.script.Replies[path]) {
		return nil
	}
	return u.script.Replies[path][u.requests-1]
}

func (u *upstream) serveSocket(w http.ResponseWriter, r *http.Request) {
	var options websocket.AcceptOptions
	u.mu.Lock()
	if u.script.Deflate {
		options.CompressionMode = websocket.CompressionContextTakeover
	}
	u.mu.Unlock()
	conn, err := websocket.Accept(w, r, &options)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(-1)
	for {
		_, frame, err := conn.Reader(r.Context())
		if err != nil {
			return
		}
		u.mu.Lock()
		reply := u.replyTo(r.URL.Path, frame)
		u.mu.Unlock()
		for _, event := range reply {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(event)) // the next read fails too
		}
	}
}
