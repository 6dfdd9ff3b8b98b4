package engine

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"codex-adapter/internal/exchange"
	"codex-adapter/internal/picture"
	"codex-adapter/internal/turn"
)

// The least that is still worth sending.
const (
	smallestImageBytes = 16 << 10
	smallestImageSide  = 200
)

// rewritten names the lesson about formats that has every image encoded afresh.
const rewritten = "rewritten"

// imageLessons tighten the limits that the model's route states. Zero values leave those as they are.
type imageLessons struct {
	picture.Limits
	none       bool // it takes no image at all
	count      int  // in one request
	totalBytes int  // of all the images in one request
	leftOut    []lesson
}

// images sums up the lessons about images.
func (ls *lessons) images() (sum imageLessons) {
	for _, l := range ls.all {
		sum = sum.with(l)
	}
	return sum
}

func (sum imageLessons) with(l lesson) imageLessons {
	switch l.Part {
	case turn.RefusedImages:
		sum.none = true
	case turn.RefusedImage:
		sum.leftOut = append(sum.leftOut, l)
	case turn.RefusedImageFormat:
		sum.Formats, sum.Rewrite = []string{"image/png", "image/jpeg"}, sum.Rewrite || l.Name == rewritten
	case turn.RefusedImageBytes:
		sum.Bytes = lowest(sum.Bytes, l.Limit)
	case turn.RefusedImagePixels:
		sum.Side = lowest(sum.Side, l.Limit)
	case turn.RefusedImageCount:
		sum.count = lowest(sum.count, l.Limit)
	case turn.RefusedImageTotal:
		sum.totalBytes = lowest(sum.totalBytes, l.Limit)
	}
	return sum
}

// changedBy reports whether one more lesson would change any of the images.
func (sum imageLessons) changedBy(refused turn.Refused, images []sentImage) bool {
	limits := sum.with(lesson{Lesson: turn.Lesson{Refused: refused}}).Limits
	return slices.ContainsFunc(images, func(image sentImage) bool { return !limits.Allow(image.url) })
}

// imageRemedy returns the lesson to try after a request with images was refused, or false if it finds none.
type imageRemedy func(known imageLessons, sent *round, refused turn.Refused) (turn.Refused, bool)

// onImages adapts an imageRemedy to the table of remedies.
func onImages(remedy imageRemedy) func(*job, error) bool {
	return func(j *job, err error) bool {
		refused, found := remedy(j.attempt.lessons.images(), &j.round, exchange.AsFault(err).Refused)
		if found {
			j.try(refused)
		}
		return found
	}
}

func stopSendingImages(_ imageLessons, sent *round, refused turn.Refused) (turn.Refused, bool) {
	return refused, len(sent.images) > 0
}

// convertImages first keeps to the formats that every server takes. If the images had those, it writes them afresh,
// which mends a wrong label and rare kinds of PNG and JPEG, and finds the image that is damaged.
func convertImages(known imageLessons, sent *round, refused turn.Refused) (turn.Refused, bool) {
	if known.Rewrite {
		return refused, false
	}
	if !known.changedBy(refused, sent.images) {
		refused.Name = rewritten
	}
	return refused, known.changedBy(refused, sent.images)
}

// shrinkImages goes by the limit that the server named. If it named none that explains the refusal, the largest image
// is halved, which is a guess.
func shrinkImages(known imageLessons, sent *round, refused turn.Refused) (turn.Refused, bool) {
	smallest, measure := smallestImageBytes, func(url []byte) int { return len(url) }
	if refused.Part == turn.RefusedImagePixels {
		smallest, measure = smallestImageSide, picture.Side
	}
	largest := 0
	for _, image := range sent.images {
		largest = max(largest, measure(image.url))
	}
	if refused.Limit < smallest || refused.Limit >= largest {
		refused.Limit, refused.Stated = largest/2, false
	}
	return refused, refused.Limit >= smallest && known.changedBy(refused, sent.images)
}

// sendFewerImages answers a limit on their number, or on the size of the request. The room that such a size leaves for
// images depends on the thread's text, so it is never another thread's lesson.
func sendFewerImages(_ imageLessons, sent *round, refused turn.Refused) (turn.Refused, bool) {
	if refused.Part == turn.RefusedImageCount {
		if refused.Limit <= 0 || refused.Limit >= len(sent.images) {
			refused.Limit, refused.Stated = len(sent.images)/2, false
		}
		return refused, refused.Limit > 0
	}

	total := 0
	for _, image := range sent.images {
		total += len(image.url)
	}
	room := total / 2
	if refused.Limit > 0 && refused.Limit < sent.bodySize {
		room = refused.Limit*9/10 - (sent.bodySize - total) // the last tenth is for the text of the next steps
	}
	textIsTooLong := room < smallestImageBytes || total < sent.bodySize/10
	return turn.Refused{Part: turn.RefusedImageTotal, Limit: room}, !textIsTooLong
}

// mayBeAnImage also takes a refusal that gives no reason we know, since servers have countless words for a bad image.
func mayBeAnImage(j *job, err error) bool {
	fault := exchange.AsFault(err)
	if fault.Refused.Part == "" {
		return fault.Cause == turn.CauseRefused && !j.round.progressed
	}
	return fault.Refused.AboutImages()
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
	// Shrinking and converting did not help, so the other images are spared those guesses.
	ls := &j.attempt.lessons
	useful := slices.DeleteFunc(ls.all[ls.kept:], func(l lesson) bool { return l.AboutImages() && !l.Stated && l.Part != turn.RefusedImage })
	ls.all = ls.all[:ls.kept+len(useful)]
	for _, image := range suspects {
		j.try(turn.Refused{Part: turn.RefusedImage, Name: imageHash(image.original)})
	}
	return true
}

// imageHash is the name under which a thread's memos know an image.
func imageHash(url turn.Text) string { return fmt.Sprintf("%x", sha256.Sum256(url)) }

// leavesOut reports whether the image at a position among the thread's was refused. A copy that came after the refusal
// is tried afresh, since the image may not have been its cause.
func (sum imageLessons) leavesOut(url turn.Text, position int) bool {
	var hash string
	for _, l := range sum.leftOut {
		if position >= l.imagesBefore {
			continue
		}
		if hash == "" {
			hash = imageHash(url)
		}
		if l.Name == hash {
			return true
		}
	}
	return false
}

// imagesKeepCrashing is for a server that an image crashes. Most internal errors pass, so it waits until Codex has tried several times.
func imagesKeepCrashing(j *job, err error) bool {
	const earlierTries = 4
	return j.crashedOnImages(err) && j.pastSetbacks().crashes == earlierTries
}

func (j *job) crashedOnImages(err error) bool {
	return len(j.round.images) > 0 && j.x.Record.Status == http.StatusInternalServerError && exchange.AsFault(err).Cause == turn.CauseServerError
}
