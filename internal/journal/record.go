// Package journal keeps a bounded record of requests. It holds no text of any thread.
package journal

import (
	"cmp"
	"slices"
	"time"

	"codex-adapter/internal/turn"
)

// Outcome is how a request ended.
type Outcome string

// The outcomes.
const (
	Completed  Outcome = "completed"
	Incomplete Outcome = "incomplete" // stopped by the output limit or a filter
	Failed     Outcome = "failed"
	Cancelled  Outcome = "cancelled" // Codex hung up or interrupted
)

// NativeProvider is the Provider of a GPT request.
const NativeProvider = "openai"

// Record is one request of Codex's to a model, and one line of the journal.
type Record struct {
	ID     string    `json:"id"` // also sent to the provider as its request id
	Time   time.Time `json:"time"`
	Thread string    `json:"thread,omitempty"`

	// Purpose is empty for an ordinary request, or else "compaction", "title", "subagent" or the like.
	Purpose   string `json:"purpose,omitempty"`
	Transport string `json:"transport"` // "http" or "websocket"

	Model    string `json:"model"`              // the id that Codex asked for
	Provider string `json:"provider"`           // of Fallback, or else of Model
	Fallback string `json:"fallback,omitempty"` // the last id that was tried in Model's place

	// Attempts are the models that gave up before the last one was tried. Outcome, Status and Cause are the last one's.
	Attempts []Attempt `json:"attempts,omitempty"`

	Outcome Outcome `json:"outcome"`
	Status  int     `json:"status,omitempty"` // the upstream's HTTP status

	// Cause is a fixed name for a failure. A provider's message may quote the prompt, so it is not kept.
	Cause  turn.Cause `json:"cause,omitempty"`
	WaitMS float64    `json:"wait_ms,omitempty"` // how long the provider asked the adapter to wait

	// Fingerprint identifies the settings under which the request failed, so that a later change of them can be noticed.
	Fingerprint string `json:"settings_fingerprint,omitempty"`

	// Requests counts the requests that the adapter sent to providers to answer Codex's, in all attempts.
	Requests int `json:"requests,omitempty"`

	FirstTokenMS float64 `json:"first_token_ms,omitempty"` // the last model's, counted from the request's beginning
	TotalMS      float64 `json:"total_ms"`
	OverheadMS   float64 `json:"overhead_ms"` // from having the request to sending it on

	InputTokens      int  `json:"input_tokens,omitempty"` // including those read from the cache or written to it
	CachedTokens     int  `json:"cached_tokens,omitempty"`
	CacheWriteTokens int  `json:"cache_write_tokens,omitempty"`
	OutputTokens     int  `json:"output_tokens,omitempty"`
	Estimated        bool `json:"estimated,omitempty"` // the provider reported no usage

	// Cost is what all attempts cost, in dollars. Nil means that no price is known, and zero that the request was free.
	Cost          *float64 `json:"cost,omitempty"`
	CostEstimated bool     `json:"cost_estimated,omitempty"` // it is tokens times a price, not the provider's own figure

	// NoCachePrice means that the last model's cached tokens were counted at the full price, so Cost may be too high.
	NoCachePrice bool `json:"no_cache_price,omitempty"`

	// FallbackPriced means that the fallback's price was known. Cost cannot show that, because a free model adds nothing to it.
	FallbackPriced bool `json:"fallback_priced,omitempty"`

	// Plan means that a ChatGPT plan paid for the request, which therefore has no price.
	Plan  bool   `json:"plan,omitempty"`
	Quota *Quota `json:"quota,omitempty"` // as OpenAI stated it during the request

	Calls    int `json:"calls,omitempty"`
	Searches int `json:"searches,omitempty"`

	// Repairs mended a tool call in place, and Recoveries took another request or changed one. Both are
	// fixed names, such as "patch-markers", which package explain puts into words.
	Repairs    []string `json:"repairs,omitempty"`
	Recoveries []string `json:"recoveries,omitempty"`

	// Lessons are the refusals, of this request or an earlier one, because of which the last model was sent something else.
	Lessons []Lesson `json:"lessons,omitempty"`

	// Decision is role-model's id for its routing decision, and Endpoint is who it chose.
	Decision string `json:"decision,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`

	// CacheBreak is why the provider had to read the prompt again: one of the Break constants, or the first
	// part that changed, such as "tools" or "message 12 (tool result)". It is empty when the cache held.
	CacheBreak string `json:"cache_break,omitempty"`

	// CacheMiss is set if the provider read the prompt again although it had not changed.
	CacheMiss *CacheMiss `json:"cache_miss,omitempty"`
}

// Lesson is a refusal that shaped a request. Its names are fixed ones, of fields and efforts.
type Lesson struct {
	Part   turn.RefusedPart `json:"part"`
	Name   string           `json:"name,omitempty"`   // the field, or the effort that would have been sent
	Sent   string           `json:"sent,omitempty"`   // the effort that was sent instead
	Limit  int              `json:"limit,omitempty"`  // in the part's unit
	Stated bool             `json:"stated,omitempty"` // it holds for all of the model's threads
}

