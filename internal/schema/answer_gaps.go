package schema

import (
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"

	"codex-adapter/internal/lazy"
	"codex-adapter/internal/rawjson"
	"codex-adapter/internal/turn"
)

// forLibrary rewrites the two things that the validating library would get wrong in a schema, or in a list of schemas.
//
// Its patterns are Go's, which spell \uXXXX in another way. And it divides in floating point, where 19.99 is no multiple
// of 0.01. So such true multiples are listed in the schema, and the library judges only the other numbers.
func forLibrary(schema, answer string, depth int) string {
	nested := func(_, schema string) string { return forLibrary(schema, answer, depth+1) }
	switch {
	case depth <= MaxDepth && strings.HasPrefix(schema, "["):
		return rawjson.MapValues(schema, nested)
	case depth > MaxDepth || !strings.HasPrefix(schema, "{"):
		return schema
	}
	o := rawjson.ParseObject(schema)
	for keyword, value := range o.Members {
		o.Set(keyword, mapNested(keyword, value, nested))
	}
	if pattern := rawjson.Unquote(o.Values["pattern"]); pattern != "" {
		o.Set("pattern", turn.Quote(goPattern(pattern)))
	}
	if multiples := multiplesIn(answer, o.Values["multipleOf"]); len(multiples) > 0 {
		exact := `{"if":{"enum":` + rawjson.Array(multiples) + `},"else":{"multipleOf":` + o.Take("multipleOf") + `}}`
		o.Set("allOf", rawjson.Array(append(rawjson.Elements(o.Values["allOf"]), exact)))
	}
	return o.String()
}

var patternEscape = lazy.Regexp(`\\u[0-9a-fA-F]{4}|\\u\{\w+\}|\\.`)

func goPattern(pattern string) string {
	return patternEscape().ReplaceAllStringFunc(pattern, func(escape string) string {
		if code, isCode := strings.CutPrefix(escape, `\u`); isCode {
			return `\x{` + strings.Trim(code, "{}") + `}`
		}
		return escape
	})
}

// multiplesIn returns the numbers anywhere in a JSON value that a step divides exactly, but not in floating point.
func multiplesIn(value, step string) (multiples []string) {
	size, err := strconv.ParseFloat(step, 64)
	if err != nil || size <= 0 {
		return nil
	}
	decimal := func(number float64) (string, *big.Rat) {
		text := strconv.FormatFloat(number, 'g', -1, 64)
		exact, _ := new(big.Rat).SetString(text)
		return text, exact
	}
	_, divisor := decimal(size)
	for tokens := json.NewDecoder(strings.NewReader(value)); ; {
		token, err := tokens.Token()
		if err != nil {
			return multiples
		}
		if number, ok := token.(float64); ok && math.Trunc(number/size) != number/size {
			if text, exact := decimal(number); exact.Quo(exact, divisor).IsInt() {
				multiples = append(multiples, text)
			}
		}
	}
}
