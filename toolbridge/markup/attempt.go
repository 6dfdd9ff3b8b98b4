package markup

import (
	"bytes"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
)

var (
	// callBegins matches the start of a call in tags or tokens, whatever it names.
	callBegins = lazy.Regexp(`^(?:<[^\s<>/]*(?:(?:function|parameter)=|invoke name=|arg_key>)|<\|open\|>tools|<\|channel\|>\w+ to=|` +
		`(?:<[^\s<>/]*(?i:tool|function).?(?i:call|use)[^\s<>]*>|\[TOOL_CALLS])\s*(?:[<{\[]|[\w.:-]+\s*[<{\[(]))`)

	// bareCall matches the start of a call in JSON, and captures its name.
	bareCall = lazy.Regexp(`^\{\s*"name":\s*"([^"]+)",\s*"(?:arguments|parameters)":\s*\{`)

	// bareCommand matches the start of exec_command's arguments, which gpt-oss is apt to write with nothing around them.
	bareCommand = lazy.Regexp(`^\{\s*"` + codexwords.ArgCommand + `":\s*["\[]`)

	// written matches a line that is a call in a programming language, and captures its name.
	written = lazy.Regexp(`^([\w.]+_\w+)\((?:\{"|\w+=)`)

	// addressed matches a call of gpt-oss's that stands in the middle of a line, having lost its special tokens.
	addressed = lazy.Regexp(`(?:assistant ?|commentary )to=functions\.[^\n{]{1,80}\{".*$`)
)

// EndsInAttempt reports whether an answer in which Filter found no call ends in an attempt at one: a call that is
// misspelt, breaks off or names no tool, or a patch. Nothing tells bare JSON from an answer, so that counts only
// with a name that isTool.
func EndsInAttempt(answer turn.Text, isTool func(name string) bool) bool {
	ending := string(bytes.TrimSpace(tail(answer)))
	if strings.HasSuffix(ending, `")`) || strings.HasSuffix(ending, "})") {
		at := lastLine(answer)
		call := written().FindSubmatch(answer[at:].Decode())
		return call != nil && isTool(string(call[1])) && standsFree(answer, at)
	}
	if ending == "" || strings.ContainsAny(ending[len(ending)-1:], ".!?`*)\"") || strings.HasSuffix(ending, "。") {
		return false // most answers, before any pattern is compiled
	}
	if strings.HasSuffix(ending, codexwords.PatchEnd) {
		return standsFree(answer, bytes.Index(answer, []byte(codexwords.PatchBegin)))
	}
	closed := strings.ContainsAny(ending[len(ending)-1:], ">}]")
	var p prose
	for at := 0; ; {
		n, bare := p.skip(answer[at:], true)
		if at += n; at == len(answer) {
			break
		}
		const longestStart = 160
		head, _ := unescape(nil, answer[at:], longestStart)
		if callBegins().Match(head) {
			return standsFree(answer, at) && (closed || !bytes.Contains(answer[at:].Decode(), []byte("</")))
		}
		if call := bareCall().FindSubmatch(head); call != nil && bare {
			return standsFree(answer, at) && closed && isTool(string(call[1]))
		}
		if bare && bareCommand().Match(head) {
			return standsFree(answer, at) && closed
		}
		_, size := firstUnit(answer[at:])
		p.skip(answer[at:at+size], false)
		at += size
	}
	return closed && p.code.length == 0 && !p.quoted && addressed().MatchString(strings.TrimSpace(answer.String()))
}

// lastLine returns where the last line that is not blank begins.
func lastLine(text turn.Text) (start int) {
	for at, next := 0, 0; at < len(text); {
		r, size := firstUnit(text[at:])
		if at += size; r == '\n' {
			next = at
		} else if r > ' ' {
			start = next
		}
	}
	return start
}

// standsFree reports whether a place in the answer is outside code and quotations, and follows no words that quote it.
func standsFree(answer turn.Text, at int) bool {
	if at < 0 {
		return false
	}
	var p prose
	p.skip(answer[:at], false)
	return p.code.length == 0 && p.run.length == 0 && !p.quoted && !endsInMention(answer[:at])
}
