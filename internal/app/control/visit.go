package control

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"codex-adapter/internal/settings"
)

// HomeMatch says whether an adapter has the same home as its caller. A copy of a home has the same token, and one folder can
// have two paths, so neither tells. The caller leaves a file in its home, and the adapter looks for that in its own.
type HomeMatch string

// The answers.
const (
	SameHome  HomeMatch = "same"
	OtherHome HomeMatch = "other"
	HomeGone  HomeMatch = "gone" // the adapter's home is no longer where it was, so it has moved to the caller's place
)

// visitFile hashes the challenge, which anyone may send, so that it cannot name another file.
func visitFile(home settings.Home, challenge string) string {
	sum := sha256.Sum256([]byte(challenge))
	return home.File(fmt.Sprintf("visit-%x", sum[:8]))
}

// Visit leaves the file of a new challenge in home while ask runs.
func Visit[T any](home settings.Home, ask func(challenge string) T) (answer T, err error) {
	challenge := rand.Text()
	if err := os.WriteFile(visitFile(home, challenge), nil, 0o600); err != nil {
		return answer, err
	}
	defer os.Remove(visitFile(home, challenge))
	return ask(challenge), nil
}

// Look says whether home is that of the caller who sent the challenge.
func Look(home settings.Home, challenge string) HomeMatch {
	if _, err := os.Stat(visitFile(home, challenge)); err == nil {
		return SameHome
	}
	if _, err := os.Stat(home.Settings()); errors.Is(err, fs.ErrNotExist) {
		return HomeGone
	}
	return OtherHome
}

// IsCopy reports whether other is another folder than home, and yet has home's token.
func IsCopy(home, other settings.Home, token string) bool {
	here, _ := os.Stat(home.Dir())
	there, err := os.Stat(other.Dir())
	if err != nil || os.SameFile(here, there) || token == "" || settings.Salvage(other).Token != token {
		return false
	}
	// Two mounts of one folder can look like two folders.
	mirrored, err := Visit(home, func(challenge string) bool { return Look(other, challenge) == SameHome })
	return err != nil || !mirrored
}
