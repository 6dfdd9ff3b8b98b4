package toolbridge

import (
	"fmt"
	"strconv"
	"strings"

	"codex-adapter/internal/lazy"
)

// posixCommand writes a lookup for sh, bash and zsh, with the options that GNU's and BSD's programs share.
func posixCommand(l lookup) (string, error) { //nolint:unparam // lookupShells fixes the signature, and PowerShell can fail
	var command string
	switch l.kind {
	case readsFile:
		if l.skip+l.limit == 0 {
			return "cat " + posixPath(l.path), nil
		}
		return l.sedRange() + " " + posixPath(l.path), nil
	case listsFolder:
		command = "ls -Ap " + posixPath(l.path)
	case findsFiles:
		command = l.find() + " -print"
	case searchesText:
		// Most ways of installing Codex bring ripgrep, but not all. It is faster, and leaves out what git ignores.
		command = "if command -v rg >/dev/null; then " + l.ripgrep() + "; else " + l.grep() + "; fi"
	}
	if l.skip+l.limit > 0 {
		command += " | " + l.sedRange()
	}
	return command, nil
}

var needsNoQuotes = lazy.Regexp(`^[\w./-]+$`)

func posixQuote(text string) string {
	if needsNoQuotes().MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// operand keeps a path from being read as an option, or as an operator of find.
func operand(path string) string {
	if strings.ContainsAny(path[:1], "-!(),") {
		return "./" + path
	}
	return path
}

// posixPath quotes a path. Only a leading "~/" is left to the shell, since other harnesses take it for the home folder.
func posixPath(path string) string {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome || path == "~" {
		if !inHome || rest == "" {
			return "~/"
		}
		return "~/" + posixQuote(rest)
	}
	return posixQuote(operand(path))
}

func (l lookup) sedRange() string {
	last := "$"
	if l.limit > 0 {
		last = strconv.Itoa(l.skip + l.limit)
	}
	return fmt.Sprintf("sed -n '%d,%sp'", l.skip+1, last)
}

// find returns a find command that still lacks its action.
func (l lookup) find() string {
	root := l.path
	if trimmed := strings.TrimRight(root, "/"); trimmed != "" {
		root = trimmed
	}
	command := "find -H " + posixPath(root)
	prefix := literalExpression(strings.TrimSuffix(operand(root), "/"))
	if rest, inHome := strings.CutPrefix(root+"/", "~/"); inHome {
		prefix = ".*" + literalExpression(strings.TrimSuffix("/"+rest, "/"))
	}
	for _, folder := range l.skippedFolders() {
		if !strings.HasSuffix(root, folder) {
			command += " -name " + folder + " -prune -o"
		}
	}
	command += " -type f"
	var tests []string
	for _, glob := range l.globs {
		expression := globExpression(glob, `\([^/]*/\)*`)
		if l.kind == findsFiles { // a search's path may itself be the file
			expression = prefix + "/" + expression
		}
		tests = append(tests, "-regex "+posixQuote(expression))
	}
	if len(tests) > 0 {
		command += ` \( ` + strings.Join(tests, " -o ") + ` \)`
	}
	return command
}

// searchOptions returns the options that ripgrep and grep share.
func (l lookup) searchOptions() string {
	options := [...]string{matchingLines: " -Hn", matchingFiles: " -l", matchCounts: " -Hc"}[l.output]
	if l.ignoreCase {
		options += " -i"
	}
	if l.literal {
		options += " -F"
	}
	if l.before+l.after > 0 {
		options += fmt.Sprintf(" -B %d -A %d", l.before, l.after)
	}
	return options
}

func (l lookup) ripgrep() string {
	command := "rg --no-config --no-heading --hidden" + l.searchOptions()
	if l.multiline {
		command += " -U --multiline-dotall"
	}
	if l.skip > 0 { // the order must be the same for each page
		command += " --sort path"
	}
	for _, glob := range l.globs {
		command += " -g " + posixQuote(glob)
	}
	for _, folder := range l.skippedFolders() {
		command += " -g '!" + folder + "'"
	}
	return command + " -e " + posixQuote(l.pattern) + " " + posixPath(l.path)
}

func (l lookup) grep() string {
	options, pattern, possible := l.searchOptions(), l.pattern, true
	if !l.literal {
		if rest, found := strings.CutPrefix(pattern, "(?i)"); found {
			options, pattern = options+" -i", rest
		}
		options += " -E"
		pattern, possible = extendedExpression(pattern)
	}
	if !possible || l.multiline || strings.Contains(pattern, "\n") { // grep would take each line for a pattern of its own
		return "echo 'This search needs ripgrep, which is not installed. Use a simpler pattern, on one line.' >&2; false"
	}
	command := l.find() + " -exec grep -I" + options + " -e " + posixQuote(pattern) + " {} +"
	if l.output == matchCounts {
		command += " | grep -v ':0$'"
	}
	return command
}

var (
	// expressionToken matches a class in brackets, an escape, the start of a special group, or a lazy repetition.
	expressionToken = lazy.Regexp(`(?s)\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\\.|\(\?:?|[*+?}]\?`)
	escapeInClass   = lazy.Regexp(`(?s)\\.`)

	classEscapes = map[string]string{`\d`: "0-9", `\w`: "[:alnum:]_", `\s`: "[:space:]", `\t`: "\t"}
)

// extendedExpression rewrites ripgrep's regular expression for grep -E. It reports false if grep has no equivalent.
func extendedExpression(pattern string) (string, bool) {
	possible := true
	rewritten := expressionToken().ReplaceAllStringFunc(pattern, func(token string) string {
		switch {
		case token[0] == '[':
			var dash string // which is itself only at the end
			class := escapeInClass().ReplaceAllStringFunc(token[:len(token)-1], func(escape string) string {
				if members, known := classEscapes[escape]; known {
					return members
				}
				if escape == `\-` {
					dash = "-"
					return ""
				}
				possible = possible && strings.Contains(`.\/"'(){}*+?|$`, escape[1:])
				return escape[1:]
			})
			return class + dash + "]"
		case classEscapes[token] != "":
			return "[" + classEscapes[token] + "]"
		case token == `\D` || token == `\W` || token == `\S`:
			return "[^" + classEscapes[strings.ToLower(token)] + "]"
		case token == "(?":
			possible = false
		case token[0] != '\\': // a plain group and a greedy repetition match the same lines
			return token[:1]
		case fold(token) != "":
			possible = possible && (token == `\b` || token == `\B`)
		case !strings.Contains(`.[]\(){}*+?|^$<>`, token[1:]):
			return token[1:]
		}
		return token
	})
	return rewritten, possible
}
