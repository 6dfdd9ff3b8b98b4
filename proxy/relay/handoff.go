package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/dialect"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
	"codex-adapter/internal/turn"
)

const (
	handoffInstruction = "Another model will continue this work and cannot see what you remember of it. " +
		"Write a handoff in plain text: the user's goals and constraints, what was done and decided, " +
		"the files and commands that matter, and what remains. Write nothing else."

	maxHandoffSize = 1 << 20
)

// handoffTimeout bounds the whole request, since the user's turn waits for it. It is a variable so that tests need not wait.
var handoffTimeout = 3 * time.Minute

// Handoff has GPT put a compaction item of OpenAI's into plain text. Nothing else of the thread goes along.
func (r *Relay) Handoff(x *exchange.Exchange, sealed turn.Text) (_ string, err error) {
	if !x.From.SignedIn() {
		return "", errors.New("there is no OpenAI login")
	}
	body := &exchange.Buffer{Bytes: fmt.Appendf(nil, `{"model":%s,"stream":true,"store":false,"input":[{"type":"compaction","encrypted_content":%s},`+
		`{"type":"message","role":"user","content":[{"type":"input_text","text":%q}]}]}`,
		turn.Quote(r.Catalog.DefaultNative()), sealed.Append(nil), handoffInstruction)}
	header := outbound.Login(x.From.Header)
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "text/event-stream")
	ctx, cancel := context.WithTimeoutCause(x.Ctx, handoffTimeout, fmt.Errorf("it had not finished after %v", handoffTimeout))
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	response, err := r.roundTrip(ctx, x, http.MethodPost, codexwords.PathResponses, header, body)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}

	var text turn.Text
	responses := dialect.ByName["responses"]
	outcome, err := responses.Decode(response.Body, dialect.Target{}, func(event turn.Event) {
		if event.Type == turn.EventText && len(text) <= maxHandoffSize {
			text = append(text, event.Text...)
		}
	})
	summary := strings.TrimSpace(text.String())
	if err == nil && (summary == "" || len(text) > maxHandoffSize || outcome.Stop != turn.StopFinished) {
		err = errors.New("its summary was empty or cut off")
	}
	return summary, err
}
