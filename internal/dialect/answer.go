package dialect

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-faster/jx"

	"codex-adapter/internal/sse"
	"codex-adapter/internal/turn"
)

// The limits on what one reply may make the adapter keep until it ends.
const (
	maxEventSize = 32 << 20
	maxCalls     = 1024
	maxHeldSize  = 32 << 20 // calls and signatures together
)

const noIndex = -1

// errReported is how a dialect says that the event at hand is the provider's error.
var errReported = errors.New("the event is an error")

// answer is what the model has said so far in a reply. Every dialect's decoder builds on it.
type answer struct {
	splitter
	calls []*call
	held  int // bytes of calls and signatures so far

	lines bool // the reply has one JSON event on each line
	whole bool // the reply is no stream, but one JSON value

	event jx.Decoder // reused for every event
	inner jx.Decoder // reused by within

	usage   tally
	watcher Watcher // may be nil

	ended       bool   // the provider has said that the answer is over
	reason      string // the provider's word for why it ended
	unconfirmed bool   // only the end of the stream says so
	ranOut      bool   // a gateway says that the model reached its output limit, whatever the reason is

	// What the provider said about a refusal.
	category    string
	explanation turn.Text

	last bool // no event will follow
}

// call is a tool call being put together from fragments.
type call struct {
	index     int // the provider's
	position  int // among the answer's calls
	id, name  string
	callID    string    // the id by which its result would refer to it
	arguments turn.Text // still escaped, since a fragment may end inside a character
	state     turn.JSON
	open      bool // the provider has yet to say that it is complete
	mayRepeat bool // it has no id of its own, so it may be the call before it, sent again

	// starts holds the offsets in arguments of the last two fragments that opened an object.
	starts [2]int
}

// finalArguments undoes a server's sending the arguments again from their start, once at the end or in every fragment,
// or after an empty object.
func (c *call) finalArguments() string {
	all := c.arguments.String()
	if strings.TrimSpace(all) == "" {
		return "{}"
	}
	before, last := c.arguments[c.starts[0]:c.starts[1]], c.arguments[c.starts[1]:]
	if (string(before) == "{}" || len(before) > 0 && bytes.HasPrefix(last, before)) && !jx.Valid([]byte(all)) && jx.Valid(last.Decode()) {
		return last.String()
	}
	return all
}

// decodeEvent passes one event's JSON to handle, and checks the limits. It serves any framing.
func (a *answer) decodeEvent(data []byte, handle func(d *jx.Decoder) error) error {
	a.event.ResetBytes(data)
	before := a.said + a.held
	switch err := handle(&a.event); {
	case endsEarly(err):
		return sse.ErrCutOff
	case errors.Is(err, errReported):
		return readError(http.StatusOK, nil, data)
	case err != nil, a.event.Skip() != io.EOF: //nolint:errorlint // only a bare EOF means that nothing follows the value
		return turn.Faultf(turn.FaultPassing, "the reply has an event that is not valid JSON").Because(turn.CauseBadReply)
	case len(a.calls) > maxCalls || a.held > maxHeldSize:
		return turn.Faultf(turn.FaultPermanent, "the reply has more than %d calls or %d MiB of them, which is the adapter's limit", maxCalls, maxHeldSize>>20).
			Because(turn.CauseBadReply)
	case a.watcher != nil && a.said+a.held != before:
		a.watcher.Progress()
	}
	return nil
}

// within returns a decoder for a part of the event at hand, without allocating one.
func (a *answer) within(part turn.JSON) *jx.Decoder {
	a.inner.ResetBytes(part)
	return &a.inner
}

func endsEarly(err error) bool { return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) }

func (a *answer) newCall(index int) *call {
	a.calls = append(a.calls, &call{index: index, position: len(a.calls)})
	return a.calls[len(a.calls)-1]
}

// findCall returns the latest call at an index, preferring one with the given id. It returns nil if there is none.
func (a *answer) findCall(index int, id turn.Text) (latest *call) {
	for i := len(a.calls) - 1; i >= 0; i-- {
		if c := a.calls[i]; c.index == index || index == noIndex {
			if len(id) == 0 || c.id == string(id) {
				return c
			}
			latest = cmp.Or(latest, c)
		}
	}
	return latest
}

// dropRepeatedCalls keeps one of the calls that a server has sent twice. Calls with ids of their own all stay.
func (a *answer) dropRepeatedCalls() {
	type identity struct{ id, name string }
	seen := map[identity]*call{}
	var kept []*call
	for _, c := range a.calls {
		earlier := seen[identity{c.callID, c.name}]
		if c.mayRepeat && len(kept) > 0 && kept[len(kept)-1].name == c.name {
			earlier = kept[len(kept)-1]
		}
		switch {
		case earlier != nil && earlier.open && len(earlier.arguments) == 0: // it was only announced
			*earlier = *c
		case earlier == nil || !bytes.Equal(c.arguments, earlier.arguments):
			if kept = append(kept, c); c.callID != "" {
				seen[identity{c.callID, c.name}] = c
			}
		}
	}
	a.calls = kept
}

// extend adds a fragment to a call. The first id and name stand, since servers repeat them or send blanks.
func (a *answer) extend(c *call, id, name, arguments turn.Text) {
	if c.id == "" {
		c.id = string(id)
		a.held += len(id)
	}
	if c.name == "" {
		c.name = name.String()
		a.held += len(name)
	}
	if len(arguments) > 0 && arguments[0] == '{' {
		c.starts = [2]int{c.starts[1], len(c.arguments)}
	}
	c.arguments = append(c.arguments, arguments...)
	a.held += len(arguments)
	if a.watcher != nil {
		a.watcher.Writing(c.position, c.name, c.arguments)
	}
}

// readProgress reads llama.cpp's report of how much of the prompt it has read.
func (a *answer) readProgress(d *jx.Decoder) error {
	var total, cached, processed int
	err := turn.ReadObject(d, func(d *jx.Decoder, key []byte) (err error) {
		switch string(key) {
		case "total":
			total, err = readCount(d)
		case "cache":
			cached, err = readCount(d)
		case "processed":
			processed, err = readCount(d)
		default:
			err = d.Skip()
		}
		return err
	})
	if err == nil && a.watcher != nil && cached >= 0 && processed >= cached && total > cached {
		a.watcher.Reading(processed-cached, total-cached)
	}
	return err
}

// readCount reads a count or an index. Anything else reads as noIndex.
func readCount(d *jx.Decoder) (int, error) {
	if d.Next() != jx.Number {
		return noIndex, d.Skip()
	}
	n, err := d.Float64()
	if n < 0 || n > 1<<30 {
		return noIndex, err
	}
	return int(n), err
}

// readArguments reads arguments as the string that they should be, or as the object that some servers send.
func readArguments(d *jx.Decoder) (turn.Text, error) {
	if d.Next() != jx.Object {
		return turn.ReadText(d)
	}
	object, err := turn.ReadJSON(d)
	return turn.Escape(string(object)), err
}

// readErrorMember reads an event's "error" member, which healthy events may carry empty.
func readErrorMember(d *jx.Decoder) error {
	value, err := turn.ReadJSON(d)
	if err == nil && len(value) > len(`""`) && string(value) != "false" {
		return errReported
	}
	return err
}
