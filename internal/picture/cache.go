package picture

import (
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"codex-adapter/internal/bounded"
)

const (
	keptBytes     = 64 << 20
	entryOverhead = 300

	// keptFor is how long the cache outlives its last use.
	keptFor = 15 * time.Minute
)

// ID tells images apart for as long as this process runs.
type ID uint64

var seed = maphash.MakeSeed()

// Identify returns an image's ID.
func Identify(url []byte) ID { return ID(maphash.Bytes(seed, url)) }

// Cache keeps the results of Fit, since Codex sends a thread's images again with every request.
// The zero value is ready to use.
type Cache struct {
	converting sync.Mutex // one image at a time bounds the memory for decoding

	mu      sync.Mutex
	results bounded.Store[job, result]
	expiry  *time.Timer
}

type job struct {
	image  ID
	limits string
}

type result struct {
	url []byte
	err error
}

// Fit is the function Fit, done once for each image and limits. The result is shared: do not change it.
func (c *Cache) Fit(url []byte, l Limits) ([]byte, error) {
	results, key := c.open(), job{Identify(url), fmt.Sprint(l)}
	if known, found := results.Lookup(key); found {
		return known.url, known.err
	}
	c.converting.Lock()
	defer c.converting.Unlock()
	fitted, err := Fit(url, l)
	results.Set(key, result{fitted, err})
	return fitted, err
}

// open returns the store, and puts off the timer that empties it. The store's own expiry would free nothing while the adapter is idle.
func (c *Cache) open() bounded.Store[job, result] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expiry == nil {
		c.results = bounded.BySize[job](keptBytes, func(r result) int { return len(r.url) + entryOverhead })
		c.expiry = time.AfterFunc(keptFor, c.results.Clear)
	}
	c.expiry.Reset(keptFor)
	return c.results
}
