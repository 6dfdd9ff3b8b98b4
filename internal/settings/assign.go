package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// ModelKeys lists the settings of one model.
func ModelKeys() []string {
	names, _ := storedFields(reflect.TypeFor[Model]())
	return names
}

// Assign applies KEY=VALUE as it is typed on a command line. Text needs no quotes, a list may be separated by commas,
// TABLE.NAME sets one member of a table, further dots reach into the body's own tables, and an empty value removes
// the setting. Errors never repeat the value, which may be a secret.
func (m *Model) Assign(assignment string) error {
	key, text, found := strings.Cut(assignment, "=")
	if !found {
		return errors.New("a setting is written KEY=VALUE, as in window=128000, and KEY= removes one")
	}
	text = strings.TrimSpace(text)
	key, member, isMember := strings.Cut(strings.TrimSpace(key), ".")
	names, fields := storedFields(reflect.TypeFor[Model]())
	i := slices.Index(names, key)
	if i < 0 || isMember && (fields[i].Type.Kind() != reflect.Map || member == "") {
		return fmt.Errorf("a model has no setting of that name; use one of: %s", strings.Join(names, ", "))
	}
	field := reflect.ValueOf(m).Elem().FieldByIndex(fields[i].Index)
	switch {
	case isMember && key == "headers":
		m.Headers = WithMember(m.Headers, member, text, text == "", strings.EqualFold)
	case isMember:
		value, ok := parseValue(text, field.Type().Elem())
		if !ok && strings.ContainsAny(text[:min(1, len(text))], `{["`) {
			return fmt.Errorf("%s.%s must be a value in TOML or JSON, without null", key, member)
		}
		if !ok {
			value = reflect.ValueOf(text)
		}
		path := strings.Split(member, ".")
		if slices.Contains(path, "") {
			return errors.New("a field of the body is written body.NAME=VALUE, or body.TABLE.NAME=VALUE")
		}
		m.Body = withField(m.Body, path, value.Interface(), text == "")
	case text == "":
		field.SetZero()
	case field.Kind() == reflect.String:
		field.SetString(text)
	case field.Kind() == reflect.Slice && !strings.HasPrefix(text, "["):
		words := strings.Split(text, ",")
		for i := range words {
			words[i] = strings.TrimSpace(words[i])
		}
		field.Set(reflect.ValueOf(words))
	default:
		value, ok := parseValue(strings.TrimPrefix(text, "$"), field.Type())
		if !ok {
			shape := map[reflect.Kind]string{reflect.Int: "a whole number, such as 128000", reflect.Pointer: "dollars for a million tokens, such as 2.5"}
			return fmt.Errorf("%s must be %s", key, cmp.Or(shape[field.Kind()], shapes[field.Kind()], "a table; set one member with "+key+".NAME=VALUE"))
		}
		field.Set(value)
	}
	return nil
}

// withField is WithMember for a field that may lie in nested tables. A table goes when its last field does.
func withField(table map[string]any, path []string, value any, remove bool) map[string]any {
	if len(path) > 1 {
		inner, isTable := table[path[0]].(map[string]any)
		if remove && !isTable {
			return table
		}
		inner = withField(inner, path[1:], value, remove)
		value, remove = inner, inner == nil
	}
	return WithMember(table, path[0], value, remove, func(a, b string) bool { return a == b })
}

// WithMember returns a copy of table in which value replaces every member of the same name, or nil if none is left.
func WithMember[V any](table map[string]V, name string, value V, remove bool, same func(a, b string) bool) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, table)
	maps.DeleteFunc(changed, func(other string, _ V) bool { return same(name, other) })
	if !remove {
		changed[name] = value
	}
	if len(changed) == 0 {
		return nil
	}
	return changed
}

// parseValue reads one value of type t. It takes JSON too, since providers' docs show their fields in that.
func parseValue(text string, t reflect.Type) (reflect.Value, bool) {
	document := []byte("v = " + text)
	if json.Valid([]byte(text)) {
		var parsed any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber() // or 1024 would be sent as 1024.0
		var rewritten strings.Builder
		if decoder.Decode(&parsed) != nil || hasNull(parsed) || toml.NewEncoder(&rewritten).SetMarshalJSONNumbers(true).Encode(map[string]any{"v": parsed}) != nil {
			return reflect.Value{}, false
		}
		document = []byte(rewritten.String())
	}
	holder := reflect.New(reflect.MapOf(reflect.TypeFor[string](), t))
	if toml.Unmarshal(document, holder.Interface()) != nil || holder.Elem().Len() != 1 {
		return reflect.Value{}, false
	}
	return holder.Elem().MapIndex(reflect.ValueOf("v")), true
}

// hasNull reports whether a JSON value holds a null, which TOML has no way to write.
func hasNull(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasNull)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(value)), hasNull)
	}
	return value == nil
}
