package threads

import "slices"

// price is in dollars for a million tokens.
type price struct{ input, output, cacheRead, cacheWrite float64 }

// charge is what a provider counts for one request.
type charge struct {
	input         int // the whole prompt
	read, written int // the parts of it that were read from the cache and written to it
	output        int
	price         price
}

func (c charge) dollars() float64 {
	p := c.price
	return (float64(c.input-c.read-c.written)*p.input + float64(c.read)*p.cacheRead + float64(c.written)*p.cacheWrite + float64(c.output)*p.output) / 1e6
}

// The list prices of claude-opus-4-8, of qwen3.7-max with and without marks, and of deepseek-v4-pro in peak hours.
var (
	claudePrice       = price{input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25}
	qwenMarkedPrice   = price{input: 2.5, output: 7.5, cacheRead: 0.25, cacheWrite: 3.125}
	qwenUnmarkedPrice = price{input: 2.5, output: 7.5, cacheRead: 0.5}
	deepSeekPrice     = price{input: 1.32, output: 3.96, cacheRead: 0.044}
)

const (
	smallestCached = 1024 // tokens, at Anthropic and Alibaba
	lookBack       = 20   // blocks, counting the marked one
)

// cache is a provider's store of prefixes. Nothing in it expires.
type cache struct {
	stored   map[uint64]bool
	previous prompt
}

func newCache() *cache { return &cache{stored: map[uint64]bool{}} }

// longest returns the number of blocks in the longest stored prefix that ends in p[from:to], or zero.
func (c *cache) longest(p prompt, from, to int) int {
	for n := to; n > max(from, 0); n-- {
		if c.stored[p[n-1].prefix] {
			return n
		}
	}
	return 0
}

// byMarks stores a prefix only at a mark, and finds one only shortly before a mark.
func (c *cache) byMarks(p prompt, at price) charge {
	var found int
	var marks []block
	for i, b := range p {
		if b.marked && b.tokens >= smallestCached {
			found, marks = max(found, c.longest(p, i+1-lookBack, i+1)), append(marks, b)
		}
	}
	result := charge{input: p.tokens(), read: p.tokensIn(found), price: at}
	for _, b := range marks {
		c.stored[b.prefix], result.written = true, b.tokens-result.read
	}
	return result
}

// claude caches nothing without marks.
func (c *cache) claude(p prompt) charge { return c.byMarks(p, claudePrice) }

// qwen has Claude's rules for a request with marks. Any other request finds the longest prefix that an earlier one
// had, at a higher price. Alibaba does not promise that hit, but here it never fails.
func (c *cache) qwen(p prompt) charge {
	if slices.ContainsFunc(p, func(b block) bool { return b.marked }) {
		return c.byMarks(p, qwenMarkedPrice)
	}
	result := charge{input: p.tokens(), read: p.tokensIn(c.longest(p, 0, len(p))), price: qwenUnmarkedPrice}
	for _, b := range p {
		c.stored[b.prefix] = b.tokens >= smallestCached
	}
	return result
}

// deepSeek needs no marks. It stores a prefix where a request ends, where its answer ends, and where two requests
// part. The answer counts as stored if the next request has one in its place.
func (c *cache) deepSeek(p prompt) charge {
	found, shared := c.longest(p, 0, len(p)), p.sharedWith(c.previous)
	if found > 0 && found == len(c.previous) {
		for found < len(p) && p[found].byModel {
			found++
		}
	}
	if shared > 0 {
		c.stored[p[shared-1].prefix] = true
	}
	c.stored[p[len(p)-1].prefix], c.previous = true, p
	return charge{input: p.tokens(), read: p.tokensIn(found), price: deepSeekPrice}
}

// bill adds up the requests of a thread.
type bill struct {
	dollars     float64
	uncached    int // the tokens that the server had to read anew
	cacheable   int
	missed      int // the cacheable tokens that did not come from the cache
	largest     int // prompt
	compactions int

	previous  int  // the size of the last prompt
	compacted bool // the last request was for a summary
}

// add enters a request that begins with shared tokens of the one before it.
//
// A thread only grows, so all of the previous prompt could have been cached, whatever a proxy has done to it. Only a
// compaction is a reason to begin anew, and then the shared tokens could have been.
func (b *bill) add(c charge, shared int, forSummary bool) {
	cacheable := min(b.previous, c.input)
	if b.compacted {
		cacheable = shared
	}
	b.dollars += c.dollars()
	b.uncached += c.input - c.read
	b.cacheable += cacheable
	b.missed += max(cacheable-c.read, 0)
	b.largest = max(b.largest, c.input)
	b.previous, b.compacted = c.input, forSummary
	if forSummary {
		b.compactions++
	}
}

func (b bill) percentMissed() float64 { return 100 * float64(b.missed) / float64(b.cacheable) }
