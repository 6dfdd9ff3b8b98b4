package dialect

import (
	"bytes"

	"github.com/go-faster/jx"

	"codex-adapter/internal/turn"
)

// detailMembers are what an entry of OpenRouter's reasoning_details has beside its text.
var detailMembers = [...]string{"type", "index", "id", "signature", "data", "format"}

const (
	detailType = iota
	detailIndex
	detailID
	detailSignature
	detailData
)

// readDetails joins fragments of reasoning_details, and makes a thought of each entry.
// It reports whether they held text.
func (s *chatStream) readDetails(details turn.JSON) (hasText bool, err error) {
	if details == nil {
		return false, nil
	}
	err = turn.ReadArray(s.within(details), func(d *jx.Decoder) error {
		var text turn.Text
		var members [len(detailMembers)]turn.JSON
		err := turn.ReadObject(d, func(d *jx.Decoder, key []byte) (err error) {
			if string(key) == "text" || string(key) == "summary" {
				part, err := turn.ReadText(d)
				if len(part) > 0 {
					text = part
				}
				return err
			}
			value, err := turn.ReadJSON(d)
			for i, name := range detailMembers {
				if name == string(key) && string(value) != `""` {
					members[i] = value
				}
			}
			return err
		})
		hasText = hasText || len(text) > 0
		s.addDetail(&members, text)
		return err
	})
	return hasText, err
}

func (s *chatStream) addDetail(members *[len(detailMembers)]turn.JSON, text turn.Text) {
	differs := func(i int) bool {
		return members[i] != nil && len(s.detail[i]) > 0 && !bytes.Equal(members[i], s.detail[i])
	}
	sealed := len(s.detail[detailData]) > 0 || len(s.detail[detailSignature]) > 0 && len(text) > 0
	if sealed || differs(detailType) || differs(detailIndex) || differs(detailID) || s.inThought && len(text) > 0 {
		s.closeThought()
	}
	for i, value := range members {
		if value != nil {
			s.detail[i] = append(s.detail[i][:0], value...)
		}
	}
	text = s.reasoning.take(text)
	s.detailText = s.detailText || len(text) > 0
	s.sayThought(text)
}

func (s *chatStream) closeDetail() {
	if s.detailText || len(s.detail[detailSignature])+len(s.detail[detailData]) > 0 {
		entry := body{buf: []byte("{")}
		for i, value := range s.detail {
			if len(value) > 0 {
				entry.next(`"`).raw(detailMembers[i]).raw(`":`).bytes(value)
			}
		}
		s.endThought(stateDetail.wrap(entry.raw("}").buf))
		if id := inside(s.detail[detailID]); len(id) > 0 {
			if s.detailIDs == nil {
				s.detailIDs = map[string]bool{}
			}
			s.detailIDs[string(id)] = true
		}
		s.held += len(entry.buf)
	}
	for i := range s.detail {
		s.detail[i] = s.detail[i][:0]
	}
	s.detailText = false
}
