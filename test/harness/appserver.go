package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// AppServer is `codex app-server`, which Codex Desktop and the IDE extension drive.
type AppServer struct {
	*Process
	input  io.WriteCloser
	lastID atomic.Int64
}

// Params are the parameters of a call.
type Params map[string]any

// AppServer starts an app-server with the flags, and greets it.
func (w *World) AppServer(flags ...string) *AppServer {
	w.t.Helper()
	cmd := w.Command(Codex(w.t), append([]string{"app-server"}, flags...)...)
	input, err := cmd.StdinPipe()
	must(w.t, err)
	a := &AppServer{Process: w.Spawn(cmd), input: input}
	w.t.Cleanup(a.Close)
	a.Request("initialize", Params{"clientInfo": Params{"name": "journeys", "version": "1"}, "capabilities": Params{"experimentalApi": true}}) // as Desktop does; voice needs it
	fmt.Fprintln(input, `{"method":"initialized"}`)
	return a
}

// Close ends the server as its front end would.
func (a *AppServer) Close() { a.endBy(a.input) }

// Request calls a method, which has to succeed, and returns its result.
func (a *AppServer) Request(method string, params Params) gjson.Result {
	a.t.Helper()
	reply := a.Try(method, params)
	if failure := reply.Get("error"); failure.Exists() {
		a.t.Fatalf("%s failed: %s", method, failure.Raw)
	}
	return reply.Get("result")
}

// Try calls a method, and returns the reply with its "result" or its "error".
func (a *AppServer) Try(method string, params Params) gjson.Result {
	a.t.Helper()
	id := a.lastID.Add(1)
	must(a.t, json.NewEncoder(a.input).Encode(Params{"id": id, "method": method, "params": params}))
	return a.await("app-server answers "+method, 0, func(m gjson.Result) bool { return m.Get("id").Int() == id && !m.Get("method").Exists() })
}

func (a *AppServer) messages() []gjson.Result { return jsonLines(a.Stdout()) }

func (a *AppServer) await(what string, from int, matches func(gjson.Result) bool) (found gjson.Result) {
	a.t.Helper()
	a.Until(what, func() bool {
		messages := a.messages()[from:]
		i := slices.IndexFunc(messages, matches)
		if i >= 0 {
			found = messages[i]
		}
		return i >= 0
	})
	return found
}

// Notifications returns the parameters of each notification of this method so far.
func (a *AppServer) Notifications(method string) (params []gjson.Result) {
	for _, message := range a.messages() {
		if message.Get("method").Str == method {
			params = append(params, message.Get("params"))
		}
	}
	return params
}

// Models returns the ids that the picker shows, and the one that it marks as the default.
func (a *AppServer) Models() (ids []string, standard string) {
	a.t.Helper()
	models := a.Request("model/list", Params{"limit": 1000}).Get("data")
	for _, id := range models.Get("#.id").Array() {
		ids = append(ids, id.Str)
	}
	return ids, models.Get("#(isDefault==true).id").Str
}

// Thread is a thread of an app-server.
type Thread struct {
	ID string

	// Model is the model of the next turn. Change it to switch.
	Model string

	server *AppServer
	turnID string
	from   int // the number of messages before the current turn
}

// Thread starts a thread. An empty model means the default.
func (a *AppServer) Thread(model string) *Thread {
	a.t.Helper()
	return a.open("thread/start", Params{}, model)
}

// Resume opens a thread from disk. An empty model means the one that it had.
func (a *AppServer) Resume(id, model string) *Thread {
	a.t.Helper()
	return a.open("thread/resume", Params{"threadId": id}, model)
}

// ResumeWith opens a thread from disk, with overrides of Codex's configuration.
func (a *AppServer) ResumeWith(id string, config Params) *Thread {
	a.t.Helper()
	return a.open("thread/resume", Params{"threadId": id, "config": config}, "")
}

// Fork copies a thread into a new one. An empty model means the default.
func (a *AppServer) Fork(id, model string) *Thread {
	a.t.Helper()
	return a.open("thread/fork", Params{"threadId": id}, model)
}

// ForkUnsaved is Fork on the default model, for a thread that gets no session file.
func (a *AppServer) ForkUnsaved(id string) *Thread {
	a.t.Helper()
	return a.open("thread/fork", Params{"threadId": id, "ephemeral": true, "excludeTurns": true}, "")
}

func (a *AppServer) open(method string, params Params, model string) *Thread {
	a.t.Helper()
	from := len(a.messages())
	result := a.Request(method, withModel(params, model))
	return &Thread{server: a, ID: result.Get("thread.id").Str, Model: result.Get("model").Str, from: from}
}

func withModel(params Params, model string) Params {
	if model != "" {
		params["model"] = model
	}
	return params
}

// Ask runs a turn to its end.
func (th *Thread) Ask(prompt string) Turn {
	th.server.t.Helper()
	th.Begin(prompt)
	return th.Wait()
}

// Begin starts a turn, with the image files if there are any.
func (th *Thread) Begin(prompt string, images ...string) {
	th.server.t.Helper()
	input := []Params{{"type": "text", "text": prompt}}
	for _, path := range images {
		input = append(input, Params{"type": "localImage", "path": path})
	}
	th.turnID = th.server.Request("turn/start", withModel(Params{"threadId": th.ID, "input": input}, th.Model)).Get("turn.id").Str
}

// Interrupt stops the turn that has begun, and waits for its end.
func (th *Thread) Interrupt() Turn {
	th.server.t.Helper()
	th.server.Request("turn/interrupt", Params{"threadId": th.ID, "turnId": th.turnID})
	return th.Wait()
}

// Compact compacts the thread, which is a turn of its own.
func (th *Thread) Compact() Turn {
	th.server.t.Helper()
	th.server.Request("thread/compact/start", Params{"threadId": th.ID})
	return th.Wait()
}

// Wait waits for the end of the turn that has begun.
func (th *Thread) Wait() Turn {
	a := th.server
	a.t.Helper()
	ours := func(m gjson.Result) bool { return m.Get("params.threadId").Str == th.ID }
	ends := func(m gjson.Result) bool { return ours(m) && m.Get("method").Str == "turn/completed" }
	end := a.await("the turn ends", th.from, ends).Get("params.turn")
	messages := a.messages()[th.from:]
	messages = messages[:slices.IndexFunc(messages, ends)+1]
	th.from += len(messages)

	turn := Turn{t: a.t, Thread: th.ID, Status: end.Get("status").Str, Error: end.Get("error.message").Str}
	for _, m := range messages {
		if !ours(m) {
			continue
		}
		turn.Events = append(turn.Events, m)
		switch params := m.Get("params"); m.Get("method").Str {
		case "item/completed":
			turn.addItem(params.Get("item"))
		case "warning", "model/rerouted":
			turn.Notices = append(turn.Notices, params.Get("[message,reason].0").Str)
		case "error":
			if params.Get("willRetry").Bool() {
				turn.Notices = append(turn.Notices, params.Get("error.message").Str+" "+params.Get("error.additionalDetails").Str)
			}
		}
	}
	return turn
}
