package schema

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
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
		exact := `{"if":` + oneAmong(multiples) + `,"else":{"multipleOf":` + o.Take("multipleOf") + `}}`
		o.Set("allOf", rawjson.Array(append(rawjson.Elements(o.Values["allOf"]), exact)))
	}
	return o.String()
}

// oneAmong returns a schema that only these numbers fit, which are in ascending order. It is a binary search, because
// the library would go through a whole enum for each number of the answer.
func oneAmong(numbers []float64) string {
	if len(numbers) == 1 {
		return fmt.Sprintf(`{"const":%g}`, numbers[0])
	}
	half := len(numbers) / 2
	return fmt.Sprintf(`{"if":{"minimum":%g},"then":%s,"else":%s}`, numbers[half], oneAmong(numbers[half:]), oneAmong(numbers[:half]))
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
// They are in ascending order.
func multiplesIn(value, step string) (multiples []float64) {
	size, err := strconv.ParseFloat(step, 64)
	if err != nil || size <= 0 {
		return nil
	}
	decimal := func(number float64) *big.Rat {
		exact, _ := new(big.Rat).SetString(strconv.FormatFloat(number, 'g', -1, 64))
		return exact
	}
	for tokens := json.NewDecoder(strings.NewReader(value)); ; {
		token, err := tokens.Token()
		if err != nil {
			slices.Sort(multiples)
			return slices.Compact(multiples)
		}
		if number, ok := token.(float64); ok && math.Trunc(number/size) != number/size {
			if exact := decimal(number); exact.Quo(exact, decimal(size)).IsInt() {
				multiples = append(multiples, number)
			}
		}
	}
}
