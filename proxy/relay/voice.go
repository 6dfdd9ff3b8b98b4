package relay

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"net/textproto"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/outbound"
)

// encodeVoiceCall returns a voice call as Codex would have sent it without the adapter, and sets its headers to match.
// Codex chooses the form by its base URL, so the adapter always gets the public API's, which ChatGPT does not take.
func encodeVoiceCall(x *exchange.Exchange) (target string, body *exchange.Buffer) {
	header := x.From.Header
	header.Del("Content-Encoding")
	var encoded bytes.Buffer // writes to it cannot fail
	if outbound.UsesChatGPT(header) {
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(x.Voice) // the session is valid JSON
		header.Set("Content-Type", "application/json")
		return chatGPTVoiceTarget(x.From), &exchange.Buffer{Bytes: bytes.TrimSpace(encoded.Bytes())}
	}

	form := multipart.NewWriter(&encoded)
	add := func(name, kind string, content []byte) {
		part, _ := form.CreatePart(textproto.MIMEHeader{"Content-Disposition": {`form-data; name="` + name + `"`}, "Content-Type": {kind}})
		_, _ = part.Write(content)
	}
	if _, boundary, found := strings.Cut(header.Get("Content-Type"), "boundary="); found {
		_ = form.SetBoundary(boundary) // if it is refused, the writer keeps its random one
	}
	add("sdp", "application/sdp", []byte(x.Voice.SDP))
	add("session", "application/json", x.Voice.Session)
	_ = form.Close()
	header.Set("Content-Type", form.FormDataContentType())
	return x.From.Target, &exchange.Buffer{Bytes: encoded.Bytes()}
}

// chatGPTVoiceTarget returns ChatGPT's path for a voice call, which is the same for every version of the protocol.
func chatGPTVoiceTarget(from *exchange.Caller) string {
	if from.Path == codexwords.PathLive {
		return codexwords.PathVoice + "?" + codexwords.VoiceIntent + "&" + codexwords.VoiceArchitecture
	}
	return from.Target
}
