package threads

import (
	"os"
	"path/filepath"
	"strings"

	"codex-adapter/internal/codexwords"
)

// Plan mode's "clear context and implement" starts a fresh thread, often on the default model. Its first prompt points
// to a copy of the plan, and names no thread. So the plan's own text is the only link to the thread that wrote it.

// IsPlanPrompt reports whether a prompt is the one with which Codex begins such a thread.
func IsPlanPrompt(prompt string) bool {
	return strings.HasPrefix(prompt, codexwords.PlanInFile) || strings.HasPrefix(prompt, codexwords.PlanInPrompt)
}

// PrivacyOfPlan looks up the thread that wrote the plan in a prompt. A plan whose thread is not found counts as routed.
func (t *Threads) PrivacyOfPlan(prompt string) Privacy { return t.privacyOfPlan(prompt, 0) }

func (t *Threads) privacyOfPlan(prompt string, depth int) Privacy {
	const searchedThreads = 8 // the plan was approved a moment ago, so its thread is among the last that were written
	privacy := Privacy{Owner: Routed}
	plan := t.readPlan(prompt)
	if plan == "" {
		return privacy
	}
	for _, file := range Recent(t.home, searchedThreads) {
		if s, _ := t.session(file.Thread); s.lastPlan != plan {
			continue
		}
		author := t.privacy(file.Thread, "", depth)
		if author.Routed() && !author.Allowed {
			return author
		} else if author.Owner != Unknown {
			privacy = author // the search goes on, because a routed thread may have the same plan
		}
	}
	return privacy
}

// readPlan returns the plan that a prompt holds or points to, or "".
func (t *Threads) readPlan(prompt string) string {
	if strings.HasPrefix(prompt, codexwords.PlanInPrompt) {
		_, plan, _ := strings.Cut(prompt, "\n\n")
		return strings.TrimSpace(plan)
	}
	// Only the name of the folder is taken from the prompt, so that no file outside Codex's attachments is read.
	path, _, _ := strings.Cut(strings.ReplaceAll(prompt, `\`, "/"), "/"+codexwords.ApprovedPlan)
	folder := path[strings.LastIndex(path, "/")+1:]
	if !ValidID(folder) {
		return ""
	}
	plan, _ := os.ReadFile(filepath.Join(string(t.home), codexwords.AttachmentsFolder, folder, codexwords.ApprovedPlan))
	return strings.TrimSpace(string(plan))
}
