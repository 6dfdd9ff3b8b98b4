//go:build linux

package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"time"

	"github.com/tidwall/gjson"

	"codex-adapter/internal/picture"
	"codex-adapter/internal/settings"
)

// onJournal makes a job of a command that reads the journal. Its size is the journal's, in KiB.
func onJournal(command func(*lab, filledJournal) (time.Duration, error)) func(*lab, int) (time.Duration, error) {
	return func(l *lab, size int) (time.Duration, error) {
		filled, err := l.fillJournal(size << 10)
		if err != nil {
			return 0, err
		}
		return l.medianOf(func() (time.Duration, error) { return command(l, filled) })
	}
}

func (l *lab) medianOf(once func() (time.Duration, error)) (_ time.Duration, err error) {
	times := make([]time.Duration, 2*l.rounds-1)
	for i := range times {
		if times[i], err = once(); err != nil {
			return 0, err
		}
	}
	return median(times), nil
}

// timeModelSearch searches a gateway's list for a word that every tenth id has.
func (l *lab) timeModelSearch(models int) (took time.Duration, err error) {
	const name = "gateway"
	err = settings.Edit(l.home, func(s *settings.Settings) error {
		s.Providers[name] = settings.Provider{URL: fmt.Sprintf("http://%s/gateway/%d/v1", l.upstream.host, models), Dialect: "chat", Models: []string{gatewayModel(0)}}
		return nil
	})
	if err != nil {
		return 0, err
	}
	took, err = l.medianOf(func() (time.Duration, error) {
		output, took, err := l.run("models", "search", "--json", "wombat")
		if found, want := int(gjson.GetBytes(output, "models.#").Int()), (models+9)/10; err == nil && found != want {
			err = fmt.Errorf("models search finds %d models of %d", found, want)
		}
		return took, err
	})
	return took, errors.Join(err, settings.Edit(l.home, func(s *settings.Settings) error {
		delete(s.Providers, name)
		return nil
	}))
}

func gatewayModel(n int) string {
	if n%10 == 0 {
		return fmt.Sprintf("maker-%d/wombat-%d", n%40, n)
	}
	return fmt.Sprintf("maker-%d/model-%d", n%40, n)
}

// timeShrinking halves the sides of a picture that is busy like a screenshot. The adapter does that once for an image
// that a server refuses, so it is timed in this process and not in a request.
func (l *lab) timeShrinking(kilopixels int) (time.Duration, error) {
	side := int(math.Sqrt(float64(kilopixels) * 1000))
	canvas, random := image.NewRGBA(image.Rect(0, 0, side, side)), rand.New(rand.NewPCG(l.seed, 0))
	for i := range canvas.Pix {
		if canvas.Pix[i] = math.MaxUint8; i%4 != 3 && random.IntN(16) == 0 {
			canvas.Pix[i] = 0
		}
	}
	var file bytes.Buffer
	if err := (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&file, canvas); err != nil {
		return 0, err
	}
	url := base64.StdEncoding.AppendEncode([]byte("data:image/png;base64,"), file.Bytes())
	began := time.Now()
	shrunk, err := picture.Fit(url, picture.Limits{Side: side / 2})
	took := time.Since(began)
	if got := picture.Side(shrunk); err == nil && (got == 0 || got > side/2) {
		err = fmt.Errorf("the picture's side went from %d to %d", side, got)
	}
	return took, err
}
