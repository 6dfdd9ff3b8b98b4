package journal

import "time"

// Quota is how much of GPT's allowance is used. Of a plan's two windows, it describes the fuller.
type Quota struct {
	UsedPercent   float64   `json:"used_percent"`
	WindowMinutes int       `json:"window_minutes,omitempty"`
	Resets        time.Time `json:"resets,omitzero"` // zero if OpenAI did not say

	// Spent means that OpenAI has refused a request for it. At 100% alone, credits may still pay.
	Spent bool `json:"spent,omitempty"`
}

// SpentAt reports whether GPT is expected to refuse requests at that time. A nil Quota is not spent.
func (q *Quota) SpentAt(now time.Time) bool { return q != nil && q.Spent && !q.Lapsed(now) }

// Lapsed reports whether the quota has been reset since OpenAI stated it.
func (q *Quota) Lapsed(now time.Time) bool { return !q.Resets.IsZero() && !now.Before(q.Resets) }
