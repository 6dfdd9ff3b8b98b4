package toolbridge

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/rawjson"
)

// dropEmpty leaves out the optional arguments that a model filled with "" or [], where that cannot be meant: the
// schema forbids it, or the tool is one of Codex's that would take it for a choice. Elsewhere it may clear a value.
func dropEmpty(arguments string, t *tool, done *repairs) string {
	o := rawjson.ParseObject(arguments)
	var empty []string
	for key, value := range o.Members {
		if value == `""` || value[0] == '[' && firstByte(value[1:]) == "]" {
			empty = append(empty, key)
		}
	}
	if len(empty) == 0 {
		return arguments
	}
	declared := rawjson.ParseObject(string(t.function.Parameters))
	properties, required := rawjson.ParseObject(declared.Values["properties"]), rawjson.Elements(declared.Values["required"])
	for _, key := range empty {
		isRequired := slices.ContainsFunc(required, func(name string) bool { return rawjson.Unquote(name) == key })
		if property := properties.Values[key]; property != "" && !isRequired && (t.takesNoEmpty() || forbids(property, o.Values[key])) {
			o.Take(key)
			arguments = o.String()
			done.note(repairBlank)
		}
	}
	return arguments
}

func (t *tool) takesNoEmpty() bool {
	return !strings.HasPrefix(t.namespace, codexwords.NamespaceMCPPrefix) && (t.name == codexwords.ToolSpawn || t.name == codexwords.ToolSendInput)
}

// forbids reports whether a property's schema rules out an empty string or list.
func forbids(property, empty string) bool {
	rules := gjson.Parse(property)
	if empty != `""` {
		return rules.Get("minItems").Int() > 0
	}
	enum := rules.Get("enum")
	return rules.Get("minLength").Int() > 0 || enum.IsArray() && !slices.ContainsFunc(enum.Array(), func(v gjson.Result) bool { return v.Raw == empty })
}
