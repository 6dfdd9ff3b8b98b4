package journal

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"strconv"
	"sync"
	"time"

	"codex-adapter/internal/bounded"
	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// Prefixes finds out what broke a provider's prompt cache. It remembers a few figures and hashes of each thread's
// last prompt, and forgets the threads that have been quiet longest. The zero value is ready to use.
type Prefixes struct {
	mu      sync.Mutex
	once    sync.Once
	threads bounded.Store[uint64, lastRead] // by the hash of the thread's id

	// reporting holds the hashes of the models that have reported a cache hit in any thread.
	reporting bounded.Store[uint64, bool]
}

// PurposeVision is the Purpose of a request to describe an image, which shares no prefix with its thread.
const PurposeVision = "vision"

// Reading is the first prompt that a provider read for a routed request. The zero value stands for a GPT request, whose
// prompt is not parsed and whose record has its usage.
type Reading struct {
	Prompt *turn.Prompt
	Usage  turn.Usage

	// Cost prices tokens as the model that read the prompt does. Nil means that no price is known.
	Cost func(turn.Usage) (dollars float64, known bool)
}

// lastRead is what is kept of a thread's last prompt.
type lastRead struct {
	model     uint64 // the hash of its id
	hashes    []uint64
	input     int
	began     time.Time
	hit       bool // the provider reported cached tokens
	compacted bool // the thread has been compacted since
}

const (
	keptHashes     = 1 << 18        // which make 2 MiB
	promptHashes   = keptHashes / 2 // the most that are kept of one prompt
	threadOverhead = 32             // what the store's entry for a thread weighs, in hashes
	keptModels     = 256

	smallestCached    = 1024 // providers do not cache a prompt of fewer tokens
	shortestCacheLife = 5 * time.Minute
)

var (
	seed    = maphash.MakeSeed()
	started = time.Now()

	// fixedParts are hashed first, in this order. The blocks of the messages follow.
	fixedParts = [...]string{"system prompt", "tools", "effort"}

	blockNames = [...]string{
		turn.BlockText: "text", turn.BlockImage: "image", turn.BlockThought: "reasoning",
		turn.BlockCall: "tool call", turn.BlockResult: "tool result",
	}
)

// Break says why the provider had to read a request's prompt again, or "" if its cache held. A request that no provider
// read is skipped, so the cause is recorded on the next one, which pays for it. If the prompt had not changed, Break also
// sets the record's CacheMiss.
func (p *Prefixes) Break(record *Record, read Reading) string {
	usage := read.Usage
	if read.Prompt == nil {
		usage = turn.Usage{Input: record.InputTokens, Cached: record.CachedTokens}
	}
	thread := maphash.String(seed, record.Thread)
	switch {
	case record.Thread == "" || record.Purpose == PurposeVision:
		return ""
	case record.Purpose == codexwords.KindCompaction:
		if record.Outcome == Completed {
			p.update(thread, func(last *lastRead) { last.compacted = true })
		}
		return ""
	case usage.Input == 0:
		return ""
	}

	now := lastRead{model: maphash.String(seed, record.LastModel()), hashes: hashPrompt(read.Prompt), input: usage.Input,
		began: record.Time, hit: usage.Cached > 0}
	var before lastRead
	var reportsHits bool
	p.update(thread, func(last *lastRead) {
		if now.hit {
			p.reporting.Set(now.model, true)
		}
		reportsHits = p.reporting.Get(now.model)
		before, *last = *last, now
	})

	// Providers cache in blocks, so a little short of the whole is no break.
	reusable := min(cmp.Or(before.input, usage.Input), usage.Input)
	held, lost := usage.Cached >= reusable*9/10, usage.Cached < reusable/2 && !record.Estimated
	switch changed := firstChange(read.Prompt, now.hashes, before.hashes); {
	case held:
	case before.compacted:
		return BreakCompaction
	case before.input == 0:
		if lost && predatesProcess(record.Thread, read.Prompt) {
			return BreakRestart
		}
	case before.model != now.model:
		return BreakModelSwitch
	case changed != "":
		return changed
	case lost:
		miss := read.miss(reusable)
		// Some local servers, such as Ollama, reuse their cache without ever reporting it.
		if miss.isFree() && !reportsHits || reusable < smallestCached && !before.hit {
			return ""
		}
		if read.Prompt == nil { // GPT's prompt is not parsed, so it may have changed
			return BreakExpired
		}
		record.CacheMiss = &miss
		if now.hit || before.hit || now.began.Sub(before.began) > shortestCacheLife {
			return BreakExpired
		}
		return BreakNoHits
	}
	return ""
}

