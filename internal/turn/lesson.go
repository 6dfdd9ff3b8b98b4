package turn

import "time"

// Lesson is a change to a model's requests that a refusal led to, and with which the server then took one.
// If the server stated it, it holds for the model. If not, it is a guess, and holds only for the thread that met it.
type Lesson struct {
	Refused

	// Until is when the server gets another chance. Zero means never.
	Until time.Time `json:"until,omitzero"`
}

// Expired reports whether the lesson no longer holds.
func (l Lesson) Expired() bool { return !l.Until.IsZero() && time.Now().After(l.Until) }
