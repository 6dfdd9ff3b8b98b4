package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"codex-adapter/internal/lazy"
)

// Answer is the JSON Schema that a model's final answer must follow.
type Answer struct{ schema string }

// ForAnswer reads a schema. It never fetches anything, so a reference to another file or to a URL is an error.
func ForAnswer(text []byte) (*Answer, error) {
	a := &Answer{strings.TrimSpace(string(text))}
	if _, err := a.validatorFor("null"); err != nil {
		return nil, err
	}
	return a, nil
}

// validatorFor compiles the schema for one answer, which is valid JSON.
func (a *Answer) validatorFor(answer string) (*jsonschema.Resolved, error) {
	var root jsonschema.Schema
	if err := json.Unmarshal([]byte(forLibrary(a.schema, answer, 0)), &root); err != nil {
		return nil, fmt.Errorf("it is not a JSON Schema of draft 7 or 2020-12: %w", err)
	}
	// The library knows two drafts, each by its exact URL. The others are read as the nearer of the two.
	if strings.Contains(root.Schema, "/draft-0") {
		root.Schema = "http://json-schema.org/draft-07/schema#"
	} else {
		root.Schema = ""
	}
	return root.Resolve(&jsonschema.ResolveOptions{Loader: func(*url.URL) (*jsonschema.Schema, error) {
		return nil, errors.New("the adapter loads no other schema; copy that one into $defs")
	}})
}

// Check returns the JSON in a model's answer, without the code fence or the words around it. The error says what is
// wrong, for the model and the user.
func (a *Answer) Check(answer string) (string, error) {
	text := unwrap(answer)
	if text == "" {
		return "", errors.New("it is empty")
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return "", fmt.Errorf("it is not one JSON value: %w", err)
	}
	validator, err := a.validatorFor(text)
	if err != nil {
		return "", err
	}
	if err := validator.Validate(value); err != nil {
		return "", err
	}
	return text, nil
}

// unwrap returns the one place in an answer that can hold its JSON. It never chooses among several values, and never
// takes a value out of a larger one that is broken. A value inside a sentence is no answer either, since the "[1]" of
// "I found none, see [1]" would pass for a list.
func unwrap(answer string) string {
	answer = strings.TrimSpace(strings.TrimPrefix(answer, "\uFEFF"))
	if json.Valid([]byte(answer)) {
		return answer
	}
	if blocks := codeBlock().FindAllStringSubmatch(answer, 2); len(blocks) == 1 {
		return strings.TrimSpace(blocks[0][1])
	}
	start, end := strings.IndexAny(answer, "{["), strings.LastIndexAny(answer, "}]")
	if start < 0 || end < start || !leadsToValue().MatchString(answer[:start]) || !followsValue().MatchString(answer[end+1:]) {
		return answer
	}
	return answer[start : end+1]
}

var (
	codeBlock = lazy.Regexp("(?ms)^[ \t]*```(?i:json\\w?)?[ \t\r]*\n(.*?)^[ \t]*```[ \t\r]*$")

	// A value is set apart if it begins a line or follows a colon or a tag, and ends its line or its sentence.
	leadsToValue = lazy.Regexp("(?:^|[\n:：>])[ \t*]*(?:`+(?i:json)?\\s*)?$")
	followsValue = lazy.Regexp("^[ \t`*]*(?:$|[\r\n.。<])")
)
