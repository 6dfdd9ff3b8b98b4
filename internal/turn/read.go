package turn

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/mailru/easyjson/jlexer"

	"codex-adapter/internal/codexwords"
)

func scan(data []byte) *scanner { return &scanner{Lexer: jlexer.Lexer{Data: data}} }

// Read parses a request body or a response.create frame in one pass.
func Read(body []byte) (*Request, error) {
	r, s := &Request{}, scan(body)
	for key := range s.members() {
		r.readField(s, key)
	}
	if s.Consumed(); !s.Ok() {
		return nil, fmt.Errorf("the request cannot be read as JSON: %w", s.err())
	}
	return r, nil
}

// ReadCost estimates, without parsing, the memory that a body's items, parts and tools take. Each is an object.
func ReadCost(body []byte) int {
	const largestEntry = 200
	return largestEntry * min(bytes.Count(body, []byte("{")), maxEntries)
}

func (r *Request) readField(s *scanner, key string) {
	switch key {
	case "model":
		if r.Model != "" {
			// Parsers disagree about which one counts, and the model decides where the text goes.
			s.AddError(errors.New(`"model" appears twice`))
		}
		r.Model = s.text().String()
	case "instructions":
		r.Instructions = s.text()
	case "input":
		r.Items = readInput(s)
	case "tools":
		r.Tools = s.container()
	case "tool_choice":
		r.ToolChoice = s.text().String()
	case "parallel_tool_calls":
		r.ParallelCalls = s.is(true)
	case "reasoning":
		for range s.member("effort") {
			if s.CurrentToken() == jlexer.TokenNumber { // Codex sends an effort that is all digits as a number
				r.Effort = string(s.Raw())
			} else {
				r.Effort = strings.ToLower(s.text().String())
			}
		}
	case "text":
		for range s.member("format") {
			r.Format = readFormat(s)
		}
	case "prompt_cache_key":
		r.CacheKey = s.text().String()
	case "previous_response_id":
		r.PreviousID = s.text().String()
	case "generate":
		r.Prewarm = s.is(false)
	default:
		s.skip()
	}
}

func readFormat(s *scanner) *Format {
	var format Format
	for key := range s.members() {
		switch key {
		case "name":
			format.Name = s.text().String()
		case "schema":
			format.Schema = s.container()
		case "strict":
			format.Strict = s.is(true)
		default:
			s.skip()
		}
	}
	if format.Schema == nil {
		return nil
	}
	return &format
}

func readInput(s *scanner) (items []Item) {
	if s.atString() {
		return []Item{{Type: ItemMessage, Role: RoleUser, Parts: readParts(s)}}
	}
	if !s.IsDelim('[') {
		s.AddError(errors.New(`"input" is neither a list nor a string`))
	}
	for range s.elements() {
		if !s.IsDelim('{') {
			s.AddError(errNoItem)
		}
		if len(items) == cap(items) {
			// Guessing from the bytes that are left saves most of the copies that append would make.
			expected := len(items) * (len(s.Data) - s.GetPos()) / s.GetPos()
			items = slices.Grow(items, min(expected+expected/8, 32*len(items))+len(items)/8+32)
		}
		s.count()
		items = append(items, Item{})
		items[len(items)-1].read(s)
	}
	return items
}

// SplitInput returns the objects in a request's input, unread, as slices of body.
func SplitInput(body []byte) (items []JSON, err error) {
	s := scan(body)
	for range s.member("input") {
		for range s.elements() {
			if !s.IsDelim('{') {
				s.AddError(errNoItem)
			}
			s.count()
			start := s.GetPos() - 1
			if s.skip(); s.Ok() {
				items = append(items, body[start:s.GetPos()])
			}
		}
	}
	return items, s.err()
}

var errNoItem = errors.New(`an entry of "input" is not an object`)

// ReadItem parses the input item that raw begins with.
func ReadItem(raw JSON) (item Item, err error) {
	s := scan(raw)
	item.read(s)
	return item, s.err()
}

