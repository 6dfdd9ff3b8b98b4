package toolbridge

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
)

// argumentForm is what a model wrote in place of a call's arguments.
type argumentForm uint8

const (
	jsonObject argumentForm = iota
	wholeText               // JSON that is no object, or the text inside a JSON string; known to be complete
	bareText                // no JSON
	cutOff                  // the start of some JSON
)

// readArguments looks for the JSON in a model's arguments, and undoes a fence, double encoding, repetition
// and loose syntax.
func readArguments(written string, done *repairs) (string, argumentForm) {
	text := strings.TrimSpace(written)
	if text == "" || text == "null" || text == `""` {
		done.note(repairEmpty)
		return "{}", jsonObject
	}
	if inner, fenced := strings.CutPrefix(text, "```"); fenced && (strings.HasPrefix(inner, "json") || firstByte(inner) == "{") {
		text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(inner, "json"), "```"))
		done.note(repairWrapper)
	}
	if text != "" && !strings.Contains(`{["`, text[:1]) {
		return written, bareText
	}
	if text != "" && text[0] == '"' {
		quoted, size := appendString(nil, text)
		switch {
		case size == len(text) && isJSON(string(quoted)):
			text = rawjson.Unquote(string(quoted))
			done.note(repairWrapper)
		case turn.IsCutOff(text):
			return written, cutOff
		default:
			return written, bareText
		}
		if firstByte(text) != "{" {
			return text, wholeText
		}
		text = strings.TrimSpace(text)
	}
	switch {
	case !isJSON(text):
	case text[0] == '{':
		return text, jsonObject
	case text[0] == '[' && gjson.Get(text, "#").Int() == 1 && gjson.Get(text, "0").IsObject():
		done.note(repairWrapper)
		return gjson.Get(text, "0").Raw, jsonObject
	default:
		return text, wholeText
	}
	if text != "" && text[0] == '{' {
		if object, ok := oneObject(text, done); ok {
			return object, jsonObject
		}
	}
	if turn.IsCutOff(text) || turn.IsCutOff(escapeLineBreaks(text)) {
		return written, cutOff
	}
	return written, bareText
}

// whyNoObject says what is wrong with arguments that are no JSON object.
func whyNoObject(arguments string) string {
	if err := json.Unmarshal([]byte(arguments), new(json.RawMessage)); err != nil {
		return "its arguments are not one JSON value (" + err.Error() + ")"
	}
	return "its arguments are not a JSON object"
}

func isJSON(text string) bool { return jx.DecodeStr(text).Validate() == nil }

// escapeLineBreaks lets JSON whose strings hold raw line breaks and tabs be read to its end.
func escapeLineBreaks(text string) string {
	return strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(text)
}

// fitArguments gives each value the name and the JSON type that the tool declares, where that only changes how it is written.
func fitArguments(arguments string, form argumentForm, t *tool, done *repairs) string {
	if form != jsonObject {
		return arguments
	}
	arguments = fitKeys(arguments, t, done)
	if t == writeTool {
		arguments = fitJSONFile(arguments, done)
	}
	if list := wordList(arguments); t.identity == shellIdentity && list.IsArray() {
		if line, ok := commandLine(list); ok {
			o := rawjson.ParseObject(arguments)
			o.Set(codexwords.ArgCommand, turn.Quote(line))
			arguments = o.String()
			done.note(repairType)
		}
	}
	arguments = dropEmpty(arguments, t, done)
	f := fitter{schema.NewDocument(t.function.Parameters), done}
	return f.fit(arguments, f.document.Root(), 0)
}

// wordList returns a call's "cmd". A list may stand inside the string there, if a server went by the declared type.
// The shell's own "[" needs a space after it, so no command begins like a list.
func wordList(arguments string) gjson.Result {
	cmd := gjson.Get(arguments, codexwords.ArgCommand)
	if strings.HasPrefix(cmd.Str, `["`) && isJSON(cmd.Str) {
		return gjson.Parse(cmd.Str)
	}
	return cmd
}

// fitJSONFile takes an object as the content of a JSON file. Some servers parse every value that they can, so the
// model could not send it as a string however often it were told.
func fitJSONFile(arguments string, done *repairs) string {
	values := gjson.GetMany(arguments, "path", "content")
	if !strings.HasSuffix(values[0].Str, ".json") || values[1].Type != gjson.JSON {
		return arguments
	}
	var text bytes.Buffer
	_ = json.Indent(&text, []byte(values[1].Raw), "", "  ") // it has been checked
	o := rawjson.ParseObject(arguments)
	o.Set("content", turn.Quote(text.String()+"\n"))
	done.note(repairType)
	return o.String()
}

// escapes matches a whole surrogate pair, half of one, or any other escape.
var escapes = lazy.Regexp(`(?i)\\(?:ud[89ab]..\\ud[c-f]..|ud[89a-f]..|.)`)

func hasHalfPair(text string) bool {
	return (strings.Contains(text, `\ud`) || strings.Contains(text, `\uD`)) &&
		slices.ContainsFunc(escapes().FindAllString(text, -1), func(escape string) bool { return len(escape) == len(`\ud800`) })
}

// fitter walks a call's arguments beside the schema of its tool.
type fitter struct {
	document *schema.Document
	done     *repairs
}

func (f *fitter) fit(value, declared string, depth int) string {
	if depth > schema.MaxDepth {
		return value
	}
	s := f.document.Shape(declared)
	if value[0] == '"' && !s.Allows(jx.String) {
		// Servers that parse a model's XML calls often leave every value a string.
		inner := strings.TrimSpace(rawjson.Unquote(value))
		if inner = cmp.Or(pythonWords[inner], inner); isJSON(inner) && s.Allows(jx.DecodeStr(inner).Next()) {
			value = inner
			f.done.note(repairType)
		}
	}
	switch jx.DecodeStr(value).Next() {
	case jx.Object:
		return rawjson.MapValues(value, func(key, member string) string { return f.fit(member, s.Property(key), depth+1) })
	case jx.Array:
		return rawjson.MapValues(value, func(_, element string) string { return f.fit(element, s.Items(), depth+1) })
	case jx.Number:
		if s.Allows(jx.String) && !s.Allows(jx.Number) {
			f.done.note(repairType)
			return `"` + value + `"`
		}
		// Codex declares "number" where it parses an integer.
		if whole := wholeNumber(value); whole != value {
			f.done.note(repairFloat)
			return whole
		}
	}
	return value
}

// wholeNumber writes 1000.0 and 1e3 as 1000, and leaves any other number as it is.
func wholeNumber(number string) string {
	if integer, fraction, _ := strings.Cut(number, "."); strings.Trim(fraction, "0") == "" && !strings.ContainsAny(integer, "eE") {
		return integer
	}
	const exactDigits = 15 // of a float64
	value, _ := strconv.ParseFloat(number, 64)
	if size := math.Abs(value); len(number) <= exactDigits && size >= 1 && size < math.Pow10(exactDigits) && value == math.Trunc(value) {
		return strconv.FormatInt(int64(value), 10)
	}
	return number
}
