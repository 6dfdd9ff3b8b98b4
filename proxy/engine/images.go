package engine

import (
	"cmp"
	"fmt"
	"slices"

	"codex-adapter/internal/picture"
	"codex-adapter/internal/turn"
)

func (a *attempt) sees() bool { return a.route.TakesImages() && !a.lessons.images().none }

func (a *attempt) maxImages() int {
	if !a.sees() {
		return 0 // descriptions are text
	}
	return lowest(a.route.ImageLimits.Count, a.lessons.images().count)
}

func (a *attempt) imageLimits() picture.Limits {
	stated, learned := a.route.ImageLimits, a.lessons.images()
	limits := learned.Limits
	limits.Bytes = lowest(lowest(stated.Bytes, limits.Bytes), learned.totalBytes)
	limits.Side = lowest(stated.Side, limits.Side)
	if limits.Formats == nil {
		limits.Formats = stated.Formats
	}
	return limits
}

// lowest returns the tighter of two limits. Zero means no limit.
func lowest(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// prepareImages makes each image of a prompt one that the model can take, or else text.
func (j *job) prepareImages(prompt *turn.Prompt) error {
	if j.thread.imageCount == 0 && !j.thread.omittedImages || j.attempt.summary.transcript && j.attempt.sees() { // a transcript holds no images
		return nil
	}
	images, fresh := imageBlocks(prompt)
	switch {
	case j.attempt.sees():
		j.fitImages(images, fresh)
	case j.attempt.route.Vision != "" && j.kind != kindDescription:
		j.describeImages(images, fresh)
	default:
		j.round.addNotice(`%s cannot see images, so it got a note in their place. `+
			`To have another model describe them to it, run "codex-adapter models set %[1]s vision=ID".`, j.attempt.route.ID)
	}
	if j.kind == kindDescription && len(j.round.images) == 0 {
		return turn.Faultf(turn.FaultPermanent, "it cannot see this image").Because(turn.CauseRefused)
	}
	return nil
}

// imageBlocks returns a prompt's images, oldest first, and how many of them came after the model last spoke.
func imageBlocks(prompt *turn.Prompt) (images []*turn.Block, fresh int) {
	var collect func(blocks []turn.Block)
	collect = func(blocks []turn.Block) {
		for i := range blocks {
			if blocks[i].Type == turn.BlockImage {
				images, fresh = append(images, &blocks[i]), fresh+1
			}
			collect(blocks[i].Content)
		}
	}
	for _, message := range prompt.Messages {
		fresh = 0
		collect(message.Blocks)
	}
	return images, fresh
}

func replaceWithText(image *turn.Block, format string, args ...any) {
	*image = turn.Block{Type: turn.BlockText, Text: turn.Escape(fmt.Sprintf(format, args...))}
}

// fitImages works from the newest image back, so that no work is spent on those that there is no room for.
func (j *job) fitImages(images []*turn.Block, fresh int) {
	model, limits, learned := j.attempt.route.ID, j.attempt.imageLimits(), j.attempt.lessons.images()
	originals := make([]turn.Text, len(images))
	dropped := j.thread.imageCount - len(images) // the oldest, which are notes already
	surplus, used := 0, 0
	for i, image := range slices.Backward(images) {
		originals[i] = image.Text
		// The image's number is in each notice, so that the user is told once of each image that is left out.
		if learned.leavesOut(image.Text, dropped+i) {
			replaceWithText(image, "[An image was left out: its server refused it.]")
			j.round.addNotice("The server of %s refused a request with this thread's image %d, so the model got a note in its place. "+
				"Attach the image again to try once more.", model, dropped+i+1)
		} else if err := j.fitImage(image, limits); err != nil {
			replaceWithText(image, "[An image was left out: %v.]", err)
			j.round.addNotice("%s could not be shown this thread's image %d, because %v. It got a note in its place.", model, dropped+i+1, err)
		} else if used += len(image.Text); learned.totalBytes > 0 && used > learned.totalBytes {
			// Several go at a time, because every change to an old message costs the provider's cache.
			step := max((len(images)-i-1)/4, 1)
			surplus = (i + step) / step * step
			break
		}
	}
	for i, image := range images {
		switch {
		case i < surplus:
			replaceWithText(image, "[An older image was left out: the request would be too large.]")
		case image.Type == turn.BlockImage:
			j.round.images = append(j.round.images, sentImage{original: originals[i], url: image.Text, fresh: i >= len(images)-fresh})
		}
	}
	if limit := j.attempt.maxImages(); surplus > 0 || limit > 0 && j.thread.imageCount > limit {
		j.round.addNotice("%s cannot take all of this thread's images at once, so the oldest are left out.", model)
	}
}

// sentImage is an image as it went to the provider.
type sentImage struct {
	original, url turn.Text
	fresh         bool // it came after the model last spoke
}

func (j *job) fitImage(image *turn.Block, limits picture.Limits) error {
	if j.plain() || limits.Allow(image.Text) {
		return nil
	}
	fitted, err := j.engine.pictures.Fit(image.Text, limits)
	if err != nil {
		return err
	}
	addOnce(&j.x.Record.Repairs, "image-fitted")
	const smaller = "%s gets a smaller copy of any image in this thread that is over %d %s, so it may miss fine detail."
	switch {
	case limits.Bytes > 0 && len(image.Text) > limits.Bytes:
		j.round.addNotice(smaller, j.attempt.route.ID, limits.Bytes/1000, "KB as sent")
	case limits.Side > 0 && picture.Side(image.Text) > limits.Side:
		j.round.addNotice(smaller, j.attempt.route.ID, limits.Side, "pixels a side")
	}
	image.Text = fitted
	return nil
}

// addNotice queues a notice, which the user is shown if the provider takes the request.
func (r *round) addNotice(format string, args ...any) {
	addOnce(&r.notices, fmt.Sprintf(format, args...))
}
