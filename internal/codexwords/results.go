package codexwords

// What Codex writes in the result of a tool call.
const (
	ResultWallTime    = "Wall time"       // begins the line with the time that a command took
	ResultRunning     = "Process running" // the command has not ended
	ResultUnknownTool = "unsupported"     // begins the result of a call of a tool that Codex lacks
	ResultBadCall     = "failed to parse" // begins the result of a call with wrong arguments
)

// The result of a command that has ended has a line for its exit code and one for the size of its whole output.
const (
	ResultExited    = "Process exited with code "
	ResultTokens    = "Original token count: " // four bytes count as one token
	ResultOutput    = "Output:"                // the last line before the output
	ResultTruncated = " truncated…"            // ends the note that stands for the middle of a long output
)

// Codex's tools for listing, reading and awaiting threads answer in JSON, with an object for each thread.
const (
	ThreadToolsMark = "schemaVersion" // a key in each such result
	ListedThread    = "id"            // the path of the thread's id, in an entry of a list
	QuotedThread    = "thread.id"     // the same, in an object that quotes the thread's messages
)

// ImageOmitted is in the note that Codex puts in an image's place for a model that takes only text.
const ImageOmitted = "image content omitted because you do not support"

// RetryDelay comes before a delay, such as "2s", in the message of a rate limit. Codex waits that long.
const RetryDelay = "try again in "