// The causes of a cache break that are no part of the prompt.
const (
	BreakModelSwitch = "model switch"
	BreakCompaction  = "compaction"
	BreakRestart     = "restart"
	BreakExpired     = "expired"
	BreakNoHits      = "no hits reported" // neither on this request nor on the thread's previous one
)

// Attempt is a model's failed try at a request, after which another model took over.
type Attempt struct {
	Model    string     `json:"model"`
	Provider string     `json:"provider"`
	Cause    turn.Cause `json:"cause,omitempty"`
	WaitMS   float64    `json:"wait_ms,omitempty"`
	Status   int        `json:"status,omitempty"`
	Requests int        `json:"requests,omitempty"`
	TotalMS  float64    `json:"total_ms"`

	Fingerprint string `json:"settings_fingerprint,omitempty"` // as in Record

	// Its part of the request's tokens and cost. A model is paid even for an answer that is of no use.
	InputTokens      int     `json:"input_tokens,omitempty"`
	CachedTokens     int     `json:"cached_tokens,omitempty"`
	CacheWriteTokens int     `json:"cache_write_tokens,omitempty"`
	OutputTokens     int     `json:"output_tokens,omitempty"`
	Cost             float64 `json:"cost,omitempty"`
	Unpriced         bool    `json:"unpriced,omitempty"` // it worked, at a price that is not known
}

// LastModel is the id that answered the request, or that was the last to fail at it.
func (r *Record) LastModel() string { return cmp.Or(r.Fallback, r.Model) }

// Fail notes that the request failed. The wait is what the provider asked for, or zero.
func (r *Record) Fail(cause turn.Cause, wait time.Duration) {
	r.Outcome, r.Cause, r.WaitMS = Failed, cause, float64(wait.Milliseconds())
}

// FingerprintFailures stores the fingerprint of the settings with each attempt that failed.
func (r *Record) FingerprintFailures(of func(Attempt) string) {
	r.Attempts = slices.Clone(r.Attempts) // Live may still be reading the old ones
	for i, attempt := range r.Attempts {
		r.Attempts[i].Fingerprint = of(attempt)
	}
	if r.Outcome == Failed {
		r.Fingerprint = of(r.LastAttempt())
	}
}

// AddCost adds what one request to a provider cost. It is not called for a model whose price is unknown.
func (r *Record) AddCost(dollars float64, estimated bool) {
	if !(dollars >= 0 && dollars < 1e6) { // a provider's absurd figure must not lift a budget or spoil every total
		return
	}
	if r.Cost != nil {
		dollars += *r.Cost
	}
	r.Cost, r.CostEstimated = &dollars, r.CostEstimated || estimated
	r.FallbackPriced = len(r.Attempts) > 0
}

// FallBack files the current model's failure under Attempts, and goes on with the next model.
func (r *Record) FallBack(cause turn.Cause, wait time.Duration, nextModel, nextProvider string) {
	r.TotalMS = float64(time.Since(r.Time).Microseconds()) / 1000
	failed := r.LastAttempt()
	failed.Cause, failed.WaitMS = cause, float64(wait.Milliseconds())
	r.Attempts = append(slices.Clip(r.Attempts), failed)
	r.Fallback, r.Provider = nextModel, nextProvider
	r.Outcome, r.Status, r.Cause, r.WaitMS, r.Plan = "", 0, "", 0, false
	r.FirstTokenMS, r.FallbackPriced, r.NoCachePrice = 0, false, false
	if r.Cost != nil && *r.Cost == 0 {
		r.Cost = nil // the next model may not be free
	}
}

// LastAttempt is the last model's part of the request: what remains after the Attempts.
func (r *Record) LastAttempt() Attempt {
	last := Attempt{Model: r.LastModel(), Provider: r.Provider, Cause: r.Cause, WaitMS: r.WaitMS,
		Fingerprint: r.Fingerprint, Status: r.Status, Requests: r.Requests, TotalMS: r.TotalMS,
		InputTokens: r.InputTokens, CachedTokens: r.CachedTokens, CacheWriteTokens: r.CacheWriteTokens, OutputTokens: r.OutputTokens}
	if r.Cost != nil {
		last.Cost = *r.Cost
	}
	for _, earlier := range r.Attempts {
		last.Requests -= earlier.Requests
		last.TotalMS -= earlier.TotalMS
		last.InputTokens -= earlier.InputTokens
		last.CachedTokens -= earlier.CachedTokens
		last.CacheWriteTokens -= earlier.CacheWriteTokens
		last.OutputTokens -= earlier.OutputTokens
		last.Cost -= earlier.Cost
	}
	if last.Cost < 1e-12 { // a rounding error of the subtraction
		last.Cost = 0
	}
	priced := r.Plan || last.Cost > 0 || r.FallbackPriced || r.Cost != nil && len(r.Attempts) == 0
	last.Unpriced = !priced && r.worked(&last)
	return last
}

// worked reports whether the last attempt is paid for. An answer that was broken off may report no tokens.
func (r *Record) worked(last *Attempt) bool {
	return last.InputTokens+last.OutputTokens > 0 || r.FirstTokenMS > 0 || r.Outcome == Completed
}

// AllAttempts returns the Attempts and the last one.
func (r *Record) AllAttempts() []Attempt { return append(slices.Clip(r.Attempts), r.LastAttempt()) }
