package bounded

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAFullStoreDropsWhatWasLeastRecentlyUsed(t *testing.T) {
	for name, s := range map[string]Store[int, string]{
		"by count": ByCount[int, string](2),
		"by size":  BySize[int](7, func(value string) int { return len(value) }),
	} {
		for range 2 { // a cleared store has all its room again
			s.Set(1, "one")
			s.Set(2, "two")
			s.Get(1)
			s.Set(3, "six")
			if _, found := s.Lookup(2); found || s.Get(1) != "one" || s.Get(3) != "six" {
				t.Errorf("%s: the store holds %q, %q and %q", name, s.Get(1), s.Get(2), s.Get(3))
			}
			if s.Clear(); s.Len() != 0 {
				t.Errorf("%s: %d entries are left", name, s.Len())
			}
		}
	}
}

func TestReadingDoesNotPutOffAnExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := ByCount[string, int](1)
		s.SetFor("lesson", 1, time.Hour)
		for _, want := range []int{1, 0} {
			time.Sleep(40 * time.Minute)
			if got := s.Get("lesson"); got != want {
				t.Errorf("got %d, want %d", got, want)
			}
		}
	})
}
