package engine

import (
	"net/http"
	"slices"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/picture"
	"codex-adapter/internal/turn"
)

// The least that is still worth sending, and the most refused images that are remembered for one model.
const (
	smallestImageBytes = 16 << 10
	smallestImageSide  = 200
	keptUnusable       = 1024
)

// imageRemedy returns tighter limits for the images of a request that was refused, or false if it finds none.
type imageRemedy func(known imageLessons, sent *round, refused turn.Refused) (imageLessons, bool)

// onImages adapts an imageRemedy to the table of remedies.
func onImages(tighten imageRemedy) func(*job, error) bool {
	return func(j *job, err error) bool {
		tighter, found := tighten(j.attempt.lessons.images, &j.round, exchange.AsFault(err).Refused)
		if found {
			j.attempt.lessons.images, j.attempt.learned = tighter, true
		}
		return found
	}
}

// changeAny reports whether the limits would change one of the images.
func (l imageLessons) changeAny(images []sentImage) bool {
	return slices.ContainsFunc(images, func(image sentImage) bool { return !l.Allow(image.url) })
}

func stopSendingImages(known imageLessons, sent *round, _ turn.Refused) (imageLessons, bool) {
	known.none = true
	return known, len(sent.images) > 0
}

// convertImages first keeps to the formats that every server takes. If the images had those, it writes them afresh,
// which mends a wrong label and rare kinds of PNG and JPEG, and finds the image that is damaged.
func convertImages(known imageLessons, sent *round, _ turn.Refused) (imageLessons, bool) {
	if known.Rewrite {
		return known, false
	}
	known.Formats = []string{"image/png", "image/jpeg"}
	known.Rewrite = !known.changeAny(sent.images)
	return known, known.changeAny(sent.images)
}

// shrinkImages goes by the limit that the server named. If it named none, or one that was kept, the largest image is halved.
func shrinkImages(known imageLessons, sent *round, refused turn.Refused) (imageLessons, bool) {
	limit, smallest, measure := &known.Bytes, smallestImageBytes, func(url []byte) int { return len(url) }
	if refused.Part == turn.RefusedImagePixels {
		limit, smallest, measure = &known.Side, smallestImageSide, picture.Side
	}
	largest := 0
	for _, image := range sent.images {
		largest = max(largest, measure(image.url))
	}
	if *limit = refused.Limit; *limit <= 0 || *limit >= largest {
		if *limit = largest / 2; *limit < smallest {
			return known, false
		}
	}
	return known, known.changeAny(sent.images)
}

// sendFewerImages answers a limit on their number, or on the size of the request.
func sendFewerImages(known imageLessons, sent *round, refused turn.Refused) (imageLessons, bool) {
	if refused.Part == turn.RefusedImageCount {
		if known.count = refused.Limit; known.count <= 0 || known.count >= len(sent.images) {
			known.count = len(sent.images) / 2
		}
		return known, known.count > 0
	}

	total := 0
	for _, image := range sent.images {
		total += len(image.url)
	}
	known.totalBytes = total / 2
	if refused.Limit > 0 && refused.Limit < sent.bodySize {
		known.totalBytes = refused.Limit*9/10 - (sent.bodySize - total) // the last tenth is for the text of the next steps
	}
	textIsTooLong := known.totalBytes < smallestImageBytes || total < sent.bodySize/10
	return known, !textIsTooLong
}

// mayBeAnImage also takes a refusal that gives no reason we know, since servers have countless words for a bad image.
func mayBeAnImage(j *job, err error) bool {
	fault := exchange.AsFault(err)
	switch fault.Refused.Part {
	case turn.RefusedImageFormat, turn.RefusedImageBytes, turn.RefusedImagePixels, turn.RefusedImageCount:
		return true
	case "":
		return fault.Cause == turn.CauseRefused && !j.round.progressed
	}
	return false
}

// leaveOutImages is the last resort. The newest images go first, since the server has taken the others before.
func (j *job) leaveOutImages(error) bool {
	suspects := slices.DeleteFunc(slices.Clone(j.round.images), func(image sentImage) bool { return !image.fresh })
	if len(suspects) == 0 {
		suspects = j.round.images
	}
	if len(suspects) == 0 {
		return false
	}
	unusable := slices.Clip(j.attempt.lessons.images.unusable)
	for _, image := range suspects {
		unusable = append(unusable, picture.Identify(image.original))
	}
	j.attempt.lessons.images = j.engine.lessons.recall(j.attempt.route).images // shrinking and converting did not help, so other images are spared them
	j.attempt.lessons.images.unusable, j.attempt.learned = unusable[max(len(unusable)-keptUnusable, 0):], true
	return true
}

// imagesKeepCrashing is for a server that an image crashes. Most internal errors pass, so it waits until Codex has tried several times.
func imagesKeepCrashing(j *job, err error) bool {
	const earlierTries = 4
	return j.crashedOnImages(err) && j.pastSetbacks().crashes == earlierTries
}

func (j *job) crashedOnImages(err error) bool {
	return len(j.round.images) > 0 && j.x.Record.Status == http.StatusInternalServerError && exchange.AsFault(err).Cause == turn.CauseServerError
}
