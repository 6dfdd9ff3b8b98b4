package proxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"codex-adapter/catalog"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/turn"
)

// This file writes what users of the npm adapter debug with, under the names that they know.

func newBridgeLog(to io.Writer) *zap.Logger {
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{MessageKey: "event", TimeKey: "time", EncodeTime: zapcore.RFC3339NanoTimeEncoder})
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), zap.InfoLevel))
}

// trace logs that a routed turn has reached a stage. It holds no text of the thread.
func (t *routedTurn) trace(stage string) {
	if t.config.Debug.BridgeLog {
		t.stages.Info("bridge."+stage, zap.String("bridgeTraceId", t.record.ID), zap.String("model", t.record.Model),
			zap.Int("upstreamStatus", t.record.Status), zap.Float64("durationMs", t.elapsedMS()))
	}
}

// dump copies a request to a provider, and its reply, to the files that the user asked for. The reply is written by done.
func (t *routedTurn) dump(request []byte, response *http.Response) (done func()) {
	debug := t.config.Debug
	var reply bytes.Buffer
	if debug.ResponsePath != "" {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, &reply), response.Body}
	}
	t.writeDump(debug.RequestPath, request)
	return func() { t.writeDump(debug.ResponsePath, reply.Bytes()) }
}

func (t *routedTurn) writeDump(path string, data []byte) {
	if path == "" {
		return
	}
	if err := safefile.Write(path, data, 0o600); err != nil {
		t.Log.Warn("writing a debug dump", zap.Error(err))
	}
}

// hop is the content of role-model/last-bridge-hop.json: counts, and no text.
type hop struct {
	TraceID   string                `json:"bridgeTraceId"`
	Route     string                `json:"route"`
	Model     string                `json:"model"`
	Histogram map[turn.ItemType]int `json:"histogram"`
	Transform struct {
		Functions int `json:"functions"`
		Messages  int `json:"messages"`
	} `json:"transformRequest"`
	Restore struct {
		Calls    int `json:"calls"`
		Searches int `json:"searches"`
		Repairs  int `json:"repairs"`
	} `json:"restore"`
	UpstreamStatus int     `json:"upstreamStatus"`
	Outcome        string  `json:"outcome"`
	Error          string  `json:"error,omitempty"`
	DurationMS     float64 `json:"durationMs"`
}

func (t *routedTurn) traceEnd(route *catalog.Route) {
	record := &t.record
	failed := record.Outcome != journal.Completed
	if failed {
		t.trace("hop.error")
	} else {
		t.trace("hop.end")
	}
	if route.Provider.Preset.Dialect != provider.RoleModel {
		return
	}

	last := &hop{TraceID: record.ID, Route: provider.RoleModel, Model: record.Model, Histogram: map[turn.ItemType]int{},
		UpstreamStatus: record.Status, Outcome: "ok", DurationMS: t.elapsedMS()}
	if failed {
		last.Outcome, last.Error = "error", cmp.Or(record.Cause, string(record.Outcome))
	}
	for i := range t.request.Items {
		last.Histogram[t.request.Items[i].Type]++
	}
	if t.prompt != nil {
		last.Transform.Functions, last.Transform.Messages = len(t.prompt.Functions), len(t.prompt.Messages)
	}
	last.Restore.Calls, last.Restore.Searches, last.Restore.Repairs = record.Calls, record.Searches, len(record.Repairs)
	const delay = 250 * time.Millisecond
	if t.lastHop.pending.Swap(last) == nil {
		time.AfterFunc(delay, t.writeLastHop)
	}
}

// hopFile holds the latest hop for a moment, so that no turn waits for the disk and a burst costs one write.
type hopFile struct {
	pending atomic.Pointer[hop]
	writing sync.Mutex
}

func (p *Proxy) writeLastHop() {
	p.lastHop.writing.Lock()
	defer p.lastHop.writing.Unlock()
	last := p.lastHop.pending.Swap(nil)
	if last == nil {
		return
	}
	text, err := json.MarshalIndent(last, "", "  ")
	if err == nil {
		err = safefile.Write(p.Home.LastHop(), append(text, '\n'), 0o600)
	}
	if err != nil {
		p.Log.Warn("writing the last bridge hop", zap.Error(err))
	}
}
