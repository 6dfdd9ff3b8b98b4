package threads

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// thousands makes a prompt with a block of 1,000 tokens for each letter. A star marks the block before it, and the
// model wrote the capitals.
func thousands(letters string) (p prompt) {
	var prefix uint64
	for _, letter := range letters {
		if letter == '*' {
			p[len(p)-1].marked = true
			continue
		}
		prefix = prefix*131 + uint64(letter)
		p = append(p, block{prefix: prefix, tokens: p.tokens() + 1000, byModel: letter < 'a'})
	}
	return p
}

func TestCharges(t *testing.T) {
	claude, qwen, deepSeek := (*cache).claude, (*cache).qwen, (*cache).deepSeek
	for name, test := range map[string]struct {
		rule          func(*cache, prompt) charge
		requests      string
		read, written int     // thousands of tokens, in the last request
		dollars       float64 // for the last request
	}{
		"Claude without marks":            {claude, "abc abcd", 0, 0, 4 * 0.005},
		"Claude writes up to a mark":      {claude, "ab*c", 0, 2, 2*0.00625 + 0.005},
		"Claude reads and writes on":      {claude, "abc* abcde*", 3, 2, 3*0.0005 + 2*0.00625},
		"Claude below its minimum":        {claude, "a* a*", 0, 0, 0.005},
		"Claude stores only at marks":     {claude, "abc* abx*", 0, 3, 3 * 0.00625},
		"Claude at the end of its reach":  {claude, "ab* ab" + strings.Repeat("c", 19) + "*", 2, 19, 2*0.0005 + 19*0.00625},
		"Claude beyond its reach":         {claude, "ab* ab" + strings.Repeat("c", 20) + "*", 0, 22, 22 * 0.00625},
		"Claude with a second mark":       {claude, "ab* ab*" + strings.Repeat("c", 20) + "*", 2, 20, 2*0.0005 + 20*0.00625},
		"Qwen with marks":                 {qwen, "abc* abcd*", 3, 1, 3*0.00025 + 0.003125},
		"Qwen without marks":              {qwen, "abc abx", 2, 0, 2*0.0005 + 0.0025},
		"Qwen below its minimum":          {qwen, "ab ax", 0, 0, 2 * 0.0025},
		"DeepSeek keeps its answer":       {deepSeek, "ab abCd", 3, 0, 3*0.000044 + 0.00132},
		"DeepSeek wants a whole prefix":   {deepSeek, "ab ac", 0, 0, 2 * 0.00132},
		"DeepSeek learns a common prefix": {deepSeek, "ab ac ad", 1, 0, 0.000044 + 0.00132},
	} {
		var last charge
		cache := newCache()
		for request := range strings.FieldsSeq(test.requests) {
			last = test.rule(cache, thousands(request))
		}
		if last.read != 1000*test.read || last.written != 1000*test.written || math.Abs(last.dollars()-test.dollars) > 1e-9 {
			t.Errorf("%s: got %+v for $%f; want %d,000 read and %d,000 written for $%f", name, last, last.dollars(), test.read, test.written, test.dollars)
		}
	}
}

func TestBillCountsARewrittenHistoryAsMissedButNotACompaction(t *testing.T) {
	var b bill
	at := price{input: 10, output: 100, cacheRead: 1}
	b.add(charge{input: 1000, output: 10, price: at}, 0, false)
	b.add(charge{input: 2000, read: 1000, price: at}, 1000, false)
	b.add(charge{input: 3000, read: 500, price: at}, 500, false) // the proxy has changed the history
	b.add(charge{input: 3100, read: 3000, price: at}, 3000, true)
	b.add(charge{input: 900, read: 200, price: at}, 300, false)
	if b.cacheable != 6300 || b.missed != 1600 || b.uncached != 5300 || b.compactions != 1 || b.largest != 3100 || math.Abs(b.dollars-0.0587) > 1e-9 {
		t.Errorf("got %+v", b)
	}
}

func TestWhichRequestsShareAPrefix(t *testing.T) {
	const (
		mark     = `"cache_control":{"type":"ephemeral"}`
		asked    = `{"role":"user","content":"Go."}`
		marked   = `{"role":"user","content":[{"type":"text","text":"Go.",` + mark + `}]}`
		thought  = asked + `,{"role":"assistant","reasoning_content":"Hm.","content":"Done."}`
		followed = thought + "," + asked
	)
	request := func(fields, messages string) []byte { return fmt.Appendf(nil, `{%s"messages":[%s]}`, fields, messages) }
	const preserve = `"preserve_thinking":true,`
	for name, test := range map[string]struct {
		read           func([]byte) prompt
		earlier, later []byte
		shared         int
	}{
		"a mark moves":      {readMessages, request("", marked), request("", asked), 1},
		"a text changes":    {readMessages, request("", asked), request("", strings.Replace(asked, "Go", "No", 1)), 0},
		"tools are removed": {readMessages, request(`"tools":[{"name":"a"}],`, asked), request("", asked), 0},
		"thinking changes":  {readMessages, request(`"system":"Work.",`, asked), request(`"system":"Work.","thinking":{"type":"adaptive"},`, asked), 1},
		"Qwen forgets":      {dropsOldThoughts.readChat, request("", thought), request("", followed), 1},
		"Qwen preserves":    {dropsOldThoughts.readChat, request(preserve, thought), request(preserve, followed), 3},
		"a gateway drops":   {dropsThoughts.readChat, request("", thought), request("", followed), 2},
	} {
		if got := test.read(test.later).sharedWith(test.read(test.earlier)); got != test.shared {
			t.Errorf("%s: the requests share %d blocks, want %d", name, got, test.shared)
		}
	}
	for _, body := range [][]byte{request("", marked), request(mark+",", asked), request("", `{"role":"tool","content":"Go.",`+mark+`}`)} {
		if got := keepsThoughts.readChat(body); !slices.Equal(got, prompt{{prefix: got[0].prefix, tokens: 1, marked: true}}) {
			t.Errorf("%s reads as %+v", body, got)
		}
	}
}
