package toolbridge

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"codex-adapter/internal/codexwords"
	"codex-adapter/internal/turn"
)

// A small model reads every byte of the prompt before its first word, so what it has no use for is left out.

// guide is a long passage of Codex's, known by the tag that it stands in and its two ends, with a short one of ours.
type guide struct {
	tag, from, upTo string
	maxSize         int // a longer one has gained rules that ours lacks
	short           string
}

var (
	skillsGuide = guide{
		tag: codexwords.TagSkills, from: codexwords.SkillsGuide + `\n`, upTo: codexwords.TagSkillsEnd, maxSize: 4000,
		short: `When the user names a skill, or the task plainly fits one, say so and read its whole SKILL.md before you act. ` +
			`Paths in a skill are relative to its folder. Use its scripts and templates, and open only the references that you need.\n`,
	}
	approvalsGuide = guide{
		tag: codexwords.TagPermissions, from: codexwords.ApprovalsGuide + `\n`, upTo: string(turn.Escape(codexwords.ApprovalsGuideLast)), maxSize: 3900,
		short: `To run a command outside the sandbox, set ` + codexwords.ArgPermissions + ` to ` + codexwords.PermissionsEscalated +
			` and ask the user in ` + codexwords.ArgJustification + `, not in a message. ` +
			`Do so when the sandbox or its network blocks a needed command, and before anything destructive that the user did not ask for. ` +
			`Never get round an approval. ` + codexwords.ArgPrefixRule +
			` proposes a lasting approval: keep it narrow, and give none for interpreters, heredocs or destructive commands. An example:\n`,
	}
)

// shorten puts the short passage in the place of the long one, if text has that.
func (g guide) shorten(text turn.Text) turn.Text {
	if !startsWith(text, g.tag) {
		return text
	}
	start := bytes.LastIndex(text, []byte(g.from))
	if start < 0 {
		return text
	}
	size := bytes.Index(text[start:], []byte(g.upTo))
	if size < 0 || size > g.maxSize {
		return text
	}
	return slices.Concat(text[:start], turn.Text(g.short), text[start+size:])
}

// shortenGuides shortens Codex's guide to skills for every model, and its guide to approvals only for a local one.
// The second comes with the turn, too late for a warm-up, so the user would wait while the server reads it.
func shortenGuides(text turn.Text, options Options) turn.Text {
	if options.WarmedUp {
		text = approvalsGuide.shorten(text)
	}
	return skillsGuide.shorten(text)
}

var resourceTools = []string{codexwords.ToolResources, codexwords.ToolResourceTemplates, codexwords.ToolReadResource}

const searchDescription = `Find and load further tools, such as those of MCP servers and for sub-agents.`

const resourcesHint = ` Search for \"resources\" to list or read MCP servers' resources.`

// declare adds the request's own tools, without those that this model has no use for. script is the description of
// GPT's exec, if the request reaches its tools through that.
func (b *Toolbox) declare(lists []*toolList, script turn.Text, options Options) {
	lendSearch := b.nested != nil && len(b.groups) > 0
	canSearch := lendSearch || slices.ContainsFunc(lists, func(list *toolList) bool { return list.searches })
	// A warm-up comes before Codex names its servers, and must have the same tools as the turn.
	holdResources := canSearch && (options.WarmedUp || !slices.ContainsFunc(b.groups, isUsersServer))
	add := func(t *tool) {
		switch {
		case t.namespace == "" && t.name == codexwords.ToolImage && !options.Images:
		case t.namespace == "" && holdResources && slices.Contains(resourceTools, t.name):
			b.held = append(b.held, t)
		default:
			b.add(t, 0)
		}
	}
	for _, t := range slices.Concat(b.nested, declaredIn(script, nestedResourceTools)) {
		add(t)
	}
	if lendSearch {
		add(lentSearchTool)
	}
	if b.nested != nil {
		add(scriptTool) // before exec itself, whose place it takes
	}
	for _, list := range lists {
		b.err = cmp.Or(b.err, list.err)
		for i := range list.tools {
			add(&list.tools[i])
		}
	}
	if len(b.held) > 0 {
		b.describe(searchIdentity, turn.Text(searchDescription+resourcesHint))
	}
	if options.EditTools && b.has(patchIdentity) && !b.hasName(editTool.name) && !b.hasName(writeTool.name) {
		add(editTool)
		add(writeTool)
		b.describe(patchIdentity, shortPatchDescription)
	}
}

func (b *Toolbox) describe(id identity, description turn.Text) {
	if i, known := b.byIdentity[id]; known {
		b.entries[i].description = description
	}
}

// isUsersServer reports whether a group of tools is that of an MCP server of the user's. The terminal interface always
// brings one of its own, which has no resources.
func isUsersServer(group string) bool {
	return strings.HasPrefix(group, codexwords.NamespaceMCPPrefix) && group != codexwords.NamespaceTUI
}

// release adds the tools that were held back, as if a search had loaded them.
func (b *Toolbox) release(position int) {
	for _, t := range b.held {
		b.add(t, position)
	}
}

func asksForResources(query turn.JSON) bool {
	return bytes.Contains(bytes.ToLower(query), []byte("resource"))
}
