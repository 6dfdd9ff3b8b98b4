package turn

import (
	"bytes"
	"crypto/rand"
)

// Without an OpenAI login, Codex stores the envelope of a call or a search but leaves it out of its requests. It does
// send those of reasoning items. So a reasoning item with no summary, the carrier, goes ahead with a copy.

// carrierPrefix stands before the copy. It begins like any envelope, so a carrier is kept from OpenAI.
const carrierPrefix = envelopeMark + "next~"

// sealedCall is sealed for the call or search that is written next. It writes the carrier first, if one is needed.
func (r *Reply) sealedCall(envelope Envelope) []byte {
	envelope.Maker = r.Maker
	sealed := envelope.Seal()
	if r.LoginFree {
		r.finish(`{"type":"reasoning","id":%q,"summary":[],"encrypted_content":"%s%s"}`, rand.Text(), carrierPrefix, []byte(sealed))
	}
	return sealed.Append([]byte(`,"encrypted_content":`))
}

// IsCarrier reports whether the item holds nothing but the envelope of the item after it.
func (item *Item) IsCarrier() bool {
	return item.Type == ItemReasoning && bytes.HasPrefix(item.Sealed, []byte(carrierPrefix))
}

// Deliver gives a carrier's envelope to the item after it. If the reply broke off between them, that item is no call.
func (item *Item) Deliver(next *Item) {
	switch next.Type {
	case ItemFunctionCall, ItemCustomCall, ItemToolSearchCall, ItemWebSearchCall:
		next.Sealed = item.Sealed[len(carrierPrefix):]
	}
}
