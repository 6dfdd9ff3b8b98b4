package toolbridge

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"codex-adapter/internal/turn"
)

// argumentForm is what a model wrote in place of a call's arguments.
type argumentForm uint8

const (
	jsonObject argumentForm = iota
	wholeText               // other JSON, or the inside of a JSON string; its end shows that it is complete
	bareText                // no JSON
	cutOff                  // the start of some JSON
)

// readArguments looks for the JSON in a model's arguments, and undoes a fence, double encoding or raw line breaks.
func readArguments(written string, done *repairs) (string, argumentForm) {
	text := strings.TrimSpace(written)
	if text == "" || text == "null" || text == `""` {
		done.note(repairEmpty)
		return "{}", jsonObject
	}
	if inner, fenced := strings.CutPrefix(text, "```json"); fenced {
		text = strings.TrimSpace(strings.TrimSuffix(inner, "```"))
		done.note(repairWrapper)
	}
	if text != "" && !strings.Contains(`{["`, text[:1]) {
		return written, bareText
	}
	if !isJSON(text) {
		escaped := escapeLineBreaks(text)
		if breaksOff(text) || breaksOff(escaped) {
			return written, cutOff
		}
		if !isJSON(escaped) {
			return written, bareText
		}
		text = escaped
		done.note(repairEscapes)
	}
	if text[0] == '"' {
		text = unquote(text)
		done.note(repairWrapper)
	}
	if jx.DecodeStr(text).Next() == jx.Object && isJSON(text) {
		return text, jsonObject
	}
	return text, wholeText
}

func isJSON(text string) bool { return jx.DecodeStr(text).Validate() == nil }

func breaksOff(text string) bool {
	err := json.NewDecoder(strings.NewReader(text)).Decode(new(json.RawMessage))
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)
}

// escapeLineBreaks mends one-line JSON whose strings hold raw line breaks and tabs. One that follows a backslash
// is left as it is, since escaping it would change the text.
func escapeLineBreaks(text string) string {
	return strings.NewReplacer("\\\n", "\\\n", "\\\r", "\\\r", "\\\t", "\\\t", "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(text)
}

// fitArguments gives each value the JSON type that the tool declares, where that only changes how it is written.
func fitArguments(arguments string, form argumentForm, t *tool, done *repairs) string {
	if form != jsonObject {
		return arguments
	}
	if t.kind != turn.ItemToolSearchCall && hasHalfPair(arguments) {
		// Codex refuses it either way, but providers refuse every later request that replays it as an object.
		return turn.Quote(arguments)
	}
	if t.kind == turn.ItemToolSearchCall || t.kind == turn.ItemWebSearchCall {
		if o := parseObject(arguments); o.values["query"] == "" && o.values["q"] != "" {
			o.set("query", o.take("q"))
			arguments = o.String()
			done.note(repairKey)
		}
	}
	f := fitter{newSchemaDocument(t.function.Parameters), map[string]*shape{}, done}
	return f.fit(arguments, f.document.source, 0)
}

// escapes matches a whole surrogate pair, half of one, or any other escape.
var escapes = regexp.MustCompile(`(?i)\\(?:ud[89ab]..\\ud[c-f]..|ud[89a-f]..|.)`)

func hasHalfPair(text string) bool {
	return (strings.Contains(text, `\ud`) || strings.Contains(text, `\uD`)) &&
		slices.ContainsFunc(escapes.FindAllString(text, -1), func(escape string) bool { return len(escape) == len(`\ud800`) })
}

type fitter struct {
	document *schemaDocument
	shapes   map[string]*shape // by schema
	done     *repairs
}

// typeSet has one bit for each jx.Type.
type typeSet uint8

const anyType = ^typeSet(0)

var schemaTypes = map[string]jx.Type{
	"string": jx.String, "number": jx.Number, "integer": jx.Number, "boolean": jx.Bool, "array": jx.Array, "object": jx.Object,
}

// shape is what a schema allows, with its references and unions followed.
type shape struct {
	types      typeSet
	properties map[string]string
	items      string
}

func (s *shape) allows(kind jx.Type) bool { return s.types&(1<<kind) != 0 }

func (f *fitter) fit(value, schema string, depth int) string {
	if depth > maxDepth {
		return value
	}
	s := f.shapeOf(schema, 0)
	if value[0] == '"' && !s.allows(jx.String) {
		// Servers that parse a model's XML calls often leave every value a string.
		if inner := strings.TrimSpace(unquote(value)); isJSON(inner) && s.allows(jx.DecodeStr(inner).Next()) {
			value = inner
			f.done.note(repairType)
		}
	}
	switch jx.DecodeStr(value).Next() {
	case jx.Object:
		return mapValues(value, func(key, member string) string { return f.fit(member, s.properties[key], depth+1) })
	case jx.Array:
		return mapValues(value, func(_, element string) string { return f.fit(element, s.items, depth+1) })
	case jx.Number:
		if s.allows(jx.String) && !s.allows(jx.Number) {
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

func (f *fitter) shapeOf(schema string, depth int) *shape {
	if s := f.shapes[schema]; s != nil {
		return s
	}
	o := parseObject(schema)
	s := &shape{properties: parseObject(o.values["properties"]).values, items: o.values["items"]}
	f.shapes[schema] = s // before its branches, which may lead back to it
	for _, name := range elements(o.values["type"]) {
		s.types |= 1 << schemaTypes[unquote(name)] // "null" reads as jx.Invalid, so no string becomes a null
	}
	if s.types != 0 {
		return s
	}
	branches := slices.Concat(elements(o.values["anyOf"]), elements(o.values["oneOf"]), elements(f.document.resolve(unquote(o.values["$ref"]))))
	if len(branches) == 0 || depth > maxDepth {
		s.types, branches = anyType, nil
	}
	for _, branch := range branches {
		s.admit(f.shapeOf(branch, depth+1))
	}
	return s
}

// admit widens s by one branch of a union. Where two branches could describe a value's inside, neither does.
func (s *shape) admit(branch *shape) {
	if branch.allows(jx.Object) {
		s.properties = branch.properties
	}
	s.items = cmp.Or(s.items, branch.items)
	if s.types&branch.types != 0 || branch.types == anyType {
		s.properties, s.items = nil, ""
	}
	s.types |= branch.types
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
