package turn

import "bytes"

// Prompt is a conversation in the form that every provider takes: one system text, alternating messages and
// plain functions. toolbridge.Flatten makes it and a dialect encodes it.
type Prompt struct {
	// System holds paragraphs, to be joined by a blank line.
	System []Text

	// Messages alternate between user and assistant, and begin and end with the user. None is empty.
	// A message that follows calls begins with one BlockResult for each, in their order.
	Messages []Message

	Functions []Function

	// HostedSearch is Codex's web_search tool, when the provider is to run it. It is nil otherwise.
	HostedSearch JSON

	Controls
}

// Message is everything that one side said before the other spoke.
type Message struct {
	Role   Role
	Blocks []Block
}

// BlockType says what a Block holds.
type BlockType uint8

// The kinds of block. Images and results are the user's; thoughts and calls are the assistant's.
const (
	BlockText    BlockType = iota // Text is never empty
	BlockImage                    // Text is the URL
	BlockThought                  // Text is the reasoning, which may be empty when State is not
	BlockCall                     // AppendObject and AppendString give the arguments
	BlockResult                   // Content holds the tool's text and images, and is never empty
)

// Block is one piece of a Message.
type Block struct {
	Type     BlockType
	FromUser bool // it is part of a message that the user wrote, and no note of Codex's or the adapter's
	Text     Text

	// CallID and Name belong to calls and results. Both match [A-Za-z0-9_-]{1,64}, so they need no escaping,
	// and no two calls of a prompt share an id.
	CallID string
	Name   string

	// A call has either Object or Wrapper. Object is the arguments as JSON, and Text then holds the same JSON,
	// escaped. Wrapper is for input that is no object: the arguments are then {Wrapper: Text}.
	Object  JSON
	Wrapper string

	Content []Block

	// Loads names the functions that this result, of a search for tools, is the first to load.
	Loads []string

	// State is what the dialect attached to this thought or call when it decoded it, such as a signature.
	// Thoughts and states reach only the model that made them.
	State JSON
}

// AppendObject appends a call's arguments as a JSON object.
func (b *Block) AppendObject(dst []byte) []byte {
	if b.Wrapper == "" {
		return append(dst, b.Object...)
	}
	dst = append(append(append(dst, `{"`...), b.Wrapper...), `":`...)
	return append(b.Text.Append(dst), '}')
}

// AppendString appends a call's arguments as a JSON string that spells the object.
func (b *Block) AppendString(dst []byte) []byte {
	if b.Wrapper == "" {
		return b.Text.Append(dst)
	}
	// The value becomes a string inside a string, so each escape gains a backslash, as does an escaped backslash or quote.
	dst = append(append(append(dst, `"{\"`...), b.Wrapper...), `\":\"`...)
	value := b.Text
	for i := bytes.IndexByte(value, '\\'); i >= 0; i = bytes.IndexByte(value, '\\') {
		escaped := value[i+1]
		dst = append(append(dst, value[:i+1]...), '\\')
		if escaped == '\\' || escaped == '"' {
			dst = append(dst, '\\')
		}
		dst, value = append(dst, escaped), value[i+2:]
	}
	return append(append(dst, value...), `\"}"`...)
}

// Function is a tool in its plain form. Parameters is a schema with an object at its root.
type Function struct {
	Name        string
	Description Text
	Parameters  JSON

	// Loaded marks a function that a search loaded. Such functions come last.
	Loaded bool
}

const (
	bytesPerToken  = 4
	tokensPerImage = 1500
	tokensPerBlock = 4
)

// EstimateTokens guesses how many tokens some bytes of text make.
func EstimateTokens(size int) int { return (size + bytesPerToken - 1) / bytesPerToken }

// FixedTokens estimates the part of the prompt that compaction cannot shrink.
func (p *Prompt) FixedTokens() int {
	size := 0
	for _, paragraph := range p.System {
		size += len(paragraph)
	}
	for _, function := range p.Functions {
		size += len(function.Name) + len(function.Description) + len(function.Parameters)
	}
	return EstimateTokens(size)
}

// Tokens estimates the whole prompt. An image counts as a picture, not as its base64.
func (p *Prompt) Tokens() int {
	total := p.FixedTokens()
	for _, message := range p.Messages {
		for i := range message.Blocks {
			total += message.Blocks[i].Tokens()
		}
	}
	return total
}

// Tokens estimates one block.
func (b *Block) Tokens() int {
	if b.Type == BlockImage {
		return tokensPerImage
	}
	total := tokensPerBlock + EstimateTokens(len(b.Text))
	for i := range b.Content {
		total += b.Content[i].Tokens()
	}
	return total
}
