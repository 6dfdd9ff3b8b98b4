package turn

// EventType says what an Event reports.
type EventType uint8

// The things that a model can stream.
const (
	EventText       EventType = iota // more of the answer
	EventThought                     // more reasoning
	EventThoughtEnd                  // closes the reasoning so far, which may be none, and attaches State to it
	EventSearched                    // the provider ran a hosted web search; Text is the query
	EventTextEnd                     // closes the message so far, because another follows
)

// Event is one step of a model's answer. Its bytes are valid only until the receiver returns.
type Event struct {
	Type  EventType
	Text  Text
	State JSON
}

// Outcome is how an answer ended. Calls arrive here, not as events, so that Codex never runs a tool from an
// answer that then breaks off.
type Outcome struct {
	Calls []Call
	Stop  Stop
	Usage Usage

	// CutCall says that the answer had begun a call when it stopped at StopLength.
	CutCall bool

	// Unconfirmed marks a stream that closed in good order without a finish reason. Some servers never send one.
	Unconfirmed bool
}

// Call is a call of a plain function, as the model wrote it.
type Call struct {
	Name      string
	Arguments string // decoded, and not yet known to be JSON
	State     JSON   // handed back with the call in later prompts
}

// Stop is the reason that an answer is unfinished, spelt as Codex reads it.
type Stop string

// The ways for an answer to end without a fault.
const (
	StopFinished    Stop = ""
	StopLength      Stop = "max_output_tokens"
	stopInterrupted Stop = "interrupted"
)

// Usage counts tokens. Input includes Cached and CacheWrite, and Output includes Reasoning.
type Usage struct {
	Input, Cached, Output, Reasoning int

	// CacheWrite is the input that was written to the provider's cache, which may have a price of its own.
	CacheWrite int

	// Cost is in dollars. It is nil unless the provider reports it.
	Cost *float64
}

// ToolCall is a call in Codex's own form, as toolbridge restores it from a Call.
type ToolCall struct {
	Type      ItemType // ItemFunctionCall, ItemCustomCall or ItemToolSearchCall
	Name      string
	Namespace string
	Arguments string // a JSON object, or a custom tool's raw input

	// PlainArguments tells Codex that arguments declared as encrypted are in fact readable text.
	PlainArguments bool

	// Written is the model's own call, when Codex gets another tool in its place. It is stored in the thread.
	Written *Call

	// Note is a remark that the model later reads after the call's result. It is stored in the thread.
	Note string

	// Absorbs is set on a patch that includes an earlier edit, which Codex must then not get. It counts the calls of the
	// answer back to that edit.
	Absorbs int

	State JSON
}
