package toolbridge

import (
	"bytes"
	"hash/maphash"

	"github.com/jellydator/ttlcache/v3"

	"codex-adapter/internal/turn"
)

// maxCachedBytes bounds the cache. A usual list takes 10 KB, and 500 MCP tools about 1 MB.
const maxCachedBytes = 32 << 20

// listCache holds recent translations, since Codex sends the same lists with every request.
type listCache struct {
	seed  maphash.Seed
	lists *ttlcache.Cache[uint64, *toolList] // by the hash of the source
}

var translations = listCache{maphash.MakeSeed(), ttlcache.New(ttlcache.WithMaxCost(maxCachedBytes, listSize))}

func listSize(item ttlcache.CostItem[uint64, *toolList]) uint64 {
	const overhead = 256 // roughly the bytes that a list or a tool takes beside its JSON
	size := overhead + len(item.Value.source)
	for _, t := range item.Value.tools {
		size += overhead + len(t.function.Parameters)
	}
	return uint64(size)
}

func (c *listCache) translate(source turn.JSON) *toolList {
	key := maphash.Bytes(c.seed, source)
	if known := c.lists.Get(key); known != nil {
		if list := known.Value(); bytes.Equal(list.source, source) {
			return list
		}
	}
	list := translateList(source)
	c.lists.Set(key, list, ttlcache.NoTTL)
	return list
}

// DropCache lets go of the translated tool lists.
func DropCache() {
	// DeleteAll would go on counting their size against the limit.
	for _, key := range translations.lists.Keys() {
		translations.lists.Delete(key)
	}
}
