// Package schema reads and rewrites the JSON Schemas of tools. It alone knows which keywords hold other schemas,
// and how references are followed.
//
// Safe and Typed rewrite a schema for strict providers. A Shape says which values a schema allows.
// An Answer checks a final answer against the schema of Codex's --output-schema.
package schema

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

const (
	// MaxDepth is how far schemas and arguments are followed. A schema that lies deeper accepts anything.
	MaxDepth = 32

	// Inlining references may add at most maxExpansion times a schema's own size.
	maxExpansion = 8
)

// Document is one tool's schema, with what is needed to follow its references.
type Document struct {
	source    string
	children  map[string]map[string]string // by reference, the members of each value that resolve has looked into
	inlining  []string                     // the references that enclose the current place
	budget    int                          // bytes that may still be inlined
	encrypted bool                         // some argument is declared as encrypted
	shapes    map[string]*Shape            // by schema
}

// NewDocument takes a schema that is valid JSON.
func NewDocument(schema turn.JSON) *Document {
	return &Document{
		source:   strings.TrimSpace(string(schema)),
		children: map[string]map[string]string{},
		inlining: []string{"#"},
		budget:   maxExpansion * len(schema),
	}
}

// Root returns the whole schema.
func (d *Document) Root() string { return d.source }

// holdsNamedSchemas reports whether a keyword's value is an object with a schema under each name.
func holdsNamedSchemas(keyword string) bool {
	switch keyword {
	case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
		return true
	}
	return false
}

// mapNested passes what is nested under one keyword through change, and returns the keyword's new value.
// change is given a schema or a list of schemas. A value that is only data, such as a default, is left alone.
func mapNested(keyword, value string, change func(name, nested string) string) string {
	switch keyword {
	case "items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames",
		"allOf", "anyOf", "oneOf", "not", "if", "then", "else":
		return change(keyword, value)
	}
	if holdsNamedSchemas(keyword) && value[0] == '{' {
		return rawjson.MapValues(value, change)
	}
	return value
}

// inline replaces o's reference by the keywords of its target; where both have a keyword, o's wins.
// A reference that leads nowhere, round a cycle or past the limits is just removed, and inline reports false.
func (d *Document) inline(o *rawjson.Object) bool {
	ref := rawjson.Unquote(o.Take("$ref"))
	target := d.resolve(ref)
	if target == "" || len(target) > d.budget || len(d.inlining) > MaxDepth || slices.Contains(d.inlining, ref) {
		return false
	}
	d.budget -= len(target)
	d.inlining = append(d.inlining, ref)
	for keyword, value := range rawjson.ParseObject(target).Members {
		o.Set(keyword, cmp.Or(o.Values[keyword], value))
	}
	return true
}

// leave forgets the references that were inlined since d.inlining had the given length.
func (d *Document) leave(enclosing int) { d.inlining = d.inlining[:enclosing] }

// resolve returns the schema that a local reference points to, or "".
func (d *Document) resolve(ref string) string {
	if ref == "#" {
		return d.source
	}
	cut := strings.LastIndexByte(ref, '/')
	if cut < 0 || strings.Count(ref, "/") > MaxDepth {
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
