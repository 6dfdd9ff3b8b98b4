//go:build linux

package main

import (
	"time"

	"codex-adapter/internal/app/service"
)

// requestCase is one kind of request. It runs at size and at ten times size.
type requestCase struct {
	name      string
	dialect   *dialect // nil for a GPT request
	transport transport
	size      int
	of        dimension

	envelopes bool // a GPT thread has items that a routed model left
	search    bool // the model searches the web before it answers
	compared  bool // a peer takes part
	note      string
}

type transport int

const (
	plainHTTP transport = iota
	zstdHTTP
	webSocket
)

// dimension is the part of a request that a case's size counts. The rest is as in a 60 KB request with a short answer.
type dimension string

const (
	requestKB    dimension = "KB"
	smallItems   dimension = "items"
	mcpTools     dimension = "tools"
	images       dimension = "images"
	patchKB      dimension = "KB patch"
	thinkDeltas  dimension = "reasoning deltas"
	textDeltas   dimension = "deltas"
	markupDeltas dimension = "deltas of markup"
	fileKB       dimension = "KB file"
)

var requestCases = []requestCase{
	{name: "native", size: 60, of: requestKB},
	{name: "native-long", size: 1000, of: requestKB},
	{name: "responses", dialect: responses, size: 60, of: requestKB, compared: true},
	{name: "responses-long", dialect: responses, size: 1000, of: requestKB, compared: true},
	{name: "chat", dialect: chat, size: 60, of: requestKB, compared: true},
	{name: "chat-long", dialect: chat, size: 1000, of: requestKB, compared: true},
	{name: "anthropic", dialect: anthropic, size: 60, of: requestKB, compared: true},
	{name: "anthropic-long", dialect: anthropic, size: 1000, of: requestKB, compared: true},
	{name: "role-model", dialect: roleModel, size: 60, of: requestKB},
	{name: "role-model-long", dialect: roleModel, size: 1000, of: requestKB},
	{name: "responses-stream", dialect: responses, size: 500, of: textDeltas, compared: true},
	{name: "chat-stream", dialect: chat, size: 500, of: textDeltas, compared: true},
	{name: "anthropic-stream", dialect: anthropic, size: 500, of: textDeltas, compared: true},

	{name: "zstd-native", transport: zstdHTTP, size: 300, of: requestKB},
	{name: "zstd-routed", dialect: chat, transport: zstdHTTP, size: 300, of: requestKB},
	{
		name: "websocket-native", transport: webSocket, size: 300, of: requestKB,
		note: "The upstream accepts deflate, which the adapter uses only on a slow network, so not here. The plain proxy tunnels what the client compressed. Every frame has the whole history.",
	},
	{name: "websocket-routed", dialect: chat, transport: webSocket, size: 300, of: requestKB},
	{name: "cleaning-native", envelopes: true, size: 300, of: requestKB},

	{name: "patch", dialect: chat, size: 200, of: patchKB, note: "The finished call counts as the first token."},
	{name: "edit", dialect: chat, size: 500, of: fileKB, note: "One edit_file call, for which the adapter reads the file. The others pass the finished patch on."},
	{name: "markup", dialect: chat, size: 1000, of: markupDeltas, note: "The text keeps starting what looks like a call written as text, and is none."},
	{name: "reasoning-native", size: 1000, of: thinkDeltas},
	{name: "reasoning-responses", dialect: responses, size: 1000, of: thinkDeltas},
	{name: "reasoning-chat", dialect: chat, size: 1000, of: thinkDeltas},
	{name: "reasoning-anthropic", dialect: anthropic, size: 1000, of: thinkDeltas},
	{name: "mcp-tools", dialect: chat, size: 500, of: mcpTools, note: "The adapter offers a model at most 128 tools."},
	{
		name: "images", dialect: anthropic, size: 2, of: images,
		note: "Each is 2 MB. Two hundred would pass the limit of 128 MiB, so the sizes are a tenth and the usual.",
	},
	{name: "small-items", dialect: chat, size: 10_000, of: smallItems},
	{
		name: "search", dialect: chat, search: true, size: 60, of: requestKB,
		note: "The adapter makes three requests (model, search, model) where the others make one.",
	},
}

// jobCase is work outside a request. It runs at size and at ten times size.
type jobCase struct {
	name string
	size int
	of   string
	time func(l *lab, size int) (time.Duration, error)
}

// The journal is bounded, so its sizes are a tenth and full.
const (
	journalSize = fullJournal >> 10 / 10
	journalKiB  = "KiB of journal"
)

var jobCases = []jobCase{
	{"start-to-serving", journalSize, journalKiB, onJournal(timeStart("start"))},
	{"service-to-serving", journalSize, journalKiB, onJournal(timeStart(service.Command))},
	{"status", journalSize, journalKiB, onJournal((*lab).timeStatus)},
	{"explain-oldest", journalSize, journalKiB, onJournal((*lab).timeExplain)},
	{"usage", journalSize, journalKiB, onJournal((*lab).timeUsage)},
	{"models-search", 200, "models", (*lab).timeModelSearch},
	{"shrink-image", 1200, "kilopixels", (*lab).timeShrinking},
}

// memoryCase is the resident memory of a new adapter that has served a request case at its larger size, or nothing,
// and has then been left alone.
type memoryCase struct {
	name  string
	after string
	wait  time.Duration
}

var memoryCases = []memoryCase{
	{name: "idle-at-start"},
	{name: "idle-after-15s", wait: 15 * time.Second},
	{name: "idle-a-minute-after-images", after: "images", wait: time.Minute},
}