func (item *Item) read(s *scanner) {
	var labels []Text
	for key := range s.members() {
		switch {
		case key == "type":
			item.Type = known(s.text(), commonItemTypes)
		case key == "role":
			item.Role = known(s.text(), commonRoles)
		case (key == "content" || key == "output" || key == "summary") && len(item.Parts) == 0: // reasoning has both summary and content
			item.Parts = readParts(s)
		case key == "call_id":
			item.CallID = s.text().String()
		case key == "name":
			item.Name = s.text().String()
		case key == "namespace":
			item.Namespace = s.text().String()
		case (key == "arguments" || key == "input") && s.atString():
			item.Arguments = s.text()
		case key == "arguments" || key == "action":
			item.Object = s.container()
		case key == "tools":
			item.Tools = s.container()
		case key == "encrypted_content":
			item.Sealed = s.text()
		case key == codexwords.LabelsHolder && item.Role != RoleAssistant:
			labels = readLabels(s)
		default:
			s.skip()
		}
	}
	if item.Type == "" && item.Role != "" {
		item.Type = ItemMessage
	}
	for i := range min(len(labels), len(item.Parts)) {
		item.Parts[i].Label = known(labels[i], commonLabels)
	}
}

func readParts(s *scanner) (parts []Part) {
	if s.atString() {
		return []Part{{Text: s.text()}}
	}
	for range s.elements() {
		if s.count(); !s.IsDelim('{') {
			s.skip()
			continue
		}
		part := Part{Type: PartOther}
		for key := range s.members() {
			switch key {
			case "text":
				part = Part{Type: PartText, Text: s.text()}
			case "image_url":
				part = Part{Type: PartImage, Text: s.text()}
			case "encrypted_content":
				part = Part{Type: PartSealed, Text: s.text()}
			default:
				s.skip()
			}
		}
		parts = append(parts, part)
	}
	return parts
}

func readLabels(s *scanner) (labels []Text) {
	for range s.member(codexwords.LabelsKey) {
		for range s.elements() {
			s.count()
			labels = append(labels, s.text())
		}
	}
	return labels
}

// ReadTools parses a tool list. The tools point into list.
func ReadTools(list JSON) ([]Tool, error) {
	if len(list) == 0 {
		return nil, nil
	}
	// A list is read once and then reused, so it can afford the full check that lets its schemas be parsed later.
	if err := jx.DecodeBytes(list).Validate(); err != nil {
		return nil, errors.New("it is not valid JSON")
	}
	s := scan(list)
	tools := readTools(s, true)
	return tools, s.err()
}

func readTools(s *scanner, topLevel bool) (tools []Tool) {
	for range s.elements() {
		if s.count(); !s.IsDelim('{') {
			s.skip()
			continue
		}
		var tool Tool
		start := s.GetPos() - 1
		for key := range s.members() {
			switch {
			case key == "type":
				tool.Type = s.text().String()
			case key == "name":
				tool.Name = s.text().String()
			case key == "description":
				tool.Description = s.text()
			case key == "parameters":
				tool.Parameters = s.container()
			case key == "format":
				for range s.member("definition") {
					tool.Grammar = s.text()
				}
			case key == "tools" && topLevel: // namespaces do not nest
				tool.Tools = readTools(s, false)
			case key == "external_web_access":
				tool.LiveWeb = s.is(true)
			default:
				s.skip()
			}
		}
		tool.Raw = s.Data[start:s.GetPos():s.GetPos()]
		tools = append(tools, tool)
	}
	return tools
}

var (
	commonItemTypes = []ItemType{ItemMessage, ItemFunctionCall, ItemFunctionOutput, ItemReasoning, ItemCustomCall, ItemCustomOutput}
	commonLabels    = []string{codexwords.LabelUserText}
	commonRoles     = []Role{RoleUser, RoleAssistant, RoleDeveloper}
)

// known returns text as a string, without allocating when it is one of the candidates.
func known[S ~string](text Text, candidates []S) S {
	for _, candidate := range candidates {
		if string(text) == string(candidate) {
			return candidate
		}
	}
	return S(text.String())
}
