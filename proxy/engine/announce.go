package engine

import (
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"codex-adapter/internal/codexwords"
)

// phrasing holds the patterns by which announcesStep judges an answer. All are matched against lower case.
type phrasing struct {
	sentenceEnd, listItem, codeSpan, forUser, intends, underWay, urgent, plans *regexp.Regexp

	promise, settled *regexp.Regexp // worded like a step, but about another time, or complete in itself

	wantsNoWork, wantsMarkup, setsRule, asks *regexp.Regexp // of the user's message
}

var phrases = sync.OnceValue(func() phrasing {
	const (
		lead   = `(?:(?:ok|okay|alright|good|great|perfect|so|and|but|now|next|first|then|finally|actually|wait)[,!]? )*`
		intent = `(?:let me|let's|i'll|i will|i'm going to|i am going to|i(?:'m| am) now going to|i need to|now we need to)`
		adverb = `(?:(?:now|first|next|then|also|just|quickly|\w+ly|go ahead and|try to|proceed to|start by|begin by) )*`
		// Only a step that takes a tool counts. "I'll leave it there" and "let me know" end an answer.
		verb = `(?:add|analy[sz]|appl[yi]|begin|build|chang|check|commit|compil|confirm|continu|correct|creat|debug|delet|do|double-check|edit|examin|execut|explor|` +
			`fetch|find|fix|generat|get|grep|implement|inspect|install|investigat|list|look|mak|modify|mov|open|patch|proceed|re-?(?:run|build|check|read|try)|read|refactor|` +
			`remov|renam|replac|review|rewrit|run|sav|scan|search|see|set|start|take an?(?:other)? (?:\w+ )?look|test|try|understand|updat|verify|view|writ|` +
			`adjust|clean|convert|dig|div|download|extract|familiari[sz]|gather|go through|handl|identify|insert|load|locat|pull|query|register|` +
			`reproduc|resolv|restart|restor|revert|simplify|split|trac|validat|wir)`
		object = ` (?:the|a|it|this|that|them|all)\b`
	)
	return phrasing{
		sentenceEnd: regexp.MustCompile(`[.!;] +| [—–-] |—|[。！]`),
		codeSpan:    regexp.MustCompile("`[^`\n]+`"),
		listItem:    regexp.MustCompile(`(?m)^\s*(?:[-*+•>|]|\d+[.)]|step \d+[.:]) `),
		forUser: regexp.MustCompile(`[?？]|\b(?:please|(?:do|would) you (?:prefer|want|like)|let me know|tell me|(?:if|once|when|after|unless|until|whenever|should|would|can|could|as soon as|from) you|you can|you may|` +
			`your (?:approval|go-ahead|confirmation|answer|reply|choice|call|next)|if (?:needed|wanted|asked|approved)|once (?:approved|confirmed)|say the word|` +
			`next time|in (?:the )?future|from (?:now|here) on|going forward|tomorrow|later)\b|(?:^|[.!] )(?:paste|send|share|reply|choose|pick) |请|如果|是否`),
		intends: regexp.MustCompile(`(?:^|, )` + lead + intent + ` ` + adverb + `(?:` + verb + `(?:e|n?ing)?|use .+ to)\b|` +
			`(?:^|，)(?:现在|接下来|首先|下面)?(?:让我|我来|我将|我先|我现在|我需要先|接下来我会).{0,4}(?:查看|检查|运行|修改|修复|创建|读取|编写|搜索|更新|执行|添加|看看|看一?下)`),
		underWay: regexp.MustCompile(`^` + lead + `(?:i'm |i am )?` + verb + `[nt]?ing(?:` + object + ` (?:\S+ ){0,4}now\.?|\b.*(?:\.\.\.|…))$|` +
			`^now,? (?:i'm |i am )?` + verb + `[nt]?ing(?:\b[^,]*[^,.!]|` + object + `(?: \S+){0,2})$`),
		urgent: regexp.MustCompile(`\b(?:let me|let's|now|first|next)\b|让我|现在|(?:\.\.\.|…)$`),
		promise: regexp.MustCompile(`\b(?:make sure|be sure|do my best|whatever|something|see you|see how|get started|(?:get|check) back|look forward|aside|` +
			`try (?:not|to keep|to remember)|continue to \w+ (?:it|this|the)|let's move on|(?:each|every) time|before (?:each|every|any|i can)|always|when|if (?:it|that|this|anything)|any further|update you|as (?:soon as|needed))\b`),
		settled: regexp.MustCompile(`: \S|\bnothing\b|let's see\.?$|^\w+ing (?:good|great|fine|\w+ly)\b|^now,? \w+ing .*\b(?:is|are|takes|works|passes|fails|gives|returns)\b|已|了[^，]*$`),
		plans:   regexp.MustCompile(`\b(?:plan|proposal|(?:my|proposed|the following) approach|outline|next steps|would you)\b|计划|方案`),

		wantsNoWork: regexp.MustCompile(`\b(?:a plan|your plan|only plan|plan only|(?:just|first) plan|^plan|outline|propose|translate|(?:what|how) (?:would|will) you|` +
			`(?:intend|going|plan|planning) to do|(?:describe|explain|tell me) (?:your|the) (?:approach|steps)|` +
			`(?:don't|do not|without) (?:chang|edit|run|start|touch|do|implement|modify|writ|fix|mak)\w* (?:anything|(?:\w+ ){0,3}yet)|no (?:changes|edits|tools))\b`),
		wantsMarkup: regexp.MustCompile(`\b(?:tool|function)[ _-]?call|<function|<invoke|markup|\b(?:show|print|give|output|repeat|quote)\b.{0,40}\b(?:patch|diff|call|json|xml|exactly|verbatim)\b`),
		setsRule:    regexp.MustCompile(`\b(?:always|never|from now on|remember|in (?:the )?future|going forward|next time|whenever)\b`),
		asks:        regexp.MustCompile(`^(?:why|what|which|where|how|is|are|does|do you|should)\b[^\n]*\?\s*$`),
	}
})

