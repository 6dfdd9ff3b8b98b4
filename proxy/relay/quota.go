package relay

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

// Quota returns what OpenAI last said of the ChatGPT plan's allowance, or nil if it has said nothing that still holds.
func (r *Relay) Quota() *journal.Quota { return r.quota.current() }

// spentCause returns the cause for an error's code or type that says the user's allowance or money is used up.
// It returns "" for any other.
func spentCause(name string) turn.Cause {
	switch {
	case name == "usage_limit_reached":
		return turn.CauseQuota
	case name == "usage_not_included", name == "insufficient_quota", strings.HasSuffix(name, "spend_limit_exceeded"):
		return turn.CauseNoCredit
	}
	return ""
}

// SpentQuota reports whether OpenAI refused because the user's allowance or money is used up.
func (r Refusal) SpentQuota() bool {
	cause := r.causeByCode()
	return r.Status == http.StatusTooManyRequests && (cause == turn.CauseQuota || cause == turn.CauseNoCredit)
}

// quota is what OpenAI last said of the plan's allowance. A stored value is never changed, because records point to it.
type quota struct{ last atomic.Pointer[journal.Quota] }

func (q *quota) current() *journal.Quota {
	if last := q.last.Load(); last != nil && !last.Lapsed(time.Now()) {
		return last
	}
	return nil
}

// readHeaders takes the figures from a reply's headers, or from an event's copy of them.
func (q *quota) readHeaders(get func(name string) string) {
	window := func(prefix string) *journal.Quota {
		return readWindow(get(prefix+"-Used-Percent"), get(prefix+"-Window-Minutes"), get(prefix+"-Reset-At"))
	}
	q.state(window("X-Codex-Primary"), window("X-Codex-Secondary"))
}

// readEvent takes the figures from a codex.rate_limits event, unless they are those of one model's separate limit.
func (q *quota) readEvent(event gjson.Result) {
	if limit := event.Get("metered_limit_name").Str; limit != "" && limit != "codex" {
		return
	}
	window := func(w gjson.Result) *journal.Quota {
		return readWindow(w.Get("used_percent").String(), w.Get("window_minutes").String(), w.Get("reset_at").String())
	}
	q.state(window(event.Get("rate_limits.primary")), window(event.Get("rate_limits.secondary")))
}

// readWindow returns nil for a window that the plan does not have, whose values OpenAI leaves empty.
func readWindow(usedPercent, minutes, resetAt string) *journal.Quota {
	if usedPercent == "" {
		return nil
	}
	used, err := strconv.ParseFloat(usedPercent, 64)
	if err != nil || math.IsNaN(used) {
		return nil
	}
	length, _ := strconv.Atoi(minutes) // zero means unknown
	return &journal.Quota{UsedPercent: min(max(used, 0), 100), WindowMinutes: length, Resets: readTime(resetAt)}
}

// readTime reads seconds since 1970. It returns the zero time for anything else, such as milliseconds, which the journal could not store.
func readTime(text string) time.Time {
	seconds, err := strconv.ParseUint(text, 10, 34)
	if err != nil || seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).UTC()
}

// state stores the fuller of the plan's two windows. If they are equally full it stores the one that resets later, since the user waits for that.
func (q *quota) state(fuller, other *journal.Quota) {
	if fuller == nil || other != nil &&
		(other.UsedPercent > fuller.UsedPercent || other.UsedPercent == fuller.UsedPercent && other.Resets.After(fuller.Resets)) {
		fuller = other
	}
	if fuller == nil {
		return
	}
	fuller.Spent = fuller.UsedPercent == 100 && q.last.Load().SpentAt(time.Now())
	q.last.Store(fuller)
}

// noteSpent marks the quota as spent. It takes the time of the reset from the refusal, or else keeps the time that was known.
func (q *quota) noteSpent(refusal gjson.Result) {
	var spent journal.Quota
	if known := q.current(); known != nil {
		spent = *known
	}
	spent.UsedPercent, spent.Spent = 100, true
	if wait := refusal.Get("resets_in_seconds").Int(); wait > 0 && wait < math.MaxInt32 { // right even if this machine's clock is not
		spent.Resets = time.Now().Add(time.Duration(wait) * time.Second).Round(time.Second).UTC()
	} else if at := readTime(refusal.Get("resets_at").String()); !at.IsZero() {
		spent.Resets = at
	}
	q.last.Store(&spent)
}

// noteAnswer learns from a completed request that GPT works again, as it does once the user has bought credits.
func (q *quota) noteAnswer(model string) {
	// The reserve has an allowance of its own, so its answers do not show that the plan's quota is back.
	if known := q.current(); known != nil && known.Spent && model != codexwords.ReserveModel {
		usable := *known
		usable.Spent = false
		q.last.Store(&usable)
	}
}

// eventHeaders returns the reply headers that a WebSocket event carries.
func eventHeaders(event gjson.Result) http.Header {
	header := http.Header{}
	for name, value := range event.Get("headers").All() {
		header.Set(name.Str, value.String())
	}
	return header
}
