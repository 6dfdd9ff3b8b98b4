package turn

import (
	"fmt"
	"time"
)

// Fault is the reason that a routed turn failed, worded for the user: the cause, then the fix.
type Fault struct {
	Kind    FaultKind
	Cause   Cause
	Message string

	// RetryAfter is how long the provider says to wait. It is set for a limit that lasts hours too.
	RetryAfter time.Duration

	// Refused is the one part of the request that the server would not take. It is zero if no part was to blame.
	Refused Refused

	// Window is the window, in tokens, that the server named when it refused a prompt as too long. Zero means none.
	Window int
}

// Faultf returns a Fault with a formatted message.
func Faultf(kind FaultKind, format string, args ...any) *Fault {
	return &Fault{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Because sets the cause of a new fault, and returns the fault.
func (f *Fault) Because(cause Cause) *Fault {
	f.Cause = cause
	return f
}

func (f *Fault) Error() string { return f.Message }

// FaultKind decides what Codex does about a Fault.
type FaultKind uint8

// The kinds of fault.
const (
	FaultPermanent      FaultKind = iota // shown once, verbatim
	FaultPassing                         // Codex retries
	FaultRateLimit                       // Codex retries after RetryAfter
	FaultOverflow                        // Codex compacts the thread
	FaultStaleReasoning                  // the provider refused replayed reasoning; permanent if it persists without
)

// Cause says exactly why a turn failed, without any text of the thread. The journal stores it, so never respell one.
type Cause string

// The causes of a fault.
const (
	CauseBadKey         Cause = "bad-key"         // the key is missing, wrong or expired
	CauseNoAccess       Cause = "no-access"       // the key is good, but may not use this model
	CauseNoCredit       Cause = "no-credit"       // the account needs money or a higher plan
	CauseRateLimit      Cause = "rate-limit"      // it passes within minutes
	CauseLongLimit      Cause = "long-limit"      // a limit that lasts hours
	CauseUnreachable    Cause = "unreachable"     // no connection
	CauseWrongAddress   Cause = "wrong-address"   // a redirect, a web page or an unknown path
	CauseCutOff         Cause = "cut-off"         // the reply broke off
	CauseSilent         Cause = "silent"          // the provider made no progress for too long
	CauseServerError    Cause = "server-error"    // the provider failed or is overloaded
	CauseLoading        Cause = "loading"         // the server is still loading the model
	CauseOutputLimit    Cause = "output-limit"    // the output limit keeps cutting the model's calls
	CauseWrongAnswer    Cause = "wrong-answer"    // the final answer does not follow the output schema
	CauseBadReply       Cause = "bad-reply"       // the reply cannot be read, or passes a limit of the adapter's
	CauseBadCall        Cause = "bad-call"        // the server could not parse the model's tool call
	CauseNoTools        Cause = "no-tool-support" // the model or its server cannot call tools
	CauseUnknownModel   Cause = "unknown-model"
	CauseNotSignedIn    Cause = "not-signed-in"   // Codex has no OpenAI login
	CauseStaleSecret    Cause = "stale-secret"    // the caller lacks the adapter's current secret
	CauseQuota          Cause = "quota"           // GPT's quota is spent
	CauseBudget         Cause = "budget"          // the user's daily_budget is spent
	CauseNoPrice        Cause = "no-price"        // a daily_budget is set, and the model's price is not known
	CauseOverflow       Cause = "overflow"        // the thread does not fit the window
	CauseWindowBusy     Cause = "window-busy"     // other requests fill a window that the server shares among them
	CauseStaleReasoning Cause = "stale-reasoning" // the provider refuses reasoning from earlier in the thread
	CauseModelRefused   Cause = "model-refused"   // the model declined to answer
	CauseFiltered       Cause = "filtered"        // a content filter stopped the request or the answer
	CauseChallenged     Cause = "challenged"      // a firewall answered with a challenge page
	CauseStopped        Cause = "stopped"         // the adapter stopped during the turn
	CauseAdapterLimit   Cause = "adapter-limit"   // the request passes the adapter's limit of size or memory
	CauseAdapterFault   Cause = "adapter-fault"   // a bug in the adapter
	CauseKeptPrivate    Cause = "kept-private"    // a routed thread was not sent to OpenAI unasked
	CauseRefused        Cause = "refused"         // any other refusal of the request
)

// Refused is one part of a request that a server would not take. Threads store it, so never respell a name in it.
type Refused struct {
	Part RefusedPart `json:"part"`

	// Name is the field for RefusedField, the level for RefusedEffort, and the image's hash for RefusedImage.
	Name string `json:"name,omitempty"`

	// Limit is the most that the server takes, in the part's unit. Zero means that it named none.
	Limit int `json:"limit,omitempty"`

	// Choices are the efforts that the server offers instead, weakest first and separated by commas.
	Choices string `json:"choices,omitempty"`

	// Stated means that the server said outright what the model never takes, and did not just complain of this request.
	Stated bool `json:"stated,omitempty"`
}

// RefusedPart is a kind of part. Its value is fit for the journal.
type RefusedPart string

// The parts that dialect.Target.Without mends.
const (
	RefusedField            RefusedPart = "field"             // an optional field
	RefusedEffort           RefusedPart = "effort"            // one level of reasoning effort
	RefusedToolSchema       RefusedPart = "tool-schema"       // the schema of a tool's parameters
	RefusedMissingReasoning RefusedPart = "missing-reasoning" // an assistant message without its reasoning
	RefusedUnsignedCall     RefusedPart = "unsigned-call"     // a call without the signature that Gemini wants on each
	RefusedOutputLimit      RefusedPart = "output-limit"      // tokens: more than the model can ever write
	RefusedOutputRoom       RefusedPart = "output-room"       // tokens: more than fits beside this one prompt
	RefusedLowLimit         RefusedPart = "low-limit"         // tokens: the limit to send, since the answer was cut by a lower one
)

// RefusedAPI is the API on which the model was asked. Name is the dialect to use instead, and Choices, if set, is
// the field without which the server would take the request where it is.
const RefusedAPI RefusedPart = "api"

// The parts that only a change of the prompt can mend.
const (
	RefusedImages      RefusedPart = "images"       // the model takes none at all
	RefusedImage       RefusedPart = "image"        // one image, for a reason that no conversion mends
	RefusedImageFormat RefusedPart = "image-format" // an image's type, or data that the server cannot decode
	RefusedImageBytes  RefusedPart = "image-bytes"  // bytes of one image
	RefusedImagePixels RefusedPart = "image-pixels" // pixels along one side of an image
	RefusedImageCount  RefusedPart = "image-count"  // images in one request
	RefusedImageTotal  RefusedPart = "image-total"  // bytes of all the images in one request
	RefusedBodySize    RefusedPart = "body-size"    // bytes of the request
	RefusedTools       RefusedPart = "tools"        // the model takes none at all
)

// AboutImages reports whether the part is an image, or the images' number or size.
func (r Refused) AboutImages() bool {
	switch r.Part {
	case RefusedImages, RefusedImage, RefusedImageFormat, RefusedImageBytes, RefusedImagePixels, RefusedImageCount, RefusedImageTotal:
		return true
	}
	return false
}

// Lasts reports whether the refusal holds for later requests too, and so is worth remembering.
func (r Refused) Lasts() bool { return r.Part != RefusedOutputRoom && r.Part != RefusedLowLimit }
