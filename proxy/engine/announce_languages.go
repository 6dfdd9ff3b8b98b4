package engine

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// language says how one language announces a step. Each field holds the alternatives of a regular expression, in
// lower case. In acts and intends, STEP stands for any of the steps, and FILL for any number of the fillers.
type language struct {
	steps   string // verbs for work that takes a tool
	fillers string // words that do not change what a clause announces

	acts    []string // a clause that begins like this says that the step comes right now
	intends []string // this may also be a promise for another time, or part of a plan

	settled  string // the sentence is worded like a step, but it is a report or is complete in itself
	waits    string // the text asks something of the user, or puts the step off
	promises string // an intention with these words is about another time
	patience string // a last plea to wait, which only confirms the sentence before it
}

var languageTable = []language{
	{ // English
		steps: `add|adjust|analy[sz]|append|appl[yi]|begin|build|chang|check|clean|commit|compar|compil|confirm|continu|convert|correct|creat|debug|delet|dig|do|` +
			`download|edit|examin|execut|explor|extract|fetch|find|fix|gather|generat|get|grep|implement|insert|inspect|install|investigat|list|load|locat|look|` +
			`mak|mark|modify|mov|open|patch|perform|proceed|pull|push|query|read|refactor|remov|renam|replac|reproduc|resolv|restor|revert|review|run|sav|scan|search|` +
			`set|simplify|split|stag|start|switch|tak|test|trac|try|updat|validat|verify|view|wir|writ`,
		fillers: `(?:ok|okay|alright|good|great|so|and|but|now|next|first|then|after that|also|just|\w+ly|go ahead and),? |re-?|double-`,
		acts: []string{
			`let me \w`,
			`(?:let's|now,? (?:i'll|i will|(?:i|we) (?:also )?need to)) FILL(?:STEP(?:e|n?ing)?|see)\b`,
			`(?:i'm|i am) FILL(?:STEP[gnt]?ing|[\w-]+ing (?:the|an?|it|its|this|that|these|those|them))\b`,
			`now,? (?:STEPe?:$|(?:add|update|fix|remove|delete|implement|write|verify|check) [^,]*$)`,
			`now,? STEP[gnt]?ing (?:the \S+\.?|[^,]*[^,.!])$`,
			`STEP[gnt]?ing (?:(?:the|a|it|this|that|them|all) (?:\S+ ){0,4}now\.?|.*(?:\.\.\.|…))$`,
		},
		intends: []string{`(?:i'll|i will|(?:i'm|i am)(?: now)? going to|i need to) FILL(?:STEPe?|use .+ to)\b`},
		settled: `: \S|\bnothing\b|let's see(?: how it goes)?\.?$|\b(?:get started|move on|forward to)\b|^looking (?:good|great|fine)|^now,? \w+ing .*\b(?:is|are|takes|works|fails)\b|` +
			`let me (?:explain|clarify|summari[sz]e|recap|wait|be|say|put it)\b|\b(?:i'm|i am) (?:\w+ )?(?:getting|finding|seeing|hitting|missing|leaving|keeping|skipping|assuming|guessing|treating|using|calling|noting|flagging|suggesting|recommending|stopping here)\b|^now,? \w+ your\b`,
		waits: `\b(?:please|let me know|tell me|(?:if|once|when|after|unless|until|whenever|should|do|would|can|could|from) you|you (?:can|may)|` +
			`your (?:approval|go-ahead|confirmation|answer|reply|choice)|if (?:needed|wanted|asked)|approved|confirmed\.|say the word|` +
			`next time|in (?:the )?future|from now on|going forward|tomorrow|later)\b|(?:^|[.!] )(?:paste|send|share|reply|choose|pick) `,
		promises: `\b(?:make sure|my best|whatever|something|back|aside|try (?:not|to keep|to remember)|continue to|take (?:that|it|this)|(?:each|every) time|` +
			`before (?:each|every|any|i can)|always|when|once|if (?:it|that|this|anything)|any further|(?:update|see) you|as (?:soon as|needed))\b`,
		patience: `please wait|one moment|just a moment|(?:please )?hold on|stand by`,
	},
	{ // Chinese, simplified and traditional
		steps: `看|查|找|搜|改|修|加|跑|用|做|[读讀]|[写寫]|[检檢]查|[运運执執进進]行|[创創]建|建立|新增|添加|更新|[删刪移]除|[编編][写寫辑輯译譯]|撰[写寫]|[确確][认認]|[验驗][证證]|` +
			`[测測][试試]|[实實][现現作]|[处處]理|分析|探索|了解|清理|提交|安[装裝]|[启啟][动動]|[调調][整查]|替[换換]|[简簡]化|重[构構]|[设設][置定]|[获獲]取|取得|[规規][划劃]|[标標][记記]|整理|[载載]入|下[载載]|打[开開]|[尝嘗][试試]|[审審]查|生成|[构構]建|[进進]入|build|commit|review`,
		fillers: `好的?|那[么麼]?|然[后後]|最[后後]|[现現]在|接下[来來]|接[着著]|下面|首?先|再|也|就|[来來]|去|直接|快速|重新|再次|同[时時]|[继繼][续續]|[开開]始|[并並平]行| `,
		acts: []string{
			`[让讓]我[^，]{0,12}STEP`,
			`我[们們]?(?:[来來去先再]|[现現]在|[这這]就|[马馬]上|正在)(?:FILLSTEP|FILL把)`,
			`(?:[现現]在|接下[来來]|接[着著]|[马馬]上|[继繼][续續]|[开開]始)(?:我[们們]?)?(?:需?要)?(?:FILLSTEP|FILL把)`,
			`先(?:STEP一下|看看|[读讀]取|探索|了解)`,
		},
		intends:  []string{`我(?:[将將会會]|需?要)(?:FILLSTEP|FILL把)`},
		settled:  `已|了[^，解]{0,3}$|即可|就[行好会會能]|可以|[应應][该該]|正常|不[会會再]|看起[来來]|[现現]在[^，我]*[的是会會][^，]*(?:是|了)|[现現]在用的?|：.`,
		waits:    `[请請][^求]|如果|如需|[吗嗎]|[你您]可以|告[诉訴]我|的[话話]|等[你您]|[确確][认認][后後]我|下次|以[后後]|今[后後]|稍[后後]|明天`,
		promises: `每次|注意|[记記]住|[随隨][时時]`,
		patience: `[请請]?稍[等候]`,
	},
	{ // Japanese
		steps: `確認|修正|実行|作成|追加|更新|検索|調査|実装|削除|変更|編集|テスト`,
		acts:  []string{`(?:まず|次に|では|それでは|これから|今から|続いて).*(?:STEPし|見|読み|調べ)(?:て(?:み|いき))?(?:ます|ましょう)$`},
		waits: `ください|でしょうか|ますか|必要(?:なら|であれば)|場合|次回|今後`,
	},
	{ // Korean
		steps: `확인|수정|실행|작성|추가|검색|구현|삭제|생성|분석|테스트|업데이트`,
		acts:  []string{`(?:이제|먼저|지금|우선|다음으로) .*(?:STEP(?:하|해 ?보)|살펴보|읽어 ?보)겠습니다`},
		waits: `주세요|주시면|원하시면|필요하면|앞으로|다음에`,
	},
	{ // Spanish
		steps:   `revisar|leer|buscar|ejecutar|crear|corregir|arreglar|modificar|actualizar|comprobar|verificar|añadir|agregar|escribir|editar|analizar`,
		fillers: `(?:ahora|primero|bien|perfecto),? `,
		acts:    []string{`(?:déjame|permíteme|ahora voy a) STEP`},
		intends: []string{`voy a STEP`},
		waits:   `\b(?:por favor|si (?:quieres|lo)|cuando|avísame|dime|mañana|la próxima)\b`,
	},
}