// predatesProcess tells a thread that an earlier adapter served from one that is new, or a fork. Codex's ids are
// UUIDs of version 7, which begin with the time.
func predatesProcess(thread string, prompt *turn.Prompt) bool {
	if prompt != nil && len(prompt.Messages) == 1 {
		return false
	}
	if len(thread) != 36 || thread[14] != '7' {
		return prompt != nil
	}
	begun, err := strconv.ParseInt(thread[:8]+thread[9:13], 16, 64)
	return err == nil && begun < started.UnixMilli()
}

// firstChange names the first part of a prompt that differs from the previous one. It returns "" if one of the two
// only continues the other.
func firstChange(prompt *turn.Prompt, hashes, previous []uint64) string {
	for i := range min(len(hashes), len(previous)) {
		if hashes[i] != previous[i] {
			return partName(prompt, i)
		}
	}
	return ""
}

func (p *Prefixes) update(thread uint64, change func(*lastRead)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.once.Do(func() {
		p.reporting = bounded.ByCount[uint64, bool](keptModels)
		p.threads = bounded.BySize[uint64](keptHashes, func(last lastRead) int { return cap(last.hashes) + threadOverhead })
	})
	last := p.threads.Get(thread)
	change(&last)
	p.threads.Set(thread, last)
}

func hashPrompt(prompt *turn.Prompt) []uint64 {
	if prompt == nil {
		return nil
	}
	var system uint64
	for _, paragraph := range prompt.System {
		system = mix(system, maphash.Bytes(seed, paragraph))
	}
	tools := maphash.Bytes(seed, prompt.HostedSearch)
	for _, function := range prompt.Functions {
		tools = mix(tools, maphash.String(seed, function.Name),
			maphash.Bytes(seed, function.Description), maphash.Bytes(seed, function.Parameters))
	}
	hashes := []uint64{system, tools, maphash.String(seed, prompt.Effort)}
	for position, message := range prompt.Messages {
		for i := range min(len(message.Blocks), promptHashes-len(hashes)) {
			hashes = append(hashes, mix(uint64(position), hashBlock(&message.Blocks[i])))
		}
	}
	return hashes
}

func hashBlock(block *turn.Block) uint64 {
	hash := mix(uint64(block.Type), maphash.Bytes(seed, block.Text), maphash.Bytes(seed, block.State),
		maphash.String(seed, block.CallID), maphash.String(seed, block.Name))
	for i := range block.Content {
		hash = mix(hash, hashBlock(&block.Content[i]))
	}
	return hash
}

// mix folds hashes into one that depends on their order.
func mix(hash uint64, more ...uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	for _, next := range more {
		hash = hash*odd + next
	}
	return hash
}

func partName(prompt *turn.Prompt, index int) string {
	if index < len(fixedParts) {
		return fixedParts[index]
	}
	index -= len(fixedParts)
	position := 0
	for ; index >= len(prompt.Messages[position].Blocks); position++ {
		index -= len(prompt.Messages[position].Blocks)
	}
	return fmt.Sprintf("message %d (%s)", position+1, blockNames[prompt.Messages[position].Blocks[index].Type])
}
