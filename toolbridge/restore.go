package toolbridge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// The names of the repairs, as the journal shows them.
const (
	repairName         = "tool-name"
	repairAlias        = "tool-alias"
	repairLookup       = "tool-as-command"
	repairLoaded       = "tool-loaded"
	repairEmpty        = "arguments-empty"
	repairWrapper      = "arguments-wrapper"
	repairSyntax       = "arguments-syntax"
	repairRepeated     = "arguments-repeated"
	repairBlank        = "arguments-blank"
	repairKey          = "arguments-key"
	repairFloat        = "arguments-whole-float"
	repairType         = "arguments-type"
	repairPatchWrapper = "patch-wrapper"
	repairPatchMarkers = "patch-markers"
	repairPatchHunks   = "patch-hunk-headers"
	repairPatchAdded   = "patch-added-lines"
	repairPatchContext = "patch-context-lines"
	repairPatchUnified = "patch-unified-diff"
	repairPatchPlaced  = "patch-placed"
	repairPatchEdit    = "patch-as-edit"
)

// repairs lists what was repaired in one call, each kind once.
type repairs []string

func (r *repairs) note(name string) {
	if !slices.Contains(*r, name) {
		*r = append(*r, name)
	}
}

// Restore turns a model's call into Codex's form, and names the repairs that it made. A call that cannot be
// repaired with certainty gives a *Slip. The calls of one answer must come in order, since an edit builds on those
// before it.
func (b *Toolbox) Restore(call turn.Call) (turn.ToolCall, []string, error) {
	var done repairs
	b.drafts.calls++
	arguments, form := readArguments(call.Arguments, &done)
	target, chosen, err := b.choose(call.Name, arguments, form, &done)
	unloaded := isSlip(err, slipUnknownTool)
	if unloaded && form == jsonObject {
		if restored, isLookup, err := b.restoreLookup(call, arguments); isLookup {
			return restored, append(done, repairLookup), err
		}
	}
	if unloaded {
		done.note(repairLoaded)
		target = b.locate(bareName(call.Name))
	} else {
		arguments = chosen
	}
	if target == nil {
		if search, ok := b.searchInstead(call); ok && unloaded {
			b.drafts.endJoining()
			return search, done, nil
		}
		return turn.ToolCall{}, nil, err
	}
	restored, err := b.translate(target, arguments, form, &done)
	if err != nil {
		return turn.ToolCall{}, nil, err
	}
	if unloaded {
		b.loadLater(target)
	}
	if target != editTool && target != writeTool && !slices.Contains(done, repairPatchEdit) {
		b.drafts.endJoining()
	}
	restored = b.scriptIfNested(restored)
	if restored.Name != target.name || slices.Contains(done, repairPatchEdit) || slices.Contains(done, repairPatchPlaced) {
		restored.Written = &turn.Call{Name: target.function.Name, Arguments: arguments}
		if len(done) == 0 {
			restored.Written.Arguments = call.Arguments // with any white space around it
		}
		if form != jsonObject {
			restored.Written.Arguments = `{"input":` + turn.Quote(arguments) + `}`
		}
	}
	restored.State = call.State
	return restored, done, nil
}

// scriptIfNested turns a call into a script if Codex runs its tool only from one.
func (b *Toolbox) scriptIfNested(call turn.ToolCall) turn.ToolCall {
	if slices.ContainsFunc(b.nested, func(t *tool) bool { return t.identity == identity{call.Type, call.Namespace, call.Name} }) {
		return asScript(call)
	}
	return call
}