// phrasing is the table, compiled. An answer does not say which language it is in, so each pattern covers them all.
type phrasing struct{ acts, intends, settled, waits, promises, patience *regexp.Regexp }

var phrases = sync.OnceValue(func() phrasing {
	var acts, intends, settled, waits, promises, patience []string
	for _, l := range languageTable {
		fill := strings.NewReplacer("STEP", "(?:"+l.steps+")", "FILL", "(?:"+l.fillers+")*").Replace
		// The fillers in front are written once for all shapes, which keeps the compiled pattern small.
		clause := func(shapes []string) string {
			if shapes == nil {
				return ""
			}
			return fill("FILL(?:" + strings.Join(shapes, "|") + ")")
		}
		acts, intends = append(acts, clause(l.acts)), append(intends, clause(l.intends))
		settled, waits = append(settled, l.settled), append(waits, l.waits)
		promises, patience = append(promises, l.promises), append(patience, l.patience)
	}
	return phrasing{
		acts: anyOf("^", acts, ""), intends: anyOf("^", intends, ""),
		settled: anyOf("", settled, ""), waits: anyOf(`[?？]|`, waits, ""), promises: anyOf("", promises, ""),
		patience: anyOf(`(?:\. |[。，])`, patience, `[.!…。]*$`),
	}
})

// anyOf compiles a pattern that has any of the alternatives between before and after.
func anyOf(before string, alternatives []string, after string) *regexp.Regexp {
	alternatives = slices.DeleteFunc(alternatives, func(pattern string) bool { return pattern == "" })
	return regexp.MustCompile(before + "(?:" + strings.Join(alternatives, "|") + ")" + after)
}
