package engine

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

	"codex-adapter/internal/journal"
	"codex-adapter/internal/provider"
	"codex-adapter/internal/safefile"
	"codex-adapter/internal/turn"
)

// The npm adapter had a log of stages, dumps and a last-hop file. They keep their names here, so that its users'
// ways of debugging still work.

func newBridgeLog(to io.Writer) *zap.Logger {
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{MessageKey: "event", TimeKey: "time", EncodeTime: zapcore.RFC3339NanoTimeEncoder})
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(to)), zap.InfoLevel))
}

// trace logs that a job has reached a stage. It holds no text of the thread.
func (j *job) trace(stage string) {
	if j.x.Settings.Debug.BridgeLog {
		j.engine.stages.Info("bridge."+stage, zap.String("bridgeTraceId", j.x.Record.ID), zap.String("model", j.x.Record.Model),
			zap.Int("upstreamStatus", j.x.Record.Status), zap.Float64("durationMs", j.x.ElapsedMS()))
	}
}

// dump copies a request to a provider, and its reply, to the files that the user asked for. The reply is written by done.
func (j *job) dump(request []byte, response *http.Response) (done func()) {
	debug := j.x.Settings.Debug
	var reply bytes.Buffer
	if debug.ResponsePath != "" {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(response.Body, &reply), response.Body}
	}
	j.writeDump(debug.RequestPath, request)
	return func() { j.writeDump(debug.ResponsePath, reply.Bytes()) }
}

func (j *job) writeDump(path string, data []byte) {
	if path == "" {
		return
	}
	if err := safefile.Write(path, data, 0o600); err != nil {
		j.engine.Log.Warn("writing a debug dump", zap.Error(err))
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

func (j *job) traceEnd() {
	record := &j.x.Record
	failed := record.Outcome != journal.Completed
	if failed {
		j.trace("hop.error")
	} else {
		j.trace("hop.end")
	}
	if j.first.route == nil || j.first.route.Provider.Preset.Dialect != provider.RoleModel {
		return
	}

	last := &hop{TraceID: record.ID, Route: provider.RoleModel, Model: record.Model, Histogram: map[turn.ItemType]int{},
		UpstreamStatus: record.Status, Outcome: "ok", DurationMS: j.x.ElapsedMS()}
	if failed {
		last.Outcome, last.Error = "error", cmp.Or(string(record.Cause), string(record.Outcome))
	}
	for i := range j.thread.request.Items {
		last.Histogram[j.thread.request.Items[i].Type]++
	}
	if j.first.prompt != nil {
		last.Transform.Functions, last.Transform.Messages = len(j.first.prompt.Functions), len(j.first.prompt.Messages)
	}
	last.Restore.Calls, last.Restore.Searches, last.Restore.Repairs = record.Calls, record.Searches, len(record.Repairs)
	const delay = 250 * time.Millisecond
	if j.engine.lastHop.pending.Swap(last) == nil {
		time.AfterFunc(delay, j.engine.writeLastHop)
	}
}

// hopFile holds the latest hop for a moment, so that no request waits for the disk and a burst costs one write.
type hopFile struct {
	pending atomic.Pointer[hop]
	writing sync.Mutex
}

func (e *Engine) writeLastHop() {
	e.lastHop.writing.Lock()
	defer e.lastHop.writing.Unlock()
	last := e.lastHop.pending.Swap(nil)
	if last == nil {
		return
	}
	text, err := json.MarshalIndent(last, "", "  ")
	if err == nil {
		err = safefile.Write(e.Home.LastHop(), append(text, '\n'), 0o600)
	}
	if err != nil {
		e.Log.Warn("writing the last bridge hop", zap.Error(err))
	}
}
