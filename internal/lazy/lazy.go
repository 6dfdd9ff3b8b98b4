// Package lazy keeps work out of start-up, which every command pays for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles pattern when it is first called.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// rare holds the compiled patterns of RareRegexp, by their text.
var rare sync.Map

// RareRegexp is Regexp for a pattern that is seldom needed. It stays compiled only until the next Forget.
func RareRegexp(pattern string) func() *regexp.Regexp {
	return func() *regexp.Regexp {
		compiled, found := rare.Load(pattern)
		if !found {
			compiled, _ = rare.LoadOrStore(pattern, regexp.MustCompile(pattern))
		}
		return compiled.(*regexp.Regexp)
	}
}

// Forget drops the rare patterns, for a process that has gone idle. Together they take more than a megabyte.
func Forget() { rare.Clear() }