// translate gives a call of a known tool the form that Codex takes.
func (b *Toolbox) translate(target *tool, arguments string, form argumentForm, done *repairs) (turn.ToolCall, error) {
	restored := turn.ToolCall{Type: target.kind, Name: target.name, Namespace: target.namespace, PlainArguments: target.encrypted}
	switch {
	case form == cutOff:
		return restored, brokeOff(target.function.Name)
	case form == jsonObject && target.kind != turn.ItemToolSearchCall && hasHalfPair(arguments):
		return restored, wrongArguments(target, slipArgumentsInvalid, `a \u escape in its arguments is half of a surrogate pair`)
	case form == jsonObject && (target.isCodexs() || target.identity == patchIdentity) && repeatsKey(arguments):
		return restored, wrongArguments(target, slipArgumentsWrong, "it gives one argument twice, with different values")
	case target.identity == patchIdentity:
		return b.patchCall(arguments, form, done)
	case target.kind == turn.ItemCustomCall:
		restored.Arguments, b.drafts.unknown = customInput(arguments, form, done), true
		return restored, nil
	case target.kind == turn.ItemToolSearchCall:
		restored.Arguments = toolSearchArguments(fitArguments(arguments, form, target, done), form)
		return restored, nil
	case form != jsonObject:
		return restored, wrongArguments(target, slipArgumentsInvalid, whyNoObject(arguments))
	}

	restored.Type, restored.Arguments = turn.ItemFunctionCall, fitArguments(arguments, form, target, done)
	if target == editTool || target == writeTool {
		return b.editCall(target, restored.Arguments)
	}
	if target.isCodexs() {
		if err := checkArguments(restored.Arguments, target, slices.Contains(*done, repairAlias)); err != nil {
			return restored, err
		}
	}
	if target.kind == turn.ItemWebSearchCall {
		return asWebCall(target, restored.Arguments), nil
	}
	if target.identity == shellIdentity {
		return b.shellCall(restored, done)
	}
	b.drafts.unknown = b.drafts.unknown || target.name != imageName && target.name != codexwords.ToolPlan
	return restored, nil
}

// patchCommand matches the start of a command that Codex takes for a patch, and captures the directory that it names.
var patchCommand = lazy.Regexp(`^\s*(?:cd +(?:([^\s'"$~;&|\x60]+)|'([^'\n]+)'|"([^"$\x60\n]+)") *&& *)?apply_?patch\b`)

// shellCall notes that a command may change files. One that is only a patch is placed like any other.
func (b *Toolbox) shellCall(call turn.ToolCall, done *repairs) (turn.ToolCall, error) {
	command := gjson.Get(call.Arguments, codexwords.ArgCommand).Str
	if match := patchCommand().FindStringSubmatch(command); match != nil && b.has(patchIdentity) {
		var made repairs
		directory := joinPaths(gjson.Get(call.Arguments, codexwords.ArgDirectory).Str, cmp.Or(match[1:]...))
		patch, err := b.drafts.restorePatch(patchTool+command[len(match[0]):], wholeText, directory, &made)
		if slices.Contains(made, repairPatchPlaced) || err != nil && !isSlip(err, slipPatchInvalid) {
			done.note(repairPatchPlaced)
			return patchCall(patch), err
		}
	}
	b.drafts.unknown = b.drafts.unknown || !onlyReads(command)
	return call, nil
}

// Served reports whether the adapter runs this call itself. If so, it comes back with the function's own name and
// repaired arguments. A call that breaks off is left for Restore to report.
func (b *Toolbox) Served(call turn.Call) (turn.Call, bool) {
	found := b.find(call.Name)
	if found == nil || found.kind != turn.ItemWebSearchCall || b.searchesInCodex {
		return call, false
	}
	var done repairs
	arguments, form := readArguments(call.Arguments, &done)
	if form == cutOff {
		return call, false
	}
	return turn.Call{Name: found.name, Arguments: fitArguments(arguments, form, found.tool, &done), State: call.State}, true
}

// customInput takes a custom tool's text out of the arguments: "input", or else the only one.
func customInput(arguments string, form argumentForm, done *repairs) string {
	if form != jsonObject {
		return arguments
	}
	o := rawjson.ParseObject(arguments)
	input := o.Values["input"]
	if input == "" && len(o.Keys) == 1 {
		input = o.Values[o.Keys[0]]
		done.note(repairKey)
	}
	if !strings.HasPrefix(input, `"`) {
		return arguments
	}
	return rawjson.Unquote(input)
}

// toolSearchArguments writes the arguments afresh. They go into an event unquoted, where a line break, invalid
// UTF-8 or half a surrogate pair would make Codex lose the call.
func toolSearchArguments(arguments string, form argumentForm) string {
	if form != jsonObject {
		return `{"query":` + turn.Quote(arguments) + `}`
	}
	o := rawjson.ParseObject(arguments)
	query := turn.Quote(gjson.Parse(o.Values["query"]).String())
	if limit, err := strconv.Atoi(o.Values["limit"]); err == nil && limit > 0 {
		return fmt.Sprintf(`{"query":%s,"limit":%d}`, query, limit)
	}
	return `{"query":` + query + `}`
}
