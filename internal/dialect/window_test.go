package dialect

import (
	"net/http"
	"testing"

	"codex-adapter/internal/turn"
)

func TestOverflowNamesTheWindow(t *testing.T) {
	for words, want := range map[string]int{
		"This model's maximum context length is 65536 tokens. However, you requested 70000 tokens":    65536,
		"prompt is too long: 210000 tokens > 200000 maximum":                                          200000,
		"input length and `max_tokens` exceed context limit: 188000 + 21000 > 200000":                 200000,
		"request (40000 tokens) exceeds the available context size (32768 tokens), try increasing it": 32768,
		"The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).":     1048576,
		"Your request exceeded model token limit: 262144":                                             262144,
		"InternalError.Algo.InvalidParameter: Range of input length should be [1, 98304]":             98304,
		"This model's maximum prompt length is 131072 but the request contains 140000 tokens":         131072,
		"prompt token count of 130000 exceeds the limit of 128000":                                    128000,

		"Invalid 'messages[3].content': string too long. Expected a string with maximum length 1048576": 0,
		"This model's maximum context length is 32,768 tokens":                                          0,
		"Please reduce the length of the messages or completion.":                                       0,
		"Request too large on tokens per min: 40000 tokens exceeds the limit of 30000":                  0,
	} {
		if fault := readError(http.StatusBadRequest, nil, []byte(`{"error":{"message":`+turn.Quote(words)+`}}`)); fault.Window != want {
			t.Errorf("%q gave a window of %d", words, fault.Window)
		}
	}
}
