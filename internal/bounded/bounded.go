// Package bounded is the store for what the adapter remembers between requests. When a store is full, it drops the
// entry that was least recently used.
package bounded

import (
	"time"

	"github.com/jellydator/ttlcache/v3"
)

// Store maps keys to values, and is safe for concurrent use.
type Store[K comparable, V any] struct {
	// All stores share one instance of the library's generic code. Each further one adds 45 KB to the program.
	cache *ttlcache.Cache[any, any]
}

// ByCount returns a store that holds at most this many entries.
func ByCount[K comparable, V any](entries uint64) Store[K, V] {
	return newStore[K, V](ttlcache.WithCapacity[any, any](entries))
}

// BySize returns a store whose values' sizes add up to at most this many bytes.
func BySize[K comparable, V any](bytes uint64, size func(V) int) Store[K, V] {
	return newStore[K, V](ttlcache.WithMaxCost(bytes, func(item ttlcache.CostItem[any, any]) uint64 { return uint64(size(item.Value.(V))) }))
}

func newStore[K comparable, V any](bound ttlcache.Option[any, any]) Store[K, V] {
	return Store[K, V]{ttlcache.New(bound, ttlcache.WithDisableTouchOnHit[any, any]())}
}

// Lookup returns the key's value, and whether it has one.
func (s Store[K, V]) Lookup(key K) (value V, found bool) {
	if item := s.cache.Get(key); item != nil {
		value, found = item.Value().(V)
	}
	return value, found
}

// Get returns the key's value, or the zero value.
func (s Store[K, V]) Get(key K) V {
	value, _ := s.Lookup(key)
	return value
}

// Set stores a value until its room is needed.
func (s Store[K, V]) Set(key K, value V) { s.cache.Set(key, value, ttlcache.NoTTL) }

// SetFor is Set for a value that also expires after a while, however often it is read.
func (s Store[K, V]) SetFor(key K, value V, lifetime time.Duration) {
	s.cache.Set(key, value, lifetime)
}

// Delete removes a key's value, if it has one.
func (s Store[K, V]) Delete(key K) { s.cache.Delete(key) }

// Len returns the number of entries.
func (s Store[K, V]) Len() int { return s.cache.Len() }

// Clear removes every entry.
func (s Store[K, V]) Clear() {
	// The library's DeleteAll would go on counting their sizes against the limit.
	for _, key := range s.cache.Keys() {
		s.cache.Delete(key)
	}
}
