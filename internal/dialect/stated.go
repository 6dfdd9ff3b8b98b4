package dialect

import (
	"slices"
	"strings"

	"codex-adapter/internal/turn"
)

// This file tells an error that states what a model never takes from one that only complains of this request.
// In doubt it is the second, which costs each other thread no more than one refused request.

var (
	// A condition ties the refusal to something else in the request, or to the moment.
	condition = anyOf(`\b(when|while|unless|during|together|combin\w+|conjunction|remaining|left|mode|temporar\w+|right now|at (this|the) (time|moment)|try again|retry)\b`,
		`\b(for|in|on) (this|that) (request|prompt|conversation)\b`, `\b(for|in|on) requests (with|containing|that|which)\b`, `many-image`, `stream ?=`)
	scope       = anyOf(`(?:support\w*|allowed|permitted|enabled) (?:with|for|in|on|alongside) ([^.,;]{0,40})`)
	wholeServer = anyOf(`model|endpoint|provider|\bapi\b|server|organi|deployment|version`, `\w-[\w-]*\d`) // the last is a model's name

	noSuchField = anyOf(`(unsupported|unknown|unrecogni[sz]ed|unexpected|extraneous)[_ ](request |keyword )?(param|field|argument|key|name|propert)`,
		`(not|n't) support`, `(is|are) unsupported`, `extra (inputs|fields)`, `extra_forbidden`, `additional propert`, `不支持`)
	aboutValue = anyOf(`\bvalue\b`, `_value`, `being set`, `\brequired\b`)

	// These are about images as such. "Animated images are not supported" is not, so the phrase must begin a
	// sentence or follow the error's code.
	imagesAsSuch  = `(images?|image_url|vision|multi-?modal)\W?( \([^)]*\))?( (inputs?|content|parts?|blocks?|understanding|capabilit\w+))*`
	takesNoImages = anyOf(`(^ *|[.:;] |['"\x60]|(features|error|request|\d|_\w+) )`+imagesAsSuch+` (is |are )?(currently )?(not (support|enabled|allowed|available)|only supported by|unsupported)`,
		`(not|n't|that) (support|accept) \W?`+imagesAsSuch+`( *$|[.,;!]| (for|in|on|with) (this|the) model)`,
		`not a (multi-?modal|vision|vlm)`, `unknown variant .image_url`, `content must be a string`, `at most 0 image`, `required for image input`,
		`unsupported content type\W+image`, `不支持图片`)

	effortList = anyOf(`(?:one of|should be|must be|expected|(?:supported|valid|allowed|available) (?:values|levels|types|efforts|options))(.*?)(?:\b(?:got|received|but|input)\b|\. |$)`)
	word       = anyOf(`[a-z]+`)
)

// unconditional reports whether an error speaks of the model or its server, whatever else a request holds.
func unconditional(clues string) bool {
	for _, match := range scope().FindAllStringSubmatch(clues, -1) {
		if !wholeServer().MatchString(match[1]) {
			return false
		}
	}
	return !condition().MatchString(clues)
}

// statesNoField reports whether an error says that the server does not take a field at all.
func statesNoField(clues string) bool {
	return noSuchField().MatchString(clues) && !aboutValue().MatchString(clues) && unconditional(clues)
}

// listedEfforts returns the efforts that an error offers as choices, weakest first and separated by commas.
func listedEfforts(clues string) string {
	var words []string
	for _, match := range effortList().FindAllStringSubmatch(clues, -1) {
		words = append(words, word().FindAllString(match[1], -1)...)
	}
	return strings.Join(slices.DeleteFunc(slices.Clone(turn.Efforts), func(effort string) bool { return !slices.Contains(words, effort) }), ",")
}
