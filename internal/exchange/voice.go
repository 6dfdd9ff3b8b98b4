package exchange

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"path"
	"strings"

	"codex-adapter/internal/codexwords"
)

// IsVoice reports whether the request is for one of the paths of voice.
func (from *Caller) IsVoice() bool {
	service, _, _ := strings.Cut(strings.TrimPrefix(from.Path, "/"), "/")
	return "/"+service == path.Dir(codexwords.PathVoice) || "/"+service == codexwords.PathLive
}

// VoiceCall is the request that starts a voice call. Its JSON is the form in which ChatGPT takes it.
type VoiceCall struct {
	SDP     string          `json:"sdp"`
	Session json.RawMessage `json:"session"` // valid JSON; its instructions quote the user's threads
}

// ReadVoiceCall sets x.Voice if the request starts a voice call with a session. A bare offer holds no text, and stays unread.
func (x *Exchange) ReadVoiceCall() error {
	kind, parameters, _ := mime.ParseMediaType(x.From.Header.Get("Content-Type")) // without a type, the body is tried as JSON
	if x.From.Path != codexwords.PathVoice && x.From.Path != codexwords.PathLive || len(x.Sent.Bytes) == 0 || kind == "application/sdp" {
		return nil
	}
	plain, err := x.Buffers.Decompress(x.Sent, x.From.Header.Get("Content-Encoding"))
	if err != nil {
		return err
	}
	if plain != x.Sent {
		defer plain.Release()
	}
	call := &VoiceCall{}
	if kind == "multipart/form-data" {
		err = call.readForm(multipart.NewReader(bytes.NewReader(plain.Bytes), parameters["boundary"]))
	} else {
		err = json.Unmarshal(plain.Bytes, call)
	}
	if err != nil || call.SDP == "" || !json.Valid(call.Session) {
		return Refusal(http.StatusBadRequest, `codex-adapter cannot read this voice call, which should have an "sdp" and a JSON "session"; `+
			`update the adapter, or use voice without it: "codex-adapter stop --direct"`)
	}
	x.Voice = call
	return nil
}

func (call *VoiceCall) readForm(form *multipart.Reader) error {
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut off
			return nil
		} else if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		switch {
		case err != nil:
			return err
		case part.FormName() == "sdp":
			call.SDP = string(content)
		case part.FormName() == "session":
			call.Session = content
		default:
			return errors.New("an unknown part, which may hold a routed thread's text")
		}
	}
}
