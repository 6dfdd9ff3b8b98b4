package toolbridge

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
	"codex-adapter/internal/turn"
)

// The adapter may not read a file that is outside the workspace or on another machine. The model can still print it,
// under Codex's own sandbox and approvals, and its edits are then checked against that output.

var (
	catCommand = lazy.Regexp(`^cat +(?:-- +)?(?:([^\s'"\\$~*?\[;&|<>(){}\x60-][^\s'"\\$*?\[;&|<>(){}\x60]*)|'([^'\n]+)'|"([^"\\$\x60\n]+)") *$`)
	plainPath  = lazy.Regexp(`^[\w./][\w./+-]*$`)
)

// printCommand returns the command that the model is asked to print a file with.
func printCommand(path string) string {
	switch {
	case plainPath().MatchString(path):
		return "cat " + path
	case strings.Contains(path, "'") && !strings.ContainsAny(path, "\"\\$`"):
		return `cat "` + path + `"`
	}
	return "cat '" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

// printed returns a file's text if a command printed all of it, and nothing since then can have changed it.
func (d *drafts) printed(path string) (string, bool) {
	name, results := d.resolve(path), map[string][]turn.Part{}
	for _, item := range slices.Backward(d.history) {
		switch arguments, isCommand := commandArguments(item); {
		case item.Type == turn.ItemFunctionOutput:
			results[item.CallID] = item.Parts
		case item.Type == turn.ItemCustomOutput && len(item.Parts) > 0:
			results[item.CallID] = item.Parts[1:] // what a script prints follows a header of Codex's
		case isCommand:
			values := gjson.GetMany(arguments, codexwords.ArgCommand, codexwords.ArgDirectory, codexwords.ArgTerminal)
			match := catCommand().FindStringSubmatch(values[0].Str)
			// A terminal would change the line ends.
			if match != nil && !values[2].Bool() && d.resolve(joinPaths(values[1].Str, cmp.Or(match[1:]...))) == name {
				return wholeOutput(results[item.CallID])
			}
			if match == nil && !onlyReads(values[0].Str) {
				return "", false
			}
		case item.Type == turn.ItemFunctionCall || item.Type == turn.ItemCustomCall || item.Role == turn.RoleUser:
			return "", false
		}
	}
	return "", false
}

// commandArguments returns the arguments of a call of the shell. A fallback for GPT makes that call from a script.
func commandArguments(item turn.Item) (arguments string, ok bool) {
	switch {
	case item.Type == turn.ItemFunctionCall && item.Name == codexwords.ToolShell && item.Namespace == "":
		return item.Arguments.String(), true
	case item.Type == turn.ItemCustomCall && item.Name == codexwords.ToolScript:
		return scriptedCommand(item.Arguments.String())
	}
	return "", false
}

// wholeOutput returns what a command printed, if it succeeded and Codex left nothing out. Codex states the size of
// the whole output in tokens of four bytes.
func wholeOutput(result []turn.Part) (string, bool) {
	const tokenSize = 4
	if len(result) != 1 {
		return "", false
	}
	header, output, found := strings.Cut(result[0].Text.String(), "\n"+codexwords.ResultOutput+"\n")
	lines, tokens := strings.Split(header, "\n"), strconv.Itoa((len(output)+tokenSize-1)/tokenSize)
	return output, found && slices.Contains(lines, codexwords.ResultExited+"0") && slices.Contains(lines, codexwords.ResultTokens+tokens) &&
		!strings.Contains(output, codexwords.ResultTruncated)
}
