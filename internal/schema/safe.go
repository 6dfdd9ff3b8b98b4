package schema

import (
	"strings"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// Safe returns a schema that every provider takes, and whether it declared an encrypted argument.
// A schema that is fine already is returned as it is.
func Safe(schema turn.JSON) (safe turn.JSON, encrypted bool) {
	d := NewDocument(schema)
	root := d.asObject(d.source, 0)
	if !strings.HasPrefix(root.Values["required"], "[") {
		root.Set("required", "[]") // some gateways pass a missing list on as null, which the provider then refuses
	}
	rewritten := d.rewrite(root.String(), 0)
	if rewritten == d.source {
		return schema, d.encrypted
	}
	return turn.JSON(rewritten), d.encrypted
}

// asObject makes a schema describe one plain object, by merging the branches of any union at its root.
func (d *Document) asObject(schema string, depth int) *rawjson.Object {
	if depth > MaxDepth {
		schema = ""
	}
	defer d.leave(len(d.inlining))
	root := rawjson.ParseObject(schema)
	for root.Values["$ref"] != "" {
		d.inline(root)
	}
	root.Set("type", `"object"`)
	root.Set("properties", rawjson.ParseObject(root.Values["properties"]).String())
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		var branches []*rawjson.Object
		for _, branch := range rawjson.Elements(root.Take(keyword)) {
			branches = append(branches, d.asObject(branch, depth+1))
		}
		if len(branches) > 0 {
			mergeProperties(root, branches)
			mergeRequired(root, branches, keyword == "allOf")
		}
	}
	for _, refused := range []string{"enum", "const", "not"} {
		root.Take(refused)
	}
	return root
}

// mergeProperties gives root every branch's properties. One that the branches define differently becomes a union.
func mergeProperties(root *rawjson.Object, branches []*rawjson.Object) {
	properties := rawjson.ParseObject(root.Values["properties"])
	variants, seen := map[string][]string{}, map[[2]string]bool{}
	for _, branch := range branches {
		for name, schema := range rawjson.ParseObject(branch.Values["properties"]).Members {
			if len(variants[name]) == 0 && properties.Values[name] != "" || seen[[2]string{name, schema}] {
				continue // the root's own definition holds for every branch
			}
			seen[[2]string{name, schema}], variants[name] = true, append(variants[name], schema)
			properties.Set(name, schema)
		}
	}
	for name, schemas := range variants {
		if len(schemas) > 1 {
			properties.Set(name, `{"anyOf":`+rawjson.Array(schemas)+`}`)
		}
	}
	root.Set("properties", properties.String())
}

// mergeRequired adds to root's required names those that every branch requires, or any branch if all must hold.
func mergeRequired(root *rawjson.Object, branches []*rawjson.Object, allHold bool) {
	required := rawjson.Elements(root.Values["required"])
	votes := map[string]int{}
	for _, name := range required {
		votes[name] = len(branches) // so that the loop below cannot add it again
	}
	for _, branch := range branches {
		for _, name := range rawjson.Elements(branch.Values["required"]) {
			if votes[name]++; allHold && votes[name] == 1 || !allHold && votes[name] == len(branches) {
				required = append(required, name)
			}
		}
	}
	if len(required) > 0 {
		root.Set("required", rawjson.Array(required))
	}
}

// rewrite removes what strict providers refuse from a schema, or from each of a list of schemas.
func (d *Document) rewrite(schema string, depth int) string {
	nested := func(_, schema string) string { return d.rewrite(schema, depth+1) }
	switch {
	case schema[0] != '{' && schema[0] != '[':
		return schema
	case depth > MaxDepth:
		return "{}"
	case schema[0] == '[':
		return rawjson.MapValues(schema, nested)
	}
	defer d.leave(len(d.inlining))
	o := rawjson.ParseObject(schema)
	for o.Values["$ref"] != "" {
		ref := rawjson.Unquote(o.Values["$ref"])
		defined := (strings.HasPrefix(ref, "#/$defs/") || strings.HasPrefix(ref, "#/definitions/")) && d.resolve(ref) != ""
		if defined && len(o.Keys) == 1 {
			return o.String()
		}
		if !d.inline(o) && defined {
			return `{"$ref":` + turn.Quote(ref) + `}` // strict providers refuse keywords beside a reference, so those go
		}
	}
	for keyword, value := range o.Members {
		switch keyword {
		case "encrypted", "defer_loading", "external_web_access":
			d.encrypted = d.encrypted || keyword == "encrypted" && value == "true"
			o.Take(keyword)
		case "type", "required", "description":
			if value == "null" {
				o.Take(keyword)
			}
		default:
			if holdsNamedSchemas(keyword) && value[0] != '{' {
				value = "{}"
			}
			o.Set(keyword, mapNested(keyword, value, nested))
		}
	}
	return o.String()
}
