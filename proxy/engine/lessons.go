package engine

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"codex-adapter/catalog"
	"codex-adapter/internal/bounded"
	"codex-adapter/internal/exchange"
	"codex-adapter/internal/turn"
)

// A refusal teaches only what it states. What the server stated goes into the lessonBook, and holds for all of the
// model's threads. Any other change that helped is a guess, since the refusal may have passed by itself or been about
// this one request. It goes into a memo of the thread's, and no other thread is affected.

const (
	// lessonsLast is how long a refusal is remembered. Servers get fixed and upgraded, and to find out costs only one
	// refused request.
	lessonsLast = 6 * time.Hour

	keptModels = 1024
)

// lesson is a turn.Lesson at its place in a thread.
type lesson struct {
	turn.Lesson
	imagesBefore int // how many of the thread's images had come when it was learned
}

// lessons are those that an attempt goes by, in the order in which they apply.
type lessons struct {
	all  []lesson
	kept int // how many of them are remembered already; the server has yet to take a request with the rest
}

// knowledge is what a model's server has shown of itself. Its list is shared: it is replaced, not changed.
type knowledge struct {
	stated  []turn.Lesson
	endings endingHabits

	// queue, if set, has room for the one request that the server may have at a time.
	queue chan struct{}
}

// lessonBook holds the knowledge of each model, in memory only.
type lessonBook struct {
	updating *sync.Mutex
	models   bounded.Store[servedModel, knowledge]
}

func newLessonBook() lessonBook {
	return lessonBook{new(sync.Mutex), bounded.ByCount[servedModel, knowledge](keptModels)}
}

// servedModel has the address too, because the user may point a provider at another server.
type servedModel struct{ id, url string }

func (b *lessonBook) recall(route *catalog.Route) knowledge {
	return b.models.Get(servedModel{route.ID, route.Provider.Usual().URL})
}

func (b *lessonBook) update(route *catalog.Route, change func(*knowledge)) knowledge {
	b.updating.Lock()
	defer b.updating.Unlock()
	known := b.recall(route)
	change(&known)
	b.models.SetFor(servedModel{route.ID, route.Provider.Usual().URL}, known, lessonsLast)
	return known
}

// add remembers what a server has stated. Several threads may have met the same refusal at once.
func (b *lessonBook) add(route *catalog.Route, stated turn.Lesson) {
	b.update(route, func(known *knowledge) {
		others := slices.DeleteFunc(slices.Clone(known.stated), func(l turn.Lesson) bool { return l.Expired() || l.Refused == stated.Refused })
		known.stated = append(others, stated)
	})
}

// queueFor returns the queue in which a model's requests wait from now on.
func (b *lessonBook) queueFor(route *catalog.Route) chan struct{} {
	return b.update(route, func(known *knowledge) {
		if known.queue == nil {
			known.queue = make(chan struct{}, 1)
		}
	}).queue
}

// adopt begins an attempt with what is known of its model, and what its thread has learned about that model.
func (a *attempt) adopt(known knowledge, own []lesson) {
	a.queue = known.queue
	for _, stated := range known.stated {
		a.follow(lesson{Lesson: stated})
	}
	for _, guess := range own {
		a.follow(guess)
	}
	a.lessons.kept = len(a.lessons.all)
}

// follow has the attempt go by a lesson. Those about images take effect through lessons.images.
func (a *attempt) follow(l lesson) {
	if l.Expired() {
		return
	}
	mended, changed := a.target.Without(l.Refused)
	if changed {
		a.target = mended
	}
	if changed || l.AboutImages() || l.Part == turn.RefusedAPI && a.moveTo(l.Name) {
		a.lessons.all = append(a.lessons.all, l)
	}
}

// try has the next request go by a new lesson.
func (j *job) try(refused turn.Refused) {
	l := lesson{turn.Lesson{Refused: refused}, j.thread.imageCount}
	// A guess about the thread's own images stays, since they would be refused again and the prompt must not change.
	if refused.Stated || !refused.AboutImages() {
		l.Until = time.Now().Add(lessonsLast).Truncate(time.Second)
	}
	j.attempt.follow(l)
}

// mend has the dialect leave out, add or lower the part that the server refused, if that gives another request.
func (j *job) mend(err error) bool {
	a, prompt := &j.attempt, j.round.prompt
	refused := a.target.Settle(exchange.AsFault(err).Refused, prompt)
	mended, changed := a.target.Without(refused)
	api := a.route.Provider.API
	if !changed || reflect.DeepEqual(api.Request(nil, j.round.server, prompt, a.target), api.Request(nil, j.round.server, prompt, mended)) {
		return false
	}
	j.try(refused)
	return true
}

// accept runs once the server has taken the round's request, before Codex is shown any of the answer. It remembers
// the lessons that helped, and tells the user what the thread goes without.
func (j *job) accept() {
	if j.round.accepted {
		return
	}
	j.round.accepted = true
	a := &j.attempt
	var guesses []turn.Lesson
	for _, l := range a.lessons.all[a.lessons.kept:] {
		switch {
		case l.Stated:
			j.engine.lessons.add(a.route, l.Lesson)
		case l.Lasts():
			guesses = append(guesses, l.Lesson)
		}
	}
	notices := append(j.noteLessons(), j.round.notices...)
	if a.cut.inMessage() {
		// A memo or a notice would split the answer, and leave only its second half as the final message. The thread's
		// next request gives the notice instead, after meeting again any refusal that stated no fact.
		return
	}
	a.lessons.kept = len(a.lessons.all)
	if len(guesses) > 0 {
		j.remember(turn.Memo{Model: a.route.ID, Lessons: guesses})
	}
	for _, notice := range notices {
		j.output.notify(notice)
	}
}
