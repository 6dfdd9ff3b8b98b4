package dialect

import (
	"slices"

	"codex-adapter/internal/schema"
	"codex-adapter/internal/turn"
)

// functionSpelling is how an API spells a function: what opens it, the name of its schema, and what closes it.
type functionSpelling struct{ start, schema, end string }

var chatFunction = functionSpelling{`{"type":"function","function":{`, "parameters", "}}"}

// functions writes each function as an element of a list.
func (r *body) functions(list []turn.Function, spelling functionSpelling) *body {
	for i := range list {
		f := &list[i]
		r.next(spelling.start).raw(`"name":"`).raw(f.Name).raw(`","description":`).quoted(f.Description)
		r.raw(`,"`).raw(spelling.schema).raw(`":`)
		switch {
		case r.target.Quirks.PlainSchemas, r.target.Quirks.DropsKeywords && schema.Composed(f.Parameters):
			r.raw(schema.Plain(f.Parameters))
		case r.target.Quirks.NeedsTypes:
			r.raw(schema.Typed(string(f.Parameters)))
		default:
			r.bytes(f.Parameters)
		}
		r.raw(spelling.end)
	}
	return r
}

// splitFunctions returns the functions that stand at the top of the prompt, and those that the provider is to show
// only where a search loaded them. That keeps the prompt's start, and so its cache, as it was before the search.
func (r *body) splitFunctions() (fixed, deferred []turn.Function) {
	all := r.prompt.Functions
	if len(all) == 0 || !all[len(all)-1].Loaded || !r.target.Quirks.DefersTools || r.target.refuses("defer_loading") {
		return all, nil
	}
	placed := map[string]bool{}
	for _, message := range r.prompt.Messages {
		for i := range message.Blocks {
			for _, name := range message.Blocks[i].Loads {
				placed[name] = true
			}
		}
	}
	for _, f := range all {
		if f.Loaded && placed[f.Name] {
			deferred = append(deferred, f)
		} else {
			fixed = append(fixed, f)
		}
	}
	if len(fixed) == 0 { // Anthropic refuses a list in which every tool is deferred
		return all, nil
	}
	return fixed, deferred
}

// loadedBy returns those of the deferred functions that a result loads.
func loadedBy(result *turn.Block, deferred []turn.Function) []turn.Function {
	if len(result.Loads) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(deferred), func(f turn.Function) bool { return !slices.Contains(result.Loads, f.Name) })
}
