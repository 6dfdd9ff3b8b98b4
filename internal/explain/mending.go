package explain

import (
	"cmp"
	"strings"
)

// mendings put the names of repairs and recoveries into words.
var mendings = map[string]string{
	"tool-name":             "the model misspelt a tool's name, and the tool that it meant was called",
	"tool-loaded":           "the model called a tool that was not loaded, and Codex was asked to load it",
	"arguments-empty":       "a call had no arguments, and was given an empty set",
	"arguments-wrapper":     "a call's arguments were taken out of what the model had wrapped them in",
	"arguments-escapes":     "wrong escapes in a call's arguments were corrected",
	"arguments-key":         "an argument under a wrong name was given the right one",
	"arguments-whole-float": "a whole number written with a decimal point became an integer",
	"arguments-blank":       "an empty optional argument, which the tool would have refused, was left out",
	"arguments-type":        "an argument was converted to the type that the tool asks for",
	"patch-wrapper":         "a patch was taken out of the fence or command around it",
	"patch-markers":         "a patch's opening or closing marker was added or corrected",
	"patch-hunk-headers":    "a patch's hunk headers were put into Codex's form",
	"patch-added-lines":     "lines of a new file were given the + that they lacked",
	"patch-unified-diff":    "a unified diff was turned into Codex's patch format",
	"tool-alias":            "the model used another program's name for a tool, and Codex's own was called",
	"tool-as-command":       "the model called another program's tool for reading, searching or listing, and a command did the same",
	"arguments-syntax":      "loosely written JSON in a call's arguments was corrected",
	"arguments-repeated":    "arguments that came twice were taken once",
	"patch-context-lines":   "a patch's unchanged lines were given the space that they lacked",
	"patch-placed":          "the file was read, to put each hunk of a patch in its place",
	"patch-as-edit":         "an edit tool's arguments, sent to apply_patch, were made into a patch",
	"image-fitted":          "an image was converted or shrunk to the model's limits",
	"unknown-item":          "the history holds an item of a kind that the adapter does not know, so the model got a note in its place",

	"unknown-tool":         "the model called a tool that does not exist",
	"arguments-cut-off":    "a call's arguments broke off",
	"arguments-invalid":    "a call's arguments were not one JSON object",
	"arguments-wrong":      "a call lacked an argument, or had one that its tool does not take",
	"patch-invalid":        "a patch was incomplete or malformed",
	"patch-no-place":       "a hunk of a patch fitted no place in the file, or several",
	"edit-no-match":        "the text to replace is not in the file",
	"edit-several-matches": "the text to replace is in the file more than once",
	"edit-no-change":       "an edit would have changed nothing",
	"edit-no-file":         "the file to edit does not exist",
	"edit-unreadable":      "the adapter may not or cannot read the file, so it could not check where the edit belongs",
	"edit-after-change":    "an earlier call of the same answer might have changed the file to edit",
	"edit-too-large":       "an edit had too many replacements for one patch",

	"summary-without-tools":   "asking for the summary with the thread's tools failed, so it was asked for without them",
	"summary-from-transcript": "asking for the summary at the end of the cached thread failed, so a transcript was sent",
	"drop-reasoning":          "the provider refused earlier reasoning, and was asked again without it",
	"blank-answer":            "the answer was blank, so the model was asked again",
	"trim-for-summary":        "the history did not fit, so it was shortened for the summary",
	"room-for-summary":        "the summary was cut off, so it was asked for again with a shorter history",
	"fallback":                "a model failed before its first output, and the next one took over",
	"go-on":                   "the answer was blank, only reasoning, only announced a step, or ended in a call that could not be read, so the model was asked to go on",
	"loop":                    "the model was told that it keeps making the same call and getting the same result",
	"slip":                    "a call could not be run, so the model was told why and asked again",
	"bad-call":                "the server could not parse a call, so the model was told and asked again",
	"call-as-text":            "the model wrote a call as text, and it was run as a call",
	"renew-key":               "the key was refused, so key_command fetched a new one",
	"mend-field":              "the server refused an optional field, and was asked again without it",
	"mend-effort":             "the server refused the reasoning effort, and was asked again with the nearest one",
	"mend-tool-schema":        "the server refused a tool's schema, and was asked again with a simpler one",
	"mend-missing-reasoning":  "the server wanted reasoning in every earlier answer, and was asked again with the gaps filled",
	"mend-output-limit":       "the server refused the output limit, and was asked again with a lower one",
	"other-api":               "the server named another API for the model, and was asked again on that one",
	"usual-api":               "the server did not take the API that the model's family uses, and was asked again on its usual one",
	"tools-without-effort":    "the server takes tools only without reasoning, and was asked again with reasoning off",
	"without-extras":          "the server refused the request, and was asked again without a field that the model's family uses",
	"larger-limit":            "an output limit that you did not set cut the answer, so the model was asked again with a larger one",
	"convert-images":          "images were converted to a format that the model takes",
	"shrink-images":           "images were shrunk to the model's limits",
	"fewer-images":            "the request held too much, so its oldest images were left out",
	"leave-out-images":        "images that the server would not take were left out",
	"text-only":               "the server takes no images, and was asked again without them",
	"describe-image":          "the vision model described an image for this one",
	"take-turns":              "requests share the server's one window, so they now go one at a time",
	"wait-for-loading":        "the server was still loading the model, and the adapter waited for it",
	"wait-for-rate-limit":     "the provider asked for a pause, and the adapter waited",
	"write-in-parts":          "the output limit cut a call, so nothing was run and the model was told to write it in parts",
	"wrong-answer":            "the answer did not follow the output schema, so it went back to the model with the error",
	"wait-for-network":        "the network was down, and the adapter waited for it",
}

// addMendings gives each kind of repair or recovery a line.
func (e *Explanation) addMendings(label string, names []string) {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	for _, name := range names {
		if n := counts[name]; n > 0 {
			words := cmp.Or(mendings[name], strings.ReplaceAll(name, "-", " "))
			e.add(label, words+" ("+name+when(n > 1, ", %d times", n)+")")
			delete(counts, name)
		}
	}
}
