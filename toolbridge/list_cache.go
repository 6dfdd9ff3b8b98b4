package toolbridge

import (
	"bytes"
	"hash/maphash"

	"codex-adapter/internal/bounded"
	"codex-adapter/internal/turn"
)

// maxCachedBytes bounds the cache. A usual list takes 10 KB, and 500 MCP tools about 1 MB.
const maxCachedBytes = 32 << 20

// listCache holds recent translations, since Codex sends the same lists with every request.
type listCache struct {
	seed  maphash.Seed
	lists bounded.Store[uint64, *toolList] // by the hash of the source
}

var translations = listCache{maphash.MakeSeed(), bounded.BySize[uint64](maxCachedBytes, listSize)}

func listSize(list *toolList) int {
	const overhead = 256 // roughly the bytes that a list or a tool takes beside its JSON
	size := overhead + len(list.source)
	for _, t := range list.tools {
		size += overhead + len(t.function.Parameters)
	}
	return size
}

func (c *listCache) translate(source turn.JSON) *toolList {
	key := maphash.Bytes(c.seed, source)
	if list := c.lists.Get(key); list != nil && bytes.Equal(list.source, source) {
		return list
	}
	list := translateList(source)
	c.lists.Set(key, list)
	return list
}

// DropCache lets go of the translated tool lists.
func DropCache() { translations.lists.Clear() }
