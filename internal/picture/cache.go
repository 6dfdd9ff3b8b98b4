package picture

import (
	"fmt"
	"hash/maphash"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"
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
	results *ttlcache.Cache[job, result] // nil while the cache is not in use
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
	if known := results.Get(key); known != nil {
		return known.Value().url, known.Value().err
	}
	c.converting.Lock()
	defer c.converting.Unlock()
	fitted, err := Fit(url, l)
	results.Set(key, result{fitted, err}, ttlcache.NoTTL)
	return fitted, err
}

// open returns the store, and puts off the timer that frees it. The store's own expiry would free nothing while the adapter is idle.
func (c *Cache) open() *ttlcache.Cache[job, result] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.results == nil {
		c.results = ttlcache.New(ttlcache.WithMaxCost(keptBytes, func(item ttlcache.CostItem[job, result]) uint64 {
			return uint64(len(item.Value.url) + entryOverhead)
		}))
		c.expiry = time.AfterFunc(keptFor, c.drop)
	}
	c.expiry.Reset(keptFor)
	return c.results
}

func (c *Cache) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expiry.Stop()
	c.results = nil
}
