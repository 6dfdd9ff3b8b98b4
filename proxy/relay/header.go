package relay

import (
	"maps"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
)

// FrameHeader returns the headers that Codex would have sent with this frame. Those of the handshake describe the
// socket's first request, which may have been another model's.
func FrameHeader(x *exchange.Exchange, frameMetadata gjson.Result) http.Header {
	header := x.From.Header.Clone()
	header.Del(codexwords.HeaderMetadata)
	if header.Get(codexwords.HeaderHint) != "" {
		header.Set(codexwords.HeaderHint, codexwords.HintModel+x.Record.Model)
	}
	for key, value := range frameMetadata.All() {
		if name, ok := strings.CutPrefix(key.Str, codexwords.ClientHeaderPrefix); ok {
			header.Set(strings.ReplaceAll(name, "_", "-"), value.Str)
		} else if strings.HasPrefix(key.Str, codexwords.ClientTurnPrefix) || key.Str == codexwords.ClientWindow {
			header.Set(key.Str, value.Str)
		}
	}
	return header
}

// withoutHandshake returns a copy of header without what one WebSocket handshake negotiates for itself.
func withoutHandshake(header http.Header) http.Header {
	header = maps.Clone(header)
	for _, name := range []string{"Upgrade", "Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Extensions", "Sec-Websocket-Accept"} {
		delete(header, name)
	}
	return header
}
