package explain

import (
	"cmp"
	"fmt"
	"strings"

	"codex-adapter/internal/display"
	"codex-adapter/internal/journal"
	"codex-adapter/internal/turn"
)

// addLessons gives a line to each refusal that shaped the request, and says how far it reaches.
func (e *Explanation) addLessons(lessons []journal.Lesson) {
	for _, lesson := range lessons {
		reach := "after a refusal in this thread (other threads are not affected)"
		if lesson.Stated {
			reach = "as the server has stated for this model"
		}
		e.add("Lesson", change(lesson), reach)
	}
}

// change says what a lesson did to the request.
func change(l journal.Lesson) string {
	switch l.Part {
	case turn.RefusedField:
		return "the request went without " + l.Name
	case turn.RefusedEffort:
		return fmt.Sprintf("%s was sent in place of %s", cmp.Or(when(l.Sent != "", "the effort %s", l.Sent), "no effort"), l.Name)
	case turn.RefusedToolSchema:
		return "tools' schemas were simplified"
	case turn.RefusedMissingReasoning:
		return "earlier answers without reasoning were given a placeholder"
	case turn.RefusedUnsignedCall:
		return "earlier calls without a signature were given a placeholder"
	case turn.RefusedOutputLimit, turn.RefusedOutputRoom:
		return fmt.Sprintf("the output limit was lowered to %s tokens", display.Count(l.Limit))
	case turn.RefusedLowLimit:
		return fmt.Sprintf("the output limit was raised to %s tokens", display.Count(l.Limit))
	case turn.RefusedAPI:
		return "the model was asked in the dialect " + l.Name
	case turn.RefusedImages:
		return "no image was sent"
	case turn.RefusedImage:
		return "an image was replaced by a note"
	case turn.RefusedImageFormat:
		return "images were sent as PNG or JPEG"
	case turn.RefusedImageBytes:
		return fmt.Sprintf("each image was kept within %d KB", l.Limit/1000)
	case turn.RefusedImagePixels:
		return fmt.Sprintf("each image was kept within %d pixels a side", l.Limit)
	case turn.RefusedImageCount:
		return fmt.Sprintf("the number of images was kept to %d", l.Limit)
	case turn.RefusedImageTotal:
		return fmt.Sprintf("the images together were kept within %d KB", l.Limit/1000)
	}
	return "the request was changed (" + strings.ReplaceAll(string(l.Part), "-", " ") + ")"
}
