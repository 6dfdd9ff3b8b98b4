package fake

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// A tiny model's chat template chooses the reply by ending the prompt with tallies, or with the cue for a summary.
const (
	Tally      = "†"
	SummaryCue = "‡"
)

const tinySummary = "Nothing has happened yet."

// TinyModel returns a GGUF file with the chat template. Its model says replies[n] to a prompt that ends in n tallies.
//
// A tiny model lets a real inference server run without a download. Its one layer is all zeros, so each token alone
// decides the next. The tallies merge into one token, and that token is followed by a reply: one token for its
// thoughts, and one for all the rest.
func TinyModel(template string, replies ...string) string {
	const (
		width                         = 32
		normal, unknown, control, raw = 1, 2, 3, 6 // the kinds of token
		end                           = "<|im_end|>"
	)
	var tokens []string
	var kinds []int32
	add := func(kind int32, token string) int {
		token = strings.ReplaceAll(token, " ", "▁")
		if !slices.Contains(tokens, token) {
			tokens, kinds = append(tokens, token), append(kinds, kind)
		}
		return slices.Index(tokens, token)
	}
	add(unknown, "<unk>")
	begins, ends := add(control, "<|im_start|>"), add(control, end)
	for value := range 256 {
		add(raw, fmt.Sprintf("<0x%02X>", value))
	}
	// Pairs of letters halve the prompt, which still has about twice the tokens that the adapter estimates.
	const letters = " abcdefghijklmnopqrstuvwxyz"
	for _, first := range letters {
		add(normal, string(first))
		for _, second := range letters {
			add(normal, string(first)+string(second))
		}
	}

	// A token's embedding has one dimension set, which is its state. All that are not named have state 0.
	stateOf, saidIn := map[int]int{}, map[int]int{}
	script := func(cue, reply string) {
		previous := cue
		for _, piece := range append(strings.SplitAfter(reply, "</think>"), end) {
			state := len(saidIn)
			if previous != "" {
				stateOf[add(normal, previous)] = state
			}
			saidIn[state], previous = add(normal, piece), piece
		}
	}
	for results, reply := range replies {
		script(strings.Repeat(Tally, results), reply)
	}
	script(SummaryCue, tinySummary)
	embeddings, output := make([]float32, width*len(tokens)), make([]float32, width*len(tokens))
	for token := range tokens {
		embeddings[token*width+stateOf[token]] = 1
	}
	for state, token := range saidIn {
		output[token*width+state] = 20
	}

	var file gguf
	file.set("general.architecture", "llama")
	file.set("llama.context_length", uint32(131072))
	file.set("llama.block_count", uint32(1))
	file.set("llama.embedding_length", uint32(width))
	file.set("llama.feed_forward_length", uint32(width))
	file.set("llama.attention.head_count", uint32(1))
	file.set("llama.attention.layer_norm_rms_epsilon", float32(1e-6))
	file.set("tokenizer.chat_template", template)
	file.set("tokenizer.ggml.model", "llama")
	file.set("tokenizer.ggml.tokens", tokens)
	file.set("tokenizer.ggml.token_type", kinds)
	file.set("tokenizer.ggml.scores", make([]float32, len(tokens)))
	file.set("tokenizer.ggml.bos_token_id", uint32(begins))
	file.set("tokenizer.ggml.eos_token_id", uint32(ends))
	file.tensor("token_embd", embeddings, width, uint64(len(tokens)))
	file.tensor("output", output, width, uint64(len(tokens)))
	for _, name := range strings.Fields("output_norm blk.0.attn_norm blk.0.ffn_norm") {
		file.tensor(name, slices.Repeat([]float32{1}, width), width)
	}
	for _, name := range strings.Fields("attn_q attn_k attn_v attn_output ffn_up ffn_gate ffn_down") {
		file.tensor("blk.0."+name, make([]float32, width*width), width, width)
	}
	return file.String()
}

// gguf collects the three sections of a GGUF file of version 3.
type gguf struct {
	keys, tensors            uint64
	metadata, index, weights bytes.Buffer
}

func (g *gguf) set(key string, value any) {
	const u32, i32, f32, text, array uint32 = 4, 5, 6, 8, 9
	g.keys++
	switch value := value.(type) {
	case uint32:
		putGGUF(&g.metadata, key, u32, value)
	case float32:
		putGGUF(&g.metadata, key, f32, value)
	case string:
		putGGUF(&g.metadata, key, text, value)
	case []int32:
		putGGUF(&g.metadata, key, array, i32, uint64(len(value)), value)
	case []float32:
		putGGUF(&g.metadata, key, array, f32, uint64(len(value)), value)
	case []string:
		putGGUF(&g.metadata, key, array, text, uint64(len(value)))
		for _, item := range value {
			putGGUF(&g.metadata, item)
		}
	}
}

// tensor needs no padding, since every row is a multiple of the alignment.
func (g *gguf) tensor(name string, values []float32, shape ...uint64) {
	const unquantised uint32 = 0
	g.tensors++
	putGGUF(&g.index, name+".weight", uint32(len(shape)), shape, unquantised, uint64(g.weights.Len()))
	putGGUF(&g.weights, values)
}

func (g *gguf) String() string {
	const alignment = 32
	file := bytes.NewBufferString("GGUF")
	putGGUF(file, uint32(3), g.tensors, g.keys, g.metadata.Bytes(), g.index.Bytes())
	putGGUF(file, make([]byte, (alignment-file.Len()%alignment)%alignment), g.weights.Bytes())
	return file.String()
}

func putGGUF(out *bytes.Buffer, values ...any) {
	for _, value := range values {
		if text, isText := value.(string); isText {
			putGGUF(out, uint64(len(text)), []byte(text))
		} else if err := binary.Write(out, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}
