package toolbridge

import (
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
)

// quoteToken is what Gemma's template writes for a quotation mark.
const quoteToken = `<|"|>`

var (
	bareWord   = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*`)
	jsonEscape = lazy.Regexp(`^\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})`)

	// leftovers are what servers' parsers leave behind a whole object: closing brackets, tags and template tokens.
	leftovers = lazy.Regexp("^(?:[\\s,;}\\]]|```|</[\\w:]+>|<[|｜][^<>]*>)*")

	sentence   = lazy.Regexp("^[\\s.]*(?:```\\s+)?\\(?\\pL[^{}]*(?:[ .!?…。！？]|\\p{Han})[^{}]*$")
	namedValue = lazy.Regexp(`^\s*[a-z_]+\s*[:=]`)

	pythonWords = map[string]string{"True": "true", "False": "false", "None": "null"}
)

// relax rewrites an object in one of JSON's near relatives as JSON: with raw line breaks in strings, single quotes,
// bare keys, Python's words or trailing commas. It stops after the object, and never closes one that is open.
// The result still needs checking.
func relax(text string) (object, rest string, ok bool) {
	var out []byte
	for depth := 0; text != ""; {
		size := 1
		switch c := text[0]; {
		case c == '"' || c == '\'' || strings.HasPrefix(text, quoteToken):
			if out, size = appendString(out, text); size == 0 {
				return "", "", false
			}
		case c == ',' && strings.IndexAny(firstByte(text[1:]), "}]") == 0:
		case strings.HasPrefix(text, `\n`): // a line break that was escaped although it is in no string
			size = 2
		case c == '_' || c|0x20-'a' < 26:
			word := bareWord().FindString(text)
			size = len(word)
			if firstByte(text[size:]) == ":" {
				word = `"` + word + `"`
			} else if proper, known := pythonWords[word]; known {
				word = proper
			}
			out = append(out, word...)
		case c == '{' || c == '[':
			out, depth = append(out, c), depth+1
		case c == '}' || c == ']':
			out, depth = append(out, c), depth-1
		default:
			out = append(out, c)
		}
		if text = text[size:]; depth == 0 {
			return string(out), text, true
		}
	}
	return "", "", false
}

func firstByte(text string) string {
	text = strings.TrimLeft(text, " \t\r\n")
	return text[:min(len(text), 1)]
}

// appendString appends the string that text begins with, and returns its size there: 0 if it is open or in doubt.
//
// A backslash that begins no escape, as in \d, is taken as itself. Beside one that does, as in C:\dir\new, nobody
// can tell which was meant.
func appendString(out []byte, text string) ([]byte, int) {
	quote := text[:1]
	if quote == "<" {
		quote = quoteToken
	}
	out = append(out, '"')
	var escaped, literal bool
	for at := len(quote); at < len(text); at++ {
		switch c, rest := text[at], text[at:]; {
		case strings.HasPrefix(rest, quote):
			if escaped && literal {
				return out, 0
			}
			return append(out, '"'), at + len(quote)
		case c == '"' || c == '\\' && quote == quoteToken: // between those tokens nothing is escaped
			out = append(out, '\\', c)
		case c < ' ':
			out = append(out, turn.Escape(rest[:1])...)
		case c != '\\':
			out = append(out, c)
		case quote == "'" && strings.HasPrefix(rest, `\'`):
			out, at = append(out, '\''), at+1
		case jsonEscape().MatchString(rest):
			out, escaped, at = append(out, rest[:2]...), escaped || rest[1] != '"', at+1
		case len(rest) == 1 || rest[1] == '\'' || rest[1] == 'x' || rest[1] < ' ': // these are escapes in other languages
			return out, 0
		default:
			out, literal = append(out, `\\`...), true
		}
	}
	return out, 0
}

// oneObject returns the object that text holds among repetitions of it, empty objects and leftovers, or before a sentence.
func oneObject(text string, done *repairs) (string, bool) {
	// Some servers send what they have so far, and then all of it.
	if again := strings.LastIndex(text, text[:min(len(text), len(`{"cmd`))]); again > 0 && strings.HasPrefix(text[again:], text[:again]) && isJSON(text[again:]) {
		done.note(repairRepeated)
		return text[again:], true
	}
	if strings.HasPrefix(text, "{{") {
		text = text[1:] // its partner is a leftover
	}
	found := "{}"
	for count := 0; text != ""; count++ {
		if text[0] != '{' {
			return "", false
		}
		object, rest, ok := relax(text)
		switch {
		case !ok || !isJSON(object):
			return "", false
		case isEmptyObject(found):
			found = object
		case !isEmptyObject(object) && compact(object) != compact(found):
			return "", false
		}
		if count > 0 {
			done.note(repairRepeated)
		}
		if object != text[:len(text)-len(rest)] || strings.TrimSpace(leftovers().FindString(rest)) != "" {
			done.note(repairSyntax)
		}
		if isSentence(rest) && !isEmptyObject(found) {
			done.note(repairSyntax)
			break
		}
		text = rest[len(leftovers().FindString(rest)):]
	}
	return found, true
}

// isSentence reports whether the text after an object is prose. Anything that may be more arguments, another call,
// or the rest of a string that a stray quotation mark closed early, is not.
func isSentence(rest string) bool {
	return sentence().MatchString(rest) && strings.Count(rest, `"`)%2 == 0 && !strings.Contains(rest, `":`) && !namedValue().MatchString(rest)
}

func isEmptyObject(object string) bool { return firstByte(object[1:]) == "}" }

func compact(object string) string { return gjson.Get(object, "@ugly").Raw }
