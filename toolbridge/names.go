package toolbridge

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
)

const maxNameSize = 64

// flatName is the tool's name as a plain function. A namespace is joined on with "__" where no other namespace
// and name could give the same result. Any other name ends in a hash.
func (id identity) flatName() string {
	name, ambiguous := id.name, false
	if id.namespace != "" {
		name = id.namespace + "__" + id.name
		ambiguous = strings.HasSuffix(id.namespace, "_") || strings.Contains(id.name, "__")
	}
	if ambiguous || !isSafe(name, maxNameSize) {
		return id.hashedName(name)
	}
	return name
}

// hashedName makes name safe, and unique by a hash of the tool. A long name is shortened in the middle.
func (id identity) hashedName(name string) string {
	const head, tail = 18, 36
	hash := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", id.namespace, id.name, name))
	name = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !isSafeByte(byte(r)) {
			return '_'
		}
		return r
	}, name)
	if len(name) > head+1+tail {
		name = name[:head] + "_" + name[len(name)-tail:]
	}
	return fmt.Sprintf("%s_%x", name, hash[:4])
}

// isSafe reports whether every provider takes s as a name or an id.
func isSafe(s string, maxSize int) bool {
	for i := range len(s) {
		if !isSafeByte(s[i]) {
			return false
		}
	}
	return s != "" && len(s) <= maxSize
}

func isSafeByte(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '-'
}

// find returns the tool that a model means by name, or nil. Another spelling counts only if it fits one tool.
func (b *Toolbox) find(name string) *entry {
	if i, known := b.byName[name]; known {
		return &b.entries[i]
	}
	if name = fold(bareName(name)); name == "" {
		return nil
	}
	if slices.ContainsFunc(b.held, func(t *tool) bool { return fold(t.name) == name }) {
		b.release(1)
	}
	for _, spell := range []func(*entry) string{
		func(e *entry) string { return e.flat },
		func(e *entry) string { return e.namespace + e.name },
		func(e *entry) string { return strings.TrimPrefix(e.namespace, codexwords.NamespaceMCPPrefix) + e.name },
		func(e *entry) string { return e.name },
	} {
		var found *entry
		for i := range b.entries {
			if e := &b.entries[i]; fold(spell(e)) == name {
				if found != nil {
					return nil
				}
				found = e
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

var (
	// Chat templates put tools in a namespace of their own, which models then write too.
	namePrefix = lazy.Regexp(`^\s*(?:to=|<[^<>]*>\s*|<?function=|functions_|(?:functions?|tools?|call|default|default_api|api|codex|repo_browser|assistant)(?:[.:/]+|__))+`)

	// After the name may stand the call's number, a tag or token that the server left in, or Harmony's channel.
	nameSuffix = lazy.Regexp(`(?s)(?::\d+|[<>({\n].*|commentary|analysis| json)$`)
)

// bareName removes what servers and chat templates leave around a tool's name.
func bareName(name string) string {
	name = nameSuffix().ReplaceAllString(namePrefix().ReplaceAllString(name, ""), "")
	if half := name[:len(name)/2]; name == half+half { // it was streamed twice
		return half
	}
	return name
}

// fold removes the differences of case and punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
