package toolbridge

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
	"codex-adapter/internal/workspace"
)

// Models that were trained in other harnesses call those harnesses' tools for reading, searching and listing. The
// adapter does not offer such tools, but it turns their calls into commands, which Codex runs in its sandbox.

// lookupKind is what such a call does.
type lookupKind uint8

const (
	readsFile lookupKind = iota + 1
	searchesText
	findsFiles
	listsFolder
)

// lookupTools holds the names of those tools, after fold.
var lookupTools = map[string]lookupKind{
	"read": readsFile, "readfile": readsFile, "viewfile": readsFile, "view": readsFile, "openfile": readsFile, "cat": readsFile,
	"grep": searchesText, "grepsearch": searchesText, "grepfiles": searchesText, "searchfilecontent": searchesText, "ripgrep": searchesText, "rg": searchesText,
	"glob": findsFiles, "globfilesearch": findsFiles, "find": findsFiles, "findfiles": findsFiles,
	"ls": listsFolder, "list": listsFolder, "listdir": listsFolder, "listdirectory": listsFolder, "listfiles": listsFolder,
}

// searchOutput is what a search prints.
type searchOutput uint8

const (
	matchingLines searchOutput = iota
	matchingFiles
	matchCounts
)

// lookup is one such call, whatever its harness names the arguments.
type lookup struct {
	kind    lookupKind
	path    string
	pattern string   // a regular expression, for searchesText
	globs   []string // the files to search or find, each relative to path and without braces

	// skip and limit choose lines of the file or of the output. A limit of zero means all.
	skip, limit int

	output                         searchOutput
	before, after                  int // lines around a match
	ignoreCase, literal, multiline bool
}

// lookupShells has the function that writes a command for each shell that a thread may name.
var lookupShells = map[string]func(lookup) (string, error){
	"bash": posixCommand, "zsh": posixCommand, "sh": posixCommand, "powershell": powerShellCommand, "pwsh": powerShellCommand,
}

// lookupKindOf returns what the tool of this name does in other harnesses, or zero.
func lookupKindOf(name string) lookupKind {
	if !isSafe(name, maxNameSize) { // providers get the name back with the history
		return 0
	}
	if slices.Contains(editorAliases, fold(name)) { // its edits have been taken already, which leaves "view"
		return readsFile
	}
	return lookupTools[fold(name)]
}

// errOtherTool means that a call has an argument that no known tool of its name takes, so it may mean a deferred tool.
var errOtherTool = errors.New("the call is not in the shape of a known tool")

// restoreLookup turns a call that reads, searches or lists into one of Codex's. It reports false for any other call,
// and where the thread names no shell that the adapter can write for.
func (b *Toolbox) restoreLookup(call turn.Call, arguments string) (restored turn.ToolCall, isLookup bool, err error) {
	name, kind := bareName(call.Name), lookupKindOf(bareName(call.Name))
	if kind == 0 || !b.has(shellIdentity) || hasHalfPair(arguments) || repeatsKey(arguments) {
		return restored, false, nil
	}
	write := lookupShells[workspace.Shell(b.items)]
	wanted, err := readLookup(kind, arguments)
	if write == nil || errors.Is(err, errOtherTool) {
		return restored, false, nil
	}
	if err == nil {
		restored, err = b.lookupCall(wanted, write)
	}
	if err != nil {
		return restored, true, slipf(slipArgumentsWrong, "%s was not run: %.300s. Use %s to read, list and search files.", name, err.Error(), codexwords.ToolShell)
	}
	b.drafts.endJoining()
	restored = b.scriptIfNested(restored)
	restored.Written, restored.State = &turn.Call{Name: name, Arguments: arguments}, call.State
	return restored, true, nil
}

// lookupCall returns the call that shows an image, or else the command that write makes.
func (b *Toolbox) lookupCall(l lookup, write func(lookup) (string, error)) (turn.ToolCall, error) {
	callOf := func(name, key, value string) turn.ToolCall {
		return turn.ToolCall{Type: turn.ItemFunctionCall, Name: name, Arguments: `{"` + key + `":` + turn.Quote(value) + `}`}
	}
	if l.kind == readsFile && slices.Contains(imageExtensions, strings.ToLower(path.Ext(l.path))) {
		if !b.hasName(imageName) {
			return turn.ToolCall{}, errors.New("the file is an image, and you have no tool that shows one")
		}
		return callOf(imageName, codexwords.ArgImagePath, l.path), nil
	}
	command, err := write(l)
	return callOf(codexwords.ToolShell, codexwords.ArgCommand, command), err
}

var imageExtensions = []string{".png", ".jpg", ".jpeg", ".gif", ".webp"}

// lookupArguments hands out a call's arguments by their names after fold, and keeps the first fault in them.
type lookupArguments struct {
	unread map[string]gjson.Result
	err    error
}

func (a *lookupArguments) fail(problem string) { a.err = cmp.Or(a.err, errors.New(problem)) }

// take returns the one value that the call gives under any of these names, or "".
func (a *lookupArguments) take(names ...string) (text string) {
	for _, name := range names {
		value := a.unread[name]
		delete(a.unread, name)
		switch given := value.String(); {
		case value.Type == gjson.JSON || strings.ContainsRune(given, 0):
			a.fail("its argument " + turn.Quote(name) + " must be one plain value")
		case text != "" && given != "" && given != text:
			a.fail("it gives one argument twice, with different values")
		default:
			text = cmp.Or(text, given)
		}
	}
	return text
}

func (a *lookupArguments) count(names ...string) int {
	number, err := strconv.ParseUint(wholeNumber(cmp.Or(a.take(names...), "0")), 10, 30)
	if err != nil {
		a.fail("its argument " + turn.Quote(names[0]) + " must be a whole number, and not negative")
	}
	return int(number)
}

