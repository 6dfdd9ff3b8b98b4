package engine

import (
	"slices"
	"sync"
	"time"

	"github.com/jellydator/ttlcache/v3"

	"codex-adapter/catalog"
	"codex-adapter/internal/picture"
	"codex-adapter/internal/turn"
)

// lessonsLast is how long a server's refusals are remembered. Servers get fixed and upgraded, and to find out costs
// only one refused request.
const lessonsLast = 6 * time.Hour

// lessons is what a model's server has shown that it does not take. Its lists are shared: they are replaced, not changed.
type lessons struct {
	refused []turn.Refused // as dialect.Target.Without takes them
	images  imageLessons

	// queue, if set, has room for the one request that the server may have at a time.
	queue chan struct{}
}

// imageLessons tighten the limits that the model's route states. Zero values leave those as they are.
type imageLessons struct {
	picture.Limits
	none       bool // it takes no image at all
	count      int  // in one request
	totalBytes int  // of all the images in one request
	unusable   []picture.ID
}

// lessonBook holds the lessons of each model, in memory only.
type lessonBook struct {
	updating *sync.Mutex
	models   *ttlcache.Cache[servedModel, lessons]
}

func newLessonBook() lessonBook {
	return lessonBook{new(sync.Mutex), ttlcache.New(ttlcache.WithDisableTouchOnHit[servedModel, lessons]())}
}

// servedModel has the address too, because the user may point a provider at another server.
type servedModel struct{ id, url string }

func (b *lessonBook) recall(route *catalog.Route) lessons {
	if known := b.models.Get(servedModel{route.ID, route.Provider.URL}); known != nil {
		return known.Value()
	}
	return lessons{}
}

func (b *lessonBook) update(route *catalog.Route, change func(*lessons)) lessons {
	b.updating.Lock()
	defer b.updating.Unlock()
	known := b.recall(route)
	change(&known)
	b.models.Set(servedModel{route.ID, route.Provider.URL}, known, lessonsLast)
	return known
}

// keep remembers the lessons with which a request has succeeded. A guess that did not help is thus forgotten.
func (b *lessonBook) keep(route *catalog.Route, learned lessons) {
	b.update(route, func(known *lessons) { known.refused, known.images = learned.refused, learned.images })
}

// queueFor returns the queue in which a model's requests wait from now on.
func (b *lessonBook) queueFor(route *catalog.Route) chan struct{} {
	return b.update(route, func(known *lessons) {
		if known.queue == nil {
			known.queue = make(chan struct{}, 1)
		}
	}).queue
}

// adopt begins an attempt with what is known of its model.
func (a *attempt) adopt(known lessons) {
	a.lessons = known
	for _, refused := range known.refused {
		a.target, _ = a.target.Without(refused)
	}
}

// mendTarget has the dialect leave out, add or lower the part that the server refused.
func (a *attempt) mendTarget(refused turn.Refused) bool {
	mended, changed := a.target.Without(refused)
	if !changed {
		return false
	}
	a.target = mended
	if refused.Lasts() {
		a.lessons.refused, a.learned = append(slices.Clip(a.lessons.refused), refused), true
	}
	return true
}
