package toolbridge

import (
	"slices"
	"strings"

	"codex-adapter/internal/lazy"
)

// fileTypes holds the extensions of the types of file that a search may name.
var fileTypes = map[string]string{
	"c": "c,h", "cpp": "cpp,cc,cxx,hpp,hh,h", "cs": "cs", "csharp": "cs", "css": "css,scss", "dart": "dart", "go": "go", "html": "html,htm",
	"java": "java", "js": "js,jsx,mjs,cjs,vue", "json": "json", "kotlin": "kt,kts", "lua": "lua", "markdown": "md,mdx", "md": "md,mdx", "php": "php",
	"py": "py,pyi", "python": "py,pyi", "rb": "rb", "ruby": "rb", "rs": "rs", "rust": "rs", "scala": "scala", "sh": "sh,bash,zsh", "sql": "sql",
	"svelte": "svelte", "swift": "swift", "toml": "toml", "ts": "ts,tsx,mts,cts", "tsx": "tsx", "typescript": "ts,tsx,mts,cts", "txt": "txt",
	"vue": "vue", "xml": "xml", "yaml": "yaml,yml",
}

var (
	innermostBraces = lazy.Regexp(`\{[^{}]*\}`)

	// globList matches several globs in one argument, as in "*.js, *.ts". Each has a star in its file's name, which
	// tells them from one glob with a space, such as "**/Screen Shot*".
	globList      = lazy.Regexp(`^[^, ]*\*[^, /]*(?:[, ]+[^, ]*\*[^, /]*)+$`)
	globSeparator = lazy.Regexp(`[, ]+`)

	globToken = lazy.Regexp(`(?s)\*\*/|\*\*$|\*+|\[[!^]?[\w.-]+\]|\\?.`)
)

// expandGlob returns the globs without braces that a glob stands for.
func expandGlob(glob string, a *lookupArguments) (globs []string) {
	const maxGlobs = 64
	for pending := []string{glob}; len(pending) > 0; pending = pending[1:] {
		next := strings.TrimPrefix(pending[0], "./")
		at := innermostBraces().FindStringIndex(next)
		switch {
		case len(pending)+len(globs) > maxGlobs:
			a.fail("its glob has too many alternatives")
			return nil
		case strings.HasPrefix(strings.TrimPrefix(next, "**/"), "!"):
			a.fail("a glob cannot exclude files here")
		case at != nil:
			for choice := range strings.SplitSeq(next[at[0]+1:at[1]-1], ",") {
				pending = append(pending, next[:at[0]]+choice+next[at[1]:])
			}
		case globList().MatchString(next):
			pending = append(pending, globSeparator().Split(next, -1)...)
		default:
			globs = append(globs, next)
		}
	}
	return globs
}

// globExpression writes a glob as a regular expression. Apart from a group, which is written as anyFolders, it uses
// only what find's dialects and .NET read alike.
func globExpression(glob, anyFolders string) string {
	return globToken().ReplaceAllStringFunc(glob, func(token string) string {
		switch {
		case token == "**/":
			return anyFolders
		case token == "**":
			return anyFolders + "[^/]*"
		case token[0] == '*':
			return "[^/]*"
		case token == "?":
			return "[^/]"
		case token[0] == '[' && len(token) > 1:
			return strings.Replace(token, "[!", "[^", 1)
		case token[0] == '\\' && len(token) > 1:
			token = token[1:]
		}
		return literalExpression(token)
	})
}

// literalExpression escapes text for those dialects. A backslash would make some characters special in one of them,
// so those stand in brackets.
var literalExpression = strings.NewReplacer(`\`, `\\`, ".", `\.`, "*", `\*`, "[", `\[`, "^", `\^`, "$", `\$`,
	"+", "[+]", "?", "[?]", "(", "[(]", ")", "[)]", "{", "[{]", "|", "[|]").Replace

// skippedFolders returns the folders below the path that are not looked into, unless a glob names them.
func (l lookup) skippedFolders() []string {
	return slices.DeleteFunc([]string{".git", "node_modules"}, func(folder string) bool {
		return slices.ContainsFunc(l.globs, func(glob string) bool { return strings.Contains(glob, folder+"/") })
	})
}
