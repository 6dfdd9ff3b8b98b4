package codexwords

// The headers of Codex's requests, spelled as net/http spells them.
const (
	HeaderMetadata = "X-Codex-Turn-Metadata"
	HeaderHint     = "X-Codex-Routing-Hint"
	HeaderThread   = "Thread-Id"
	HeaderSession  = "Session-Id"
	HeaderAccount  = "Chatgpt-Account-Id" // sent only with a ChatGPT login
)

// HintModel comes before the model's id in HeaderHint.
const HintModel = "model="

// A WebSocket frame has no headers, so Codex puts them in an object in the body. HTTP requests have that object too.
const (
	ClientMetadata     = "client_metadata"
	ClientTurnMetadata = "x-codex-turn-metadata" // a copy of HeaderMetadata
	ClientTurnPrefix   = "x-codex-turn-"         // begins the keys that are named after headers of the turn
	ClientWindow       = "x-codex-window-id"
	ClientHeaderPrefix = "ws_request_header_" // comes before any other header's name, which has "_" for "-"
)

// The paths that Codex calls, below the base URL.
const (
	PathResponses = "/responses"
	PathSearch    = "/alpha/search"
	PathVoice     = "/realtime/calls"
	PathLive      = "/live" // voice, in the third version of its protocol
)

// The query with which Codex starts a voice call when it talks to ChatGPT directly.
const (
	VoiceIntent       = "intent=quicksilver"
	VoiceArchitecture = "architecture=avas"
)