// announcesStep reports whether an answer ends by saying what the model is about to do. A wrong yes costs a request and
// may push the model into work that nobody asked for, so a question, a plan and whatever is in doubt get a no.
// request returns what the user last wrote.
func announcesStep(answer string, request func() string) bool {
	const longestEnding = 600 // an announcement is a short paragraph
	answer = strings.TrimSpace(answer)
	paragraph := answer[strings.LastIndex(answer, "\n\n")+1:]
	if len(paragraph) > longestEnding {
		paragraph = paragraph[strings.LastIndexByte(paragraph, '\n')+1:]
	}
	paragraph = normalised(paragraph[max(len(paragraph)-longestEnding, 0):])
	paragraph = withoutPatience(paragraph)
	line := strings.TrimRight(paragraph[strings.LastIndexByte(paragraph, '\n')+1:], "*_")
	leadsOn := strings.HasSuffix(line, ":") || strings.HasSuffix(line, "：")
	if !leadsOn && !mayAnnounce(line) {
		return false // most answers, before any pattern is compiled
	}

	p := phrases()
	if strings.Count(answer, "```")%2 == 1 || strings.HasPrefix(line, "    ") || strings.Contains(answer, codexwords.TagPlan) ||
		p.listItem.MatchString(line) || p.forUser.MatchString(p.codeSpan.ReplaceAllString(paragraph, "code")) {
		return false
	}
	asked := normalised(request())
	onlyLetMe := strings.HasPrefix(line, "let me") && !strings.Contains(answer, "\n") // even a plan needs a look at the code first
	if !onlyLetMe && p.wantsNoWork.MatchString(asked) {
		return false
	}
	sentences := p.sentenceEnd.Split(strings.TrimRight(line, "。！"), -1)
	last := strings.TrimSpace(sentences[len(sentences)-1])
	intends := p.intends.MatchString(last)
	switch {
	case leadsOn:
		return intends || promisesMore(answer)
	case !intends && !p.underWay.MatchString(last):
		return false
	case p.settled.MatchString(last), p.promise.MatchString(last) && !strings.Contains(last, "let me"):
		return false
	case strings.HasSuffix(last, `"`) || strings.HasSuffix(last, "”"):
		return false
	case !p.urgent.MatchString(last) && (p.setsRule.MatchString(asked) || len(sentences) > 1 && p.asks.MatchString(asked)):
		return false // "I'll ..." then accepts the rule, or ends the reply to the question
	}
	return !p.plans.MatchString(strings.ToLower(answer))
}

// asksToSeeMarkup reports whether the user may have asked for a call or a patch as text.
func asksToSeeMarkup(request string) bool {
	asked := normalised(request)
	return phrases().wantsMarkup.MatchString(asked) || phrases().wantsNoWork.MatchString(asked)
}

func normalised(text string) string { return strings.ToLower(strings.ReplaceAll(text, "’", "'")) }

// promisesMore judges an answer that ends in a colon, in any language. A sentence that does so has more to come,
// unless it is a label, or code, or itself what an earlier colon introduced.
func promisesMore(answer string) bool {
	const shortestWithoutSpaces = 6 // characters, in a script such as Chinese
	text := strings.TrimRight(answer, "*_:：")
	start := strings.LastIndexByte(text, '\n') + 1
	before, line := strings.TrimSpace(text[:start]), strings.TrimSpace(text[start:])
	if strings.HasSuffix(before, ":") || strings.Contains(line, ": ") || strings.HasSuffix(line, ")") && !strings.Contains(line, " (") {
		return false
	}
	characters := utf8.RuneCountInString(line)
	return strings.Count(line, " ") >= 2 || characters < len(line)/2 && characters >= shortestWithoutSpaces
}

// withoutPatience drops a last plea to wait, which only confirms the sentence before it.
func withoutPatience(paragraph string) string {
	for _, plea := range []string{"please wait", "one moment", "just a moment", "hold on", "please hold on", "stand by", "请稍等", "请稍候"} {
		if before, found := strings.CutSuffix(strings.TrimRight(paragraph, ".!…。"), plea); found && (strings.HasSuffix(before, ". ") || strings.HasSuffix(before, "。") || strings.HasSuffix(before, "，")) {
			return strings.TrimRight(before, " ，")
		}
	}
	return paragraph
}

func mayAnnounce(line string) bool {
	for _, clue := range []string{"let me", "let's", "i'll", "i will", "going to", "need to", "now", "...", "…", "我"} {
		if strings.Contains(line, clue) {
			return true
		}
	}
	return false
}
