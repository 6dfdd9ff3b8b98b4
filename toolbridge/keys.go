package toolbridge

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// synonyms holds other harnesses' words for the arguments of Codex's tools and the adapter's, after fold.
var synonyms = map[string]string{
	"q": "query", "command": codexwords.ArgCommand, "commandline": codexwords.ArgCommand,
	"cwd": codexwords.ArgDirectory, "dir": codexwords.ArgDirectory, "directory": codexwords.ArgDirectory,
	"dirpath": codexwords.ArgDirectory, "workingdir": codexwords.ArgDirectory, "workingdirectory": codexwords.ArgDirectory,
	"file": "path", "filepath": "path", "filename": "path", "targetfile": "path", "absolutepath": "path",
	"old": "old_string", "oldstr": "old_string", "oldtext": "old_string", "oldcontent": "old_string", "search": "old_string", "find": "old_string",
	"new": "new_string", "newstr": "new_string", "newtext": "new_string", "newcontent": "new_string", "replace": "new_string", "replacement": "new_string",
	"allowmultiple": "replace_all",
	"contents":      "content", "filetext": "content", "filecontent": "content", "text": "content",
}

var (
	// wrapperKeys are those under which a model or a server nests the real arguments.
	wrapperKeys = []string{"arguments", "args", "parameters", "params", "input", "properties", "kwargs", "toolinput"}

	// remarks are arguments of other harnesses' tools that do not change what a call does to files.
	remarks = []string{"description", "explanation", "instruction", "reason", "title", "timeout", "timeoutms", "requiresapproval", "securityrisk",
		codexwords.ArgJustification, "linecount"}

	// defaults are arguments of other harnesses' tools, with the value that asks for what the edit tools do anyway.
	defaults = map[string]string{"expectedreplacements": "1", "overwrite": "true", "encoding": `"utf-8"`}
)

// fitKeys takes the arguments out of a wrapper, and gives them the names that the tool declares.
func fitKeys(arguments string, t *tool, done *repairs) string {
	properties := gjson.GetBytes(t.function.Parameters, "properties")
	declared, o := rawjson.ParseObject(properties.Raw), rawjson.ParseObject(arguments)
	if !slices.ContainsFunc(o.Keys, func(key string) bool { return declared.Values[key] == "" }) || len(declared.Keys) == 0 && !t.isCodexs() {
		return arguments
	}
	const maxWrappers = 4
	for range maxWrappers {
		inner := unwrapArguments(o, declared, t)
		if inner == "" {
			break
		}
		o = rawjson.ParseObject(inner)
		done.note(repairWrapper)
	}
	byFold := make(map[string]string, len(declared.Keys))
	for _, key := range declared.Keys {
		byFold[fold(key)] = key
	}
	for _, key := range slices.Clone(o.Keys) {
		proper := byFold[fold(key)]
		if proper == "" && t.isCodexs() {
			proper = synonyms[fold(key)]
		}
		if declared.Values[key] == "" && declared.Values[proper] != "" && (o.Values[proper] == "" || o.Values[proper] == o.Values[key]) {
			o.Set(proper, o.Take(key))
			done.note(repairKey)
		}
	}
	return o.String()
}

// isCodexs reports whether the tool is Codex's or the adapter's own, whose meaning is known. Any other judges its
// arguments itself.
func (t *tool) isCodexs() bool {
	known := []string{shellName, codexwords.ToolStdin, imageName, toolSearchTool}
	return t == editTool || t == writeTool || t.kind == turn.ItemWebSearchCall || t.namespace == "" && slices.Contains(known, t.name)
}

// unwrapArguments returns the object inside {"arguments": ...}, which may also repeat the tool's name, or "".
func unwrapArguments(o, declared *rawjson.Object, t *tool) (inner string) {
	for key, value := range o.Members {
		text := rawjson.Unquote(value)
		switch {
		case declared.Values[key] != "":
			return ""
		case key == "name" && strings.HasSuffix(fold(text), fold(t.name)):
		case inner != "" || !slices.Contains(wrapperKeys, fold(key)) && key != t.function.Name:
			return ""
		case value[0] == '{':
			inner = value
		case firstByte(text) == "{" && isJSON(text):
			inner = strings.TrimSpace(text)
		default:
			return ""
		}
	}
	return inner
}

// checkArguments tells the model what one of Codex's own tools lacks. If strict, an argument that the tool does not
// declare is a slip too, since leaving it out could change the call's meaning.
func checkArguments(arguments string, t *tool, strict bool) error {
	o := rawjson.ParseObject(arguments)
	for _, key := range gjson.GetBytes(t.function.Parameters, "required").Array() {
		if value := o.Values[key.Str]; value == "" || strict && value == "null" {
			return wrongArguments(t, slipArgumentsWrong, "its argument "+turn.Quote(key.Str)+" is missing")
		}
	}
	if !strict {
		return nil
	}
	declared := rawjson.ParseObject(gjson.GetBytes(t.function.Parameters, "properties").Raw)
	for key, value := range o.Members {
		switch kind := gjson.Get(declared.Values[key], "type").Str; {
		case value == "null" || value == "false" && kind != "string", kind == "" && strings.EqualFold(value, defaults[fold(key)]):
		case kind == "" && !slices.Contains(remarks, fold(key)):
			return wrongArguments(t, slipArgumentsWrong, "it has no argument "+turn.Quote(key))
		case kind == "string" && value[0] != '"' || kind == "boolean" && value != "true":
			return wrongArguments(t, slipArgumentsWrong, "its argument "+turn.Quote(key)+" must be a "+kind)
		}
	}
	return nil
}

// repeatsKey reports whether an object has two values for one key, as when a model packs two edits into one call.
func repeatsKey(object string) bool {
	seen := map[string]string{}
	for key, value := range gjson.Parse(object).ForEach {
		if earlier, ok := seen[key.Str]; ok && earlier != value.Raw {
			return true
		}
		seen[key.Str] = value.Raw
	}
	return false
}

func wrongArguments(t *tool, name, problem string) *Slip {
	return slipf(name, "%s was not run: %.300s. Call it again with one JSON object of this schema: %.2000s", t.function.Name, problem, string(t.function.Parameters))
}

var (
	posixShell = lazy.Regexp(`^(/usr)?(/bin/)?(ba|z)?sh$`)
	plainWord  = lazy.Regexp(`^[\w./:=+-]+$`)
	operator   = lazy.Regexp(`^\d?[|&;<>]+\d?$`)
)

// commandLine writes a list of words, which Codex's earlier shell tool took, as the line that does the same.
func commandLine(list gjson.Result) (string, bool) {
	var words []string
	for _, word := range list.Array() {
		if word.Type != gjson.String {
			return "", false
		}
		words = append(words, word.Str)
	}
	switch {
	case len(words) == 1:
		return words[0], true
	case len(words) == 3 && posixShell().MatchString(words[0]) && (words[1] == "-c" || words[1] == "-lc"):
		return words[2], true
	case len(words) == 2 && words[0] == patchTool && !strings.Contains(words[1], "\nEOF"):
		return patchTool + " <<'EOF'\n" + strings.TrimSuffix(words[1], "\n") + "\nEOF", true
	}
	for i, word := range words {
		// Shells differ in how they escape a quotation mark, and an operator may or may not be meant as one.
		if strings.Contains(word, "'") || operator().MatchString(word) {
			return "", false
		}
		if !plainWord().MatchString(word) {
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " "), len(words) > 0
}