func (a *lookupArguments) flag(unset bool, names ...string) bool {
	on, err := strconv.ParseBool(cmp.Or(a.take(names...), strconv.FormatBool(unset)))
	if err != nil {
		a.fail("its argument " + turn.Quote(names[0]) + " must be true or false")
	}
	return on
}

// readLookup reads a call's arguments. None is dropped unless it is only a remark.
func readLookup(kind lookupKind, arguments string) (lookup, error) {
	a := lookupArguments{unread: map[string]gjson.Result{}}
	for key, value := range gjson.Parse(arguments).ForEach {
		if value.Type != gjson.Null && value.Raw != "[]" && !slices.Contains(remarks, fold(key.Str)) {
			a.unread[fold(key.Str)] = value
		}
	}
	l := lookup{kind: kind, path: a.take("path", "filepath", "file", "filename", "targetfile", "absolutepath",
		"dir", "dirpath", "directory", "directorypath", "targetdirectory", "relativeworkspacepath")}
	switch kind {
	case readsFile:
		l.readRange(&a)
	case searchesText:
		l.readSearch(&a)
	case findsFiles:
		l.limit = a.count("limit", "headlimit", "maxresults")
		l.readFind(&a)
	case listsFolder:
		l.limit = a.count("limit")
		if a.flag(false, "recursive") {
			l.kind, l.globs = findsFiles, []string{"**/*"}
		}
	}
	if len(a.unread) > 0 {
		return l, errOtherTool
	}
	l.path = cmp.Or(l.path, ".")
	return l, a.err
}

// readRange reads which lines are wanted. Most harnesses count them from 1, and the others begin at 0.
func (l *lookup) readRange(a *lookupArguments) {
	if l.path == "" {
		a.fail(`its argument "path" is missing`)
	}
	if a.unread["command"].Str == "view" {
		a.take("command")
	}
	if lines := a.unread["viewrange"].Array(); len(lines) == 2 {
		delete(a.unread, "viewrange")
		a.unread["startline"] = lines[0]
		if lines[1].Int() != -1 { // which stands for the end of the file
			a.unread["endline"] = lines[1]
		}
	}
	l.skip = max(a.count("offset", "startline", "linestart", "lineoffset", "startlineoneindexed")-1, 0)
	l.limit = a.count("limit", "nlines", "numlines", "maxlines")
	if last := a.count("endline", "lineend", "endlineoneindexedinclusive"); last > l.skip {
		l.limit = last - l.skip
	} else if last > 0 {
		a.fail("its last line comes before its first")
	}
	if a.flag(false, "shouldreadentirefile") {
		l.skip, l.limit = 0, 0
	}
}

var searchOutputs = map[string]searchOutput{"": matchingLines, "content": matchingLines,
	"files_with_matches": matchingFiles, "count": matchCounts, "count_matches": matchCounts}

func (l *lookup) readSearch(a *lookupArguments) {
	if l.pattern = a.take("pattern", "query", "regex"); l.pattern == "" {
		a.fail(`its argument "pattern" is missing`)
	}
	var known bool
	if l.output, known = searchOutputs[a.take("outputmode")]; !known {
		a.fail(`its "output_mode" must be content, files_with_matches or count`)
	}
	around := a.count("context", "c", "contextlines")
	before, after := cmp.Or(a.count("before", "b", "beforecontext"), around), cmp.Or(a.count("after", "a", "aftercontext"), around)
	if l.output == matchingLines {
		l.before, l.after = before, after
	}
	l.skip, l.limit = a.count("offset"), a.count("limit", "headlimit", "maxresults")
	l.ignoreCase = a.flag(false, "i", "ignorecase", "caseinsensitive")
	l.ignoreCase = !a.flag(true, "casesensitive") || l.ignoreCase
	l.literal = a.flag(false, "literal", "fixedstrings")
	l.literal = !a.flag(true, "isregexp", "isregex") || l.literal
	l.multiline = a.flag(false, "multiline")
	a.take("n", "linenumber", "linenumbers") // lines are always numbered

	glob := a.take("glob", "include", "includepattern", "filepattern")
	if fileType := a.take("type"); fileType != "" {
		if glob != "" || fileTypes[fileType] == "" {
			a.fail(`give the files to search as a "glob" alone, without a "type"`)
		}
		glob = "*.{" + fileTypes[fileType] + "}"
	}
	if glob != "" {
		for _, one := range expandGlob(glob, a) {
			l.globs = append(l.globs, "**/"+strings.TrimPrefix(one, "**/"))
		}
	}
}

// readFind moves the folders with which a glob begins into the path, so that only those are walked. A glob without a
// slash matches at any depth, as it does in most harnesses.
func (l *lookup) readFind(a *lookupArguments) {
	glob := a.take("pattern", "glob", "globpattern")
	if glob == "" {
		a.fail(`its argument "pattern" is missing`)
	}
	if len(glob) > 2 && glob[1:3] == `:\` { // an absolute path on Windows
		glob = strings.ReplaceAll(glob, `\`, "/")
	}
	var folders string
	if !globList().MatchString(glob) { // the first glob's folders do not hold for the others
		folders = glob[:strings.LastIndexByte(glob[:strings.IndexAny(glob+"*", `*?[{\`)], '/')+1]
	}
	if l.path == "" || path.IsAbs(folders) || strings.HasPrefix(folders, "~/") || strings.Index(folders, ":/") == 1 {
		l.path = folders
	} else {
		l.path = strings.TrimSuffix(l.path, "/") + "/" + folders
	}
	for _, one := range expandGlob(cmp.Or(glob[len(folders):], "*"), a) {
		if folders == "" && !strings.Contains(one, "/") {
			one = "**/" + one
		}
		l.globs = append(l.globs, one)
	}
}
