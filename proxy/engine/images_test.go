package engine

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/gif"
	"image/png"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-adapter/internal/picture"
	"codex-adapter/internal/provider"
)

// noise returns an image that does not compress, as a URL. The kind is "png" or "gif".
func noise(kind string, side int, seed byte) string {
	pixels := image.NewGray(image.Rect(0, 0, side, side))
	_, _ = io.ReadFull(rand.NewChaCha8([32]byte{seed}), pixels.Pix)
	var file bytes.Buffer
	if kind == "gif" {
		_ = gif.Encode(&file, pixels, nil)
	} else {
		_ = png.Encode(&file, pixels)
	}
	return "data:image/" + kind + ";base64," + base64.StdEncoding.EncodeToString(file.Bytes())
}

// shows returns a thread in which each image is a message of the user's.
func shows(urls ...string) string {
	var items []string
	for _, url := range urls {
		items = append(items, fmt.Sprintf(`{"type":"message","role":"user","content":[{"type":"input_image","image_url":%q}]}`, url))
	}
	return strings.Join(items, ","+message("assistant", "Seen.")+",")
}

var imageURL = regexp.MustCompile(`data:image/[^"]+`)

func TestRefusedImagesAreMendedOnceForTheThread(t *testing.T) {
	first, second, large := noise("png", 200, 1), noise("png", 200, 2), noise("png", 500, 3)
	damaged := first[:len(first)/2/4*4+2]
	const badFormat = "You uploaded an unsupported image. Please make sure your image is one of the following formats: ['png', 'jpeg']"
	only := func(url string) func([]string) bool {
		return func(sent []string) bool { return len(sent) == 1 && sent[0] == url }
	}
	for name, test := range map[string]struct {
		images   []string
		refusals []string
		right    func(sent []string) bool
		notice   string
	}{
		"format": {[]string{first, noise("gif", 40, 1)}, []string{refuses(400, badFormat)},
			func(sent []string) bool { return sent[0] == first && strings.HasPrefix(sent[1], "data:image/png") }, ""},
		"damage": {[]string{first, damaged}, []string{refuses(400, badFormat)},
			func(sent []string) bool { return len(sent) == 1 }, "damaged"},
		"bytes": {[]string{first, large}, []string{refuses(400, "image exceeds 0.1 MB maximum: 330000 bytes > 100000 bytes")},
			func(sent []string) bool { return sent[0] == first && len(sent[1]) <= 105_000 }, "smaller copy"},
		"pixels": {[]string{large}, []string{refuses(400, "At least one of the image dimensions exceed max allowed size: 300 pixels")},
			func(sent []string) bool { return picture.Side([]byte(sent[0])) == 300 }, "smaller copy"},
		"count": {[]string{first, second}, []string{refuses(400, "At most 1 image(s) may be provided in one request.")}, only(second), "oldest"},
		"body": {[]string{large, second}, []string{refuses(413, "Request Entity Too Large")},
			func(sent []string) bool {
				return sent[len(sent)-1] == second && len(strings.Join(sent, "")) < len(large)*2/3
			}, "smaller copy"},
		"old screenshots": {[]string{noise("png", 200, 4), first, noise("png", 200, 5), second, second}, []string{refuses(413, "Request Entity Too Large")},
			func(sent []string) bool { return len(sent) > 0 && len(sent) < 3 && sent[0] == second }, "oldest"},
		"none at all": {[]string{first}, []string{refuses(500, "image input is not supported - hint: provide the mmproj")},
			func(sent []string) bool { return len(sent) == 0 }, "cannot see images"},
		"no reason":      {[]string{first, second}, []string{refuses(400, "code 20015")}, only(first), "refused"},
		"a stubborn one": {[]string{first, second}, []string{refuses(400, badFormat), refuses(400, badFormat)}, only(first), "refused"},
	} {
		b := &bench{replies: append(test.refusals, saysHello, saysHello), facts: map[string]provider.Model{"a": {Images: new(true)}}}
		_, ending := b.run(t, shows(test.images...), "a")
		record, later := b.run(t, shows(test.images...)+replayed(ending)+","+message("user", "more"), "a")
		if len(b.bodies) != len(b.replies) || record.Requests != 1 || !test.right(imageURL.FindAllString(b.bodies[len(b.bodies)-1], -1)) {
			t.Errorf("%s: %d requests, of which the last is %.300s; the first turn ended with %.300s", name, len(b.bodies), b.bodies[len(b.bodies)-1], ending.Raw)
			continue
		}
		b.wantPrefix(t, len(b.bodies)-2, len(b.bodies)-1)
		if told := len(notices(ending)) > 0; told != (test.notice != "") || !strings.Contains(ending.Raw, test.notice) || later.Get("response.output.#").Int() != 1 {
			t.Errorf("%s: the user saw %s and then %s", name, ending.Raw, later.Raw)
		}
	}
}

func TestKnownLimitsCostNoRefusal(t *testing.T) {
	limits := provider.ImageLimits{Side: 100, Formats: []string{"image/jpeg"}}
	b := &bench{replies: []string{saysHello}, facts: map[string]provider.Model{"a": {Images: new(true), ImageLimits: limits}}}
	b.run(t, shows(noise("png", 200, 1)), "a")
	if sent := imageURL.FindString(b.bodies[0]); !strings.HasPrefix(sent, "data:image/jpeg") || picture.Side([]byte(sent)) != 100 {
		t.Errorf("sent %.100s", sent)
	}
}

func TestVisionModelDescribesEachImageOnce(t *testing.T) {
	facts := map[string]provider.Model{"a": {Vision: "eyes"}, "eyes": {Images: new(true)}}
	b := &bench{replies: []string{says("A red otter."), saysHello, saysHello}, facts: facts}
	history := message("user", "private words") + "," + shows(noise("png", 20, 1), noise("png", 20, 1))
	_, ending := b.run(t, history, "a")
	b.engine = nil // a restart
	b.run(t, history+replayed(ending)+","+message("user", "more"), "a")
	if strings.Join(b.hosts, " ") != "eyes a a" || strings.Contains(b.bodies[0], "private") || strings.Count(b.bodies[2], "A red otter.") != 2 || imageURL.MatchString(b.bodies[2]) {
		t.Fatalf("sent %q", b.bodies)
	}
	b.wantPrefix(t, 1, 2)

	b = &bench{replies: []string{isDown, saysHello, saysHello}, facts: facts}
	_, ending = b.run(t, history, "a")
	b.run(t, history+replayed(ending)+ran("exec_command", `{}`, "ok"), "a")
	if strings.Join(b.hosts, " ") != "eyes a a" || !strings.Contains(ending.Raw, "could not describe") {
		t.Errorf("asked %q, and showed %s", b.hosts, ending.Raw)
	}
}

func TestImageThatCrashesTheServerIsLeftOutInTheEnd(t *testing.T) {
	b := &bench{replies: append(slices.Repeat([]string{refuses(500, "oops")}, 5), saysHello), facts: map[string]provider.Model{"a": {Images: new(true)}}}
	for try := 1; try <= 5; try++ {
		if _, ending := b.run(t, shows(noise("png", 20, 1)), "a"); (ending.Get("type").Str == "response.completed") != (try == 5) {
			t.Fatalf("try %d ended with %s", try, ending.Raw)
		}
	}
	if !imageURL.MatchString(b.bodies[4]) || imageURL.MatchString(b.bodies[5]) {
		t.Errorf("sent %q", b.bodies[4:])
	}
}
