package schema

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// maxUnrolling is how often a recursive definition is written inside itself.
const maxUnrolling = 3

// Plain rewrites a result of Safe for a server that has refused a schema. It has no references and only the keywords
// that all servers know, so it may differ from the original in what it allows. The tool still checks its own arguments.
func Plain(schema turn.JSON) string {
	d := NewDocument(schema)
	d.inlining = nil
	return Typed(d.plain(d.source, 0))
}

// Composed reports whether a schema may have a reference, a constant, oneOf or allOf. It only searches the text.
func Composed(schema turn.JSON) bool {
	return slices.ContainsFunc([]string{`"$ref"`, `"const"`, `"oneOf"`, `"allOf"`}, func(keyword string) bool {
		return bytes.Contains(schema, []byte(keyword))
	})
}

func (d *Document) plain(schema string, depth int) string {
	if depth > MaxDepth || schema[0] != '{' {
		return "{}"
	}
	defer d.leave(len(d.inlining))
	o := rawjson.ParseObject(schema)
	for merged := 0; merged < MaxDepth && (o.Values["$ref"] != "" || o.Values["allOf"] != ""); merged++ {
		if ref := rawjson.Unquote(o.Take("$ref")); ref != "" {
			addMissing(o, d.unrolled(ref))
		}
		for _, branch := range rawjson.Elements(o.Take("allOf")) {
			addMissing(o, d.followed(branch))
		}
	}
	nested := func(_, schema string) string { return d.plain(schema, depth+1) }
	plain := rawjson.ParseObject("")
	for keyword, value := range o.Members {
		switch keyword {
		case "description", "enum", "required":
			plain.Set(keyword, value)
		case "type":
			if kinds := knownTypes(value); len(kinds) > 0 {
				plain.Set(keyword, kinds[0])
			}
		case "const":
			plain.Set("enum", "["+value+"]")
		case "items":
			plain.Set(keyword, nested(keyword, value))
		case "properties":
			plain.Set(keyword, rawjson.MapValues(rawjson.ParseObject(value).String(), nested))
		case "anyOf", "oneOf":
			isNull := func(branch string) bool { return gjson.Get(branch, "type").Str == "null" }
			if branches := slices.DeleteFunc(rawjson.Elements(value), isNull); value[0] == '[' && len(branches) > 0 {
				plain.Set("anyOf", rawjson.MapValues(rawjson.Array(branches), nested))
			}
		}
	}
	if plain.Values["type"] == `"array"` && plain.Values["items"] == "" {
		plain.Set("items", "{}")
	}
	keepTypeOrUnion(plain)
	keepDeclaredRequired(plain)
	keepTextEnum(plain)
	return plain.String()
}

// keepTypeOrUnion leaves one of the two, since servers do not take both. The union stays if the rest says nothing more.
func keepTypeOrUnion(o *rawjson.Object) {
	kind, union := o.Values["type"], o.Values["anyOf"]
	switch {
	case kind == "" || union == "":
	case o.Values["properties"]+o.Values["items"]+o.Values["enum"] != "":
		o.Take("anyOf")
	default:
		o.Take("type")
		o.Set("anyOf", rawjson.MapValues(union, func(_, branch string) string {
			typed := rawjson.ParseObject(branch)
			if typed.Values["anyOf"] == "" {
				typed.Set("type", cmp.Or(typed.Values["type"], kind))
			}
			return typed.String()
		}))
	}
}

// followed returns a branch of allOf with its reference written out, since several branches may each have one.
func (d *Document) followed(branch string) string {
	o := rawjson.ParseObject(branch)
	if ref := rawjson.Unquote(o.Take("$ref")); ref != "" {
		addMissing(o, d.unrolled(ref))
	}
	return o.String()
}

// knownTypes returns those of a schema's types that every server knows. A value that may be null can be left out instead.
func knownTypes(value string) []string {
	known := []string{`"string"`, `"number"`, `"integer"`, `"boolean"`, `"array"`, `"object"`}
	return slices.DeleteFunc(rawjson.Elements(value), func(kind string) bool { return !slices.Contains(known, kind) })
}

// keepDeclaredRequired stops a schema from requiring a property that it does not have.
func keepDeclaredRequired(o *rawjson.Object) {
	declared := rawjson.ParseObject(o.Values["properties"])
	required := slices.DeleteFunc(rawjson.Elements(o.Values["required"]), func(name string) bool { return declared.Values[rawjson.Unquote(name)] == "" })
	if len(required) == 0 {
		o.Take("required")
	} else {
		o.Set("required", rawjson.Array(required))
	}
}

// keepTextEnum moves a list of allowed values into the description, unless it is one of words for a string.
func keepTextEnum(o *rawjson.Object) {
	enum := o.Values["enum"]
	values, kind := rawjson.Elements(enum), cmp.Or(o.Values["type"], `"`+impliedType(gjson.Parse(o.String()))+`"`)
	isNoWord := func(value string) bool { return rawjson.Unquote(value) == "" }
	if enum == "" || kind == `"string"` && len(values) > 0 && !slices.ContainsFunc(values, isNoWord) {
		return
	}
	o.Take("enum")
	o.Set("type", kind)
	o.Set("description", turn.Quote(strings.TrimSpace(rawjson.Unquote(o.Values["description"])+" One of: "+enum)))
}

// unrolled returns what a reference points to. Past the limits it returns only that schema's type.
func (d *Document) unrolled(ref string) string {
	target := d.resolve(ref)
	others := slices.DeleteFunc(slices.Clone(d.inlining), func(enclosing string) bool { return enclosing == ref })
	if len(d.inlining)-len(others) < maxUnrolling && len(target) <= d.budget {
		d.budget -= len(target)
		d.inlining = append(d.inlining, ref)
		return target
	}
	if kind := gjson.Get(target, "type"); kind.Type == gjson.String {
		return `{"type":` + kind.Raw + `}`
	}
	return `{"type":"object"}`
}

// addMissing gives o the keywords, properties and required names of a schema that holds as well.
func addMissing(o *rawjson.Object, schema string) {
	for keyword, value := range rawjson.ParseObject(schema).Members {
		switch own := o.Values[keyword]; {
		case own == "":
			o.Set(keyword, value)
		case keyword == "properties":
			properties := rawjson.ParseObject(own)
			for name, property := range rawjson.ParseObject(value).Members {
				properties.Set(name, cmp.Or(properties.Values[name], property))
			}
			o.Set(keyword, properties.String())
		case keyword == "required":
			names := slices.Concat(rawjson.Elements(own), rawjson.Elements(value))
			slices.Sort(names)
			o.Set(keyword, rawjson.Array(slices.Compact(names)))
		}
	}
}
