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
// have two paths, so comparing tokens or paths cannot settle it. Instead, the caller leaves a file in its home, and the
// adapter looks for that file in its own.
type HomeMatch string

// The answers.
const (
	SameHome  HomeMatch = "same"
	OtherHome HomeMatch = "other"
	HomeGone  HomeMatch = "gone" // the adapter's home is no longer where it was, so it has moved to the caller's place
)

// visitFile names the file for a challenge. Anyone can send a challenge, so it is hashed and cannot be used as a path.
func visitFile(home settings.Home, challenge string) string {
	sum := sha256.Sum256([]byte(challenge))
	return home.File(fmt.Sprintf("visit-%x", sum[:8]))
}

// Visit makes a challenge, and leaves its file in home while ask sends it to the adapter.
func Visit[T any](home settings.Home, ask func(challenge string) T) (answer T, err error) {
	challenge := rand.Text()
	if err := os.WriteFile(visitFile(home, challenge), nil, 0o600); err != nil {
		return answer, err
	}
	defer os.Remove(visitFile(home, challenge))
	return ask(challenge), nil
}

// Look is the adapter's side of Visit. It says whether home holds the file of the caller's challenge.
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
