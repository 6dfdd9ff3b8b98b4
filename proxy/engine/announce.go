package engine

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/lazy"
)

// These patterns describe the shape of an answer. Its words are in languageTable.
var (
	sentenceEnd = lazy.Regexp(`[.!?]\** +|[。！？～]`)
	clauseEnd   = lazy.Regexp(`[,;] | [–-] | ?— ?|[，；]`)
	codeSpan    = lazy.Regexp("`[^`\n]+`")
	listItem    = lazy.Regexp(`^\s*(?:[-*+•>|]|\d+[.)]|step \d+[.:]) `)
	namesPlan   = lazy.Regexp(`\b(?:(?:my|a|proposed|here is the|here's the) (?:plan|approach)|plan:|proposal|outline|next steps)|[计計][划劃畫]|方案`)
)

// These patterns are for the user's message.
var (
	wantsNoWork = lazy.Regexp(`\b(?:a plan|your plan|only plan|plan only|(?:just|first) plan|^plan|outline|propose|translate|(?:what|how) (?:would|will) you|` +
		`(?:intend|going|plan|planning) to do|(?:describe|explain|tell me) (?:your|the) (?:approach|steps)|` +
		`(?:don't|do not|without) (?:chang|edit|run|start|touch|do|implement|modify|writ|fix|mak)\w* (?:anything|(?:\w+ ){0,3}yet)|no (?:changes|edits|tools))\b|` +
		`先(?:不要|[别別])|翻[译譯]`)
	wantsMarkup = lazy.Regexp(`\b(?:tool|function)[ _-]?call|<function|<invoke|markup|\b(?:show|print|give|output|repeat|quote)\b.{0,40}\b(?:patch|diff|call|json|xml|exactly|verbatim)\b`)
	setsRule    = lazy.Regexp(`\b(?:always|never|from now on|remember|in (?:the )?future|going forward|next time|whenever)\b|以[后後]|[记記]住`)
	asks        = lazy.Regexp(`^(?:why|what|which|where|how|is|are|does|do you|should)\b[^\n]*\?\s*$`)
)

// announcesStep reports whether an answer ends by saying what the model is about to do. A wrong yes costs a request and
// may push the model into work that nobody asked for, so a question, a plan and whatever is in doubt get a no.
// request returns what the user last wrote.
func announcesStep(answer string, request func() string) bool {
	answer = strings.TrimSpace(answer)
	p, paragraph := phrases(), lastParagraph(answer)
	line := strings.TrimRight(paragraph[strings.LastIndexByte(paragraph, '\n')+1:], "*_。！～~")
	sentences := sentenceEnd().Split(line, -1)
	last := strings.TrimLeft(sentences[len(sentences)-1], " *_")
	acts, leadsOn := beginsClause(p.acts, last), strings.HasSuffix(line, ":") || strings.HasSuffix(line, "：")
	intends := !acts && beginsClause(p.intends, last)
	switch {
	case !acts && !intends && (!leadsOn || !promisesMore(answer)):
		return false
	case strings.Count(answer, "```")%2 == 1, strings.HasPrefix(line, "    "), listItem().MatchString(line), strings.Contains(answer, codexwords.TagPlan):
		return false
	case p.waits.MatchString(last), !leadsOn && p.settled.MatchString(last), strings.HasSuffix(last, `"`), strings.HasSuffix(last, "”"):
		return false
	case acts && (leadsOn || !strings.Contains(answer, "\n")):
		return true // whatever the user asked for, since even a plan needs a look at the code first
	}

	asked := normalised(request())
	switch {
	case p.waits.MatchString(paragraph), wantsNoWork().MatchString(asked):
		return false
	case leadsOn:
		return true
	case intends && (p.promises.MatchString(last) || setsRule().MatchString(asked) || len(sentences) > 1 && asks().MatchString(asked)):
		return false // "I'll ..." then accepts the rule, or ends the reply to the question
	}
	return !namesPlan().MatchString(normalised(answer))
}

// lastParagraph returns the end of an answer in lower case, without the text of its code spans or a plea to wait.
func lastParagraph(answer string) string {
	const longest = 600 // an announcement is a short paragraph
	paragraph := answer[strings.LastIndex(answer, "\n\n")+1:]
	paragraph = normalised(paragraph[max(len(paragraph)-longest, 0):])
	return phrases().patience.ReplaceAllString(codeSpan().ReplaceAllString(paragraph, "code"), "")
}

// beginsClause reports whether a pattern matches the sentence from the start of one of its clauses.
func beginsClause(pattern *regexp.Regexp, sentence string) bool {
	return pattern.MatchString(sentence) ||
		slices.ContainsFunc(clauseEnd().FindAllStringIndex(sentence, -1), func(at []int) bool { return pattern.MatchString(sentence[at[1]:]) })
}

// asksToSeeMarkup reports whether the user may have asked for a call or a patch as text.
func asksToSeeMarkup(request string) bool {
	asked := normalised(request)
	return wantsMarkup().MatchString(asked) || wantsNoWork().MatchString(asked)
}

func normalised(text string) string { return strings.ToLower(strings.ReplaceAll(text, "’", "'")) }

// promisesMore judges an answer that ends in a colon, in any language. A sentence that does so has more to come,
// unless it is a label, or code, or itself what an earlier colon introduced.
func promisesMore(answer string) bool {
	const shortestWithoutSpaces = 5 // characters, in a script that has no spaces between words
	text := strings.TrimRight(answer, "*_:：")
	start := strings.LastIndexByte(text, '\n') + 1
	before, line := strings.TrimSpace(text[:start]), strings.TrimSpace(text[start:])
	if strings.HasSuffix(before, ":") || strings.Contains(line, ": ") || strings.HasSuffix(line, ")") && !strings.Contains(line, " (") {
		return false
	}
	characters := 0
	for _, r := range line {
		if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) {
			characters++
		}
	}
	return strings.Count(line, " ") >= 2 || characters >= shortestWithoutSpaces
}
