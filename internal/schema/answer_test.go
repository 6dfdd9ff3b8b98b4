package schema

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnswerIsUnwrappedAndChecked(t *testing.T) {
	const counted = `{"type":"object","properties":{"n":{"$ref":"#/$defs/count"},"s":{"type":"string"}},"required":["n"],"additionalProperties":false,` +
		`"$defs":{"count":{"type":"integer","minimum":0}}}`
	for _, c := range []struct{ schema, answer, want, problem string }{
		{counted, ` {"n": 7} `, `{"n": 7}`, ""},
		{counted, "\uFEFF" + `{"n":12345678901234567890}`, `{"n":12345678901234567890}`, ""},
		{counted, "```json\r\n{\"n\":7}\r\n```", `{"n":7}`, ""},
		{counted, "I counted [all] of {them}:\n\n```\n{\"n\":7}\n```\nAsk for more.", `{"n":7}`, ""},
		{counted, "Here it is: {\"n\":7}. Done.", `{"n":7}`, ""},
		{counted, "```json {\"n\":7} ```", `{"n":7}`, ""},
		{counted, "```json\n{\"n\":7,\"s\":\"```go\\nx\\n```\"}\n```", "{\"n\":7,\"s\":\"```go\\nx\\n```\"}", ""},
		{counted, `{"n":1} or {"n":2}`, "", "not one JSON value"},
		{counted, "```json\n{\"n\":1}\n```\nor\n```json\n{\"n\":2}\n```", "", "not one JSON value"},
		{counted, `{"all":[{"n":7}`, "", "not one JSON value"},
		{counted, `{"n":7,}`, "", "not one JSON value"},
		{counted, "There are seven.", "", "not one JSON value"},
		{counted, " \n", "", "empty"},
		{counted, `{"n":"7"}`, "", "integer"},
		{counted, `{"n":7.5}`, "", "integer"},
		{counted, `{"n":-1}`, "", "minimum"},
		{counted, `{}`, "", "required"},
		{counted, `{"n":7,"extra":1}`, "", "extra"},
		{counted, `null`, "", "object"},
		{`{"type":"array","items":{"enum":["a"]}}`, `The list: ["a"]`, `["a"]`, ""},
		{`{"type":["string","null"]}`, "```json\n\"{a}\"\n```", `"{a}"`, ""},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","items":[{"$ref":"#/definitions/a"}],"definitions":{"a":{"type":"string"}}}`, `[1]`, "", "string"},
		{`{"$schema":"http://json-schema.org/draft-07/schema","type":"object"}`, `{}`, `{}`, ""},
		{`{"$schema":"https://json-schema.org/draft/2019-09/schema","type":"object"}`, `{}`, `{}`, ""},
		{`{"type":"array","items":{"$ref":"#"}}`, `[[[]]]`, `[[[]]]`, ""},
		{counted, "<answer>{\"n\":7}</answer>", `{"n":7}`, ""},
		{counted, "I counted.\n{\"n\":7}\nAsk for more.", `{"n":7}`, ""},
		{counted, "**Result:** `{\"n\":7}`", `{"n":7}`, ""},
		{counted, `I failed. The form would be {"n":0} but I have no number.`, "", "not one JSON value"},
		{`{"type":"array"}`, "I found none, see [1].", "", "not one JSON value"},
		{`{"type":"array"}`, "[1] says that there are none.", "", "not one JSON value"},
		{`{"items":{"multipleOf":0.01}}`, `[19.99,0.07,-1.1,3,"a"]`, `[19.99,0.07,-1.1,3,"a"]`, ""},
		{`{"items":{"multipleOf":0.01}}`, `[19.99,0.075]`, "", "multipleOf"},
		{`{"items":{"multipleOf":0.01}}`, `[19.99,0.07,0.29,0.57,0.07,0.285,0.58]`, "", "multipleOf"},
		{`{"multipleOf":0.01,"allOf":[{"maximum":5}]}`, `19.99`, "", "maximum"},
		{`{"properties":{"pattern":{"pattern":"^[\\u4e00-\\u9fa5]+\\\\u0041$"}}}`, `{"pattern":"文\\u0041"}`, `{"pattern":"文\\u0041"}`, ""},
		{`{"pattern":"^[\\u4e00-\\u{9fa5}]+$"}`, `"abc"`, "", "pattern"},
		{`{"$ref":"#"}`, `{}`, "", "cycle"},
	} {
		promise, err := ForAnswer([]byte(c.schema))
		if err != nil {
			t.Fatalf("%s: %v", c.schema, err)
		}
		got, problem := promise.Check(c.answer)
		if got != c.want || (problem == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(problem), c.problem) {
			t.Errorf("%q gave %q, %v", c.answer, got, problem)
		}
	}
}

func TestAnswersSchemaLoadsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{
		fmt.Sprintf(`{"$ref":%q}`, server.URL+"/other.json"),
		fmt.Sprintf(`{"$id":%q,"properties":{"a":{"$ref":"other.json"}}}`, server.URL+"/root.json"),
		fmt.Sprintf(`{"$ref":%q}`, "file://"+filepath.ToSlash(file)),
		`{"$ref":"other.json"}`,
	} {
		if _, err := ForAnswer([]byte(schema)); err == nil || !strings.Contains(err.Error(), "$defs") {
			t.Errorf("%s gave %v", schema, err)
		}
	}
	if _, err := ForAnswer(fmt.Appendf(nil, `{"$schema":%q}`, server.URL)); err != nil {
		t.Error(err)
	}
}
