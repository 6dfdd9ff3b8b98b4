package toolbridge

import (
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

// object edits one level of a JSON object, keeping the order of its keys and the bytes of its values.
// Values are encoded JSON, and "" means absent. It is for cold paths.
type object struct {
	keys   []string
	values map[string]string
	source string // until something changes
}

// parseObject takes valid JSON. Any value but an object reads as an empty one.
func parseObject(source string) *object {
	o := &object{values: map[string]string{}}
	if parsed := gjson.Parse(source); parsed.IsObject() {
		for key, value := range parsed.ForEach {
			o.set(key.Str, value.Raw)
		}
		o.source = source
	}
	return o
}

func (o *object) set(key, value string) {
	old, listed := o.values[key]
	if old == value {
		return
	}
	if !listed {
		o.keys = append(o.keys, key)
	}
	o.values[key], o.source = value, ""
}

// take removes a member and returns its value.
func (o *object) take(key string) string {
	value := o.values[key]
	o.set(key, "")
	return value
}

func (o *object) members(yield func(key, value string) bool) {
	for _, key := range o.keys {
		if value := o.values[key]; value != "" && !yield(key, value) {
			return
		}
	}
}

// String encodes the object. An unchanged one has the bytes that it came with.
func (o *object) String() string {
	if o.source != "" {
		return o.source
	}
	var members []string
	for key, value := range o.members {
		members = append(members, turn.Quote(key)+":"+value)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// mapValues replaces each value of an object or an array. All else keeps its bytes.
func mapValues(source string, change func(key, value string) string) string {
	var out []byte
	copied := 0
	gjson.Parse(source).ForEach(func(key, value gjson.Result) bool {
		if changed := change(key.Str, value.Raw); changed != value.Raw {
			out = append(append(out, source[copied:value.Index]...), changed...)
			copied = value.Index + len(value.Raw)
		}
		return true
	})
	return string(out) + source[copied:]
}

// elements returns the encoded elements of an array. Any other value is its own only element.
func elements(source string) (list []string) {
	for _, element := range gjson.Parse(source).Array() {
		list = append(list, element.Raw)
	}
	return list
}

func array(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }

// unquote decodes a JSON string. Any other value gives "".
func unquote(value string) string { return gjson.Parse(value).Str }
