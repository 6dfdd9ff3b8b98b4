package toolbridge

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/turn"
)

const (
	// maxDepth is how far schemas and arguments are followed. A schema that lies deeper accepts anything.
	maxDepth = 32

	// Inlining references may add at most maxExpansion times a schema's own size.
	maxExpansion = 8
)

// schemaDocument is one tool's schema, with what is needed to follow its references.
type schemaDocument struct {
	source    string
	children  map[string]map[string]string // of each place that a reference has passed through
	inlining  []string                     // the references that enclose the current place
	budget    int                          // bytes that may still be inlined
	encrypted bool
}

func newSchemaDocument(schema turn.JSON) *schemaDocument {
	return &schemaDocument{
		source:   strings.TrimSpace(string(schema)),
		children: map[string]map[string]string{},
		inlining: []string{"#"},
		budget:   maxExpansion * len(schema),
	}
}

// safeSchema returns a schema that every provider takes, and whether it declared an encrypted argument.
// A schema that is fine already is returned as it is.
func safeSchema(schema turn.JSON) (safe turn.JSON, encrypted bool) {
	d := newSchemaDocument(schema)
	rewritten := d.rewrite(d.asObject(d.source, 0).String(), 0)
	if rewritten == d.source {
		return schema, d.encrypted
	}
	return turn.JSON(rewritten), d.encrypted
}

// asObject makes a schema describe one plain object, by merging the branches of any union at its root.
func (d *schemaDocument) asObject(schema string, depth int) *object {
	if depth > maxDepth {
		schema = ""
	}
	defer d.leave(len(d.inlining))
	root := parseObject(schema)
	for root.values["$ref"] != "" {
		d.inline(root)
	}
	root.set("type", `"object"`)
	root.set("properties", parseObject(root.values["properties"]).String())
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		var branches []*object
		for _, branch := range elements(root.take(keyword)) {
			branches = append(branches, d.asObject(branch, depth+1))
		}
		if len(branches) > 0 {
			mergeProperties(root, branches)
			mergeRequired(root, branches, keyword == "allOf")
		}
	}
	for _, refused := range []string{"enum", "const", "not"} {
		root.take(refused)
	}
	return root
}

// mergeProperties gives root every branch's properties. One that the branches define differently becomes a union.
func mergeProperties(root *object, branches []*object) {
	properties := parseObject(root.values["properties"])
	variants, seen := map[string][]string{}, map[[2]string]bool{}
	for _, branch := range branches {
		for name, schema := range parseObject(branch.values["properties"]).members {
			if len(variants[name]) == 0 && properties.values[name] != "" || seen[[2]string{name, schema}] {
				continue // the root's own definition holds for every branch
			}
			seen[[2]string{name, schema}], variants[name] = true, append(variants[name], schema)
			properties.set(name, schema)
		}
	}
	for name, schemas := range variants {
		if len(schemas) > 1 {
			properties.set(name, `{"anyOf":`+array(schemas)+`}`)
		}
	}
	root.set("properties", properties.String())
}

// mergeRequired adds to root's required names those that every branch requires, or any branch if all must hold.
func mergeRequired(root *object, branches []*object, allHold bool) {
	required := elements(root.values["required"])
	votes := map[string]int{}
	for _, name := range required {
		votes[name] = len(branches) // already past the count that would add it
	}
	for _, branch := range branches {
		for _, name := range elements(branch.values["required"]) {
			if votes[name]++; allHold && votes[name] == 1 || !allHold && votes[name] == len(branches) {
				required = append(required, name)
			}
		}
	}
	if len(required) > 0 {
		root.set("required", array(required))
	}
}

// rewrite removes what strict providers refuse from a schema, or from each of a list of schemas.
func (d *schemaDocument) rewrite(schema string, depth int) string {
	nested := func(_, schema string) string { return d.rewrite(schema, depth+1) }
	switch {
	case schema[0] != '{' && schema[0] != '[':
		return schema
	case depth > maxDepth:
		return "{}"
	case schema[0] == '[':
		return mapValues(schema, nested)
	}
	defer d.leave(len(d.inlining))
	o := parseObject(schema)
	for o.values["$ref"] != "" {
		ref := unquote(o.values["$ref"])
		defined := (strings.HasPrefix(ref, "#/$defs/") || strings.HasPrefix(ref, "#/definitions/")) && d.resolve(ref) != ""
		if defined && len(o.keys) == 1 {
			return o.String()
		}
		if !d.inline(o) && defined {
			return `{"$ref":` + turn.Quote(ref) + `}` // the structure matters more than what stood beside it
		}
	}
	for keyword, value := range o.members {
		switch keyword {
		case "encrypted", "defer_loading", "external_web_access":
			d.encrypted = d.encrypted || keyword == "encrypted" && value == "true"
			o.take(keyword)
		case "type", "required", "description":
			if value == "null" {
				o.take(keyword)
			}
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			if value[0] != '{' {
				value = "{}"
			}
			o.set(keyword, mapValues(value, nested))
		case "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames",
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			o.set(keyword, nested(keyword, value))
		}
	}
	return o.String()
}

// inline replaces o's reference by the keywords of its target, under o's own. It only removes a reference that
// leads nowhere, round a cycle or past the limits, and then reports false.
func (d *schemaDocument) inline(o *object) bool {
	ref := unquote(o.take("$ref"))
	target := d.resolve(ref)
	if target == "" || len(target) > d.budget || len(d.inlining) > maxDepth || slices.Contains(d.inlining, ref) {
		return false
	}
	d.budget -= len(target)
	d.inlining = append(d.inlining, ref)
	for keyword, value := range parseObject(target).members {
		o.set(keyword, cmp.Or(o.values[keyword], value))
	}
	return true
}

func (d *schemaDocument) leave(enclosing int) { d.inlining = d.inlining[:enclosing] }

// resolve returns the schema that a local reference points to, or "".
func (d *schemaDocument) resolve(ref string) string {
	if ref == "#" {
		return d.source
	}
	cut := strings.LastIndexByte(ref, '/')
	if cut < 0 || strings.Count(ref, "/") > maxDepth {
		return ""
	}
	parent, step := ref[:cut], ref[cut+1:]
	if decoded, err := url.PathUnescape(step); err == nil {
		step = decoded
	}
	step = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	if d.children[parent] == nil {
		d.children[parent] = map[string]string{}
		for key, child := range gjson.Parse(d.resolve(parent)).ForEach {
			d.children[parent][key.String()] = child.Raw
		}
	}
	return d.children[parent][step]
}
