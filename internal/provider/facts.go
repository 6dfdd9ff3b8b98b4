package provider

import (
	"cmp"
	_ "embed"
	"slices"
	"sort"
	"strconv"
	"strings"
)

//go:generate go run ./genfacts

// facts has one model on each line. The lines are sorted, and are searched where they lie, so the table costs no
// time at start-up and no memory of the heap. Tabs separate these columns, and the last ones may be missing:
//
//	section  a Preset.Facts, or AnyHost
//	id       the provider's own, or under AnyHost the CommonID
//	window
//	output   the output limit, or 0
//	flags    i takes images, t takes only text, b thinks by budget, l loads tools in mid-thread,
//	         d may be retired, h has a window that depends on its host, and A, C or R is its dialect
//	efforts  separated by commas, or "-" for none
//	price    input, output, cache read and cache write; then, for each tier, where it begins and its four prices
//
//go:embed facts.tsv
var facts string

// AnyHost is the section of the table that holds what is true of a model wherever it is served.
const AnyHost = "*"

// row is one line of the table. The zero value knows nothing.
type row struct {
	Model
	dialect string // empty if the adapter does not speak the model's API
	retired bool
	hosted  bool // anyone may run it, with any window
}

// linesFrom returns the rest of the table, beginning with the first line that does not sort before key.
func linesFrom(key string) string {
	lineAt := func(i int) string { return facts[strings.LastIndexByte(facts[:i], '\n')+1:] }
	return lineAt(sort.Search(len(facts), func(i int) bool { return lineAt(i) >= key }))
}

func findRow(section, id string) (row, bool) {
	for _, id := range slices.Compact([]string{id, withoutDate(id)}) {
		key := section + "\t" + id + "\t"
		if line, _, _ := strings.Cut(linesFrom(key), "\n"); strings.HasPrefix(line, key) {
			return parseRow(line), true
		}
	}
	return row{}, false
}

// known returns what the table says about the model of that name at p.
func (p Provider) known(name string) Model {
	// A server of the user's own decides the window and the inputs, whatever the model's name promises.
	if p.Preset.Local {
		return Model{}
	}
	own, found := findRow(p.Preset.Facts, name)
	if !found {
		own, _ = findRow(AnyHost, CommonID(name))
	}
	if own.hosted && p.mayRunModels() { // its window may then be small
		return Model{}
	}
	return own.Model
}

// tabled returns the current models of p's section, for a provider that has no list of its own.
func (p Provider) tabled() (models []Model) {
	if !p.Preset.Tabled {
		return nil
	}
	key := p.Preset.Facts + "\t"
	for line := range strings.SplitSeq(linesFrom(key), "\n") {
		if !strings.HasPrefix(line, key) {
			break
		}
		if r := parseRow(line); !r.retired {
			models = append(models, Model{Name: r.Name})
		}
	}
	return models
}

// OpenAIPrice returns what a model costs on OpenAI's public API, or nil if that is unknown.
func OpenAIPrice(id string) *Price {
	r, _ := findRow("openai", id)
	return r.Price
}

func parseRow(line string) (r row) {
	var columns [7]string
	copy(columns[:], strings.Split(line, "\t"))
	flag := func(letter string) bool { return strings.Contains(columns[4], letter) }
	r.Name, r.BudgetThinking, r.loadsTools, r.retired = columns[1], flag("b"), flag("l"), flag("d")
	r.hosted = flag("h")
	r.Window, _ = strconv.Atoi(columns[2]) // a test reads every row
	r.OutputLimit, _ = strconv.Atoi(columns[3])
	if flag("i") || flag("t") {
		r.Images = new(flag("i"))
	}
	switch {
	case flag("A"):
		r.dialect = "anthropic"
	case flag("C"):
		r.dialect = "chat"
	case flag("R"):
		r.dialect = "responses"
	}
	if columns[5] == "-" {
		r.Efforts = []string{}
	} else if columns[5] != "" {
		r.Efforts = strings.Split(columns[5], ",")
	}
	r.Price = parsePrice(strings.Fields(columns[6]))
	return r
}

func parsePrice(words []string) *Price {
	if len(words) < 4 {
		return nil
	}
	number := func(i int) float64 {
		n, _ := strconv.ParseFloat(words[i], 64)
		return n
	}
	price := &Price{Input: number(0), Output: number(1), CacheRead: number(2), CacheWrite: number(3)}
	if len(words) > 4 {
		price.LongAbove, price.Long = int(number(4)), parsePrice(words[5:])
	}
	return price
}

// CommonID returns a model's id without what gateways add to it. "~anthropic/claude-opus-4.5",
// "us.anthropic.claude-opus-4-5-v1:0" and "Claude-Opus-4-5" all give "claude-opus-4-5".
func CommonID(name string) string {
	id := strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])
	// Bedrock puts a region and a maker in front, and a version behind. A dot that is part of the id follows a digit.
	for {
		first, rest, found := strings.Cut(id, ".")
		if !found || strings.ContainsAny(first, "0123456789") {
			break
		}
		id = strings.TrimSuffix(strings.TrimSuffix(rest, ":0"), "-v1")
		if strings.HasPrefix(id, "v") && first == "deepseek" {
			id = "deepseek-" + id
		}
	}
	return strings.Map(func(r rune) rune {
		if r == '.' || r == ':' || r == '@' {
			return '-'
		}
		return r
	}, id)
}

// withoutDate returns the id of the model of which id is a dated snapshot, or else id.
func withoutDate(id string) string {
	for _, form := range []string{"-20##-##-##", "-20######"} {
		stem := max(0, len(id)-len(form))
		if slices.EqualFunc([]byte(id[stem:]), []byte(form), func(c, want byte) bool { return c == want || want == '#' && '0' <= c && c <= '9' }) {
			return cmp.Or(id[:stem], id)
		}
	}
	return id
}
