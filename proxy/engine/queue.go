package engine

// Some servers share one window among their requests, as llama.cpp does by default. Requests that would each fit alone
// then fail together. Once a server has said so, its requests are sent one at a time.

// joinQueue has the next request wait until it has the server to itself, unless this one already had.
func (j *job) joinQueue(error) bool {
	if j.round.queued {
		return false
	}
	j.attempt.queue = j.engine.lessons.queueFor(j.attempt.route)
	return true
}

// waitInQueue returns once this request is the next at the server, with the function that lets the one after it in.
func (j *job) waitInQueue() (leave func(), err error) {
	queue := j.attempt.queue
	if queue == nil {
		return func() {}, nil
	}
	j.output.status.say("Waiting until " + j.attempt.route.Provider.Name + " has finished its other requests")
	select {
	case queue <- struct{}{}:
		j.round.queued = true
		return func() { <-queue }, nil
	case <-j.x.Ctx.Done():
		return nil, j.x.Ctx.Err()
	}
}
