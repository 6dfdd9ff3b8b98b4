package router

// A thread whose last turn was routed, or that inherits such a thread's history or plan, goes to OpenAI only on its
// user's word. Codex puts threads on GPT by itself in many ways, and no request says who chose the model. So nothing
// here asks which model is the default, and a fact that is not known is never taken for consent.

// work is what a request is for.
type work uint8

const (
	workOther      work = iota // a kind that the adapter does not know
	workTurn                   // an answer to a prompt
	workPrewarm                // sent when Codex opens a thread
	workCompaction             // Codex chooses the model: often the last turn's, even if that turn was refused
	workReview                 // of a request for approval; it quotes the thread that it works for
	workRecap                  // it quotes a thread that it does not name
	workVoice
	workMemory
	workKinds // the number of kinds
)

// facts are what the decision about one request for GPT rests on. The zero value of each grants nothing, except private.
type facts struct {
	work work

	private       bool // the request holds a routed thread's text, or nothing shows that it does not
	hasOwnModel   bool // the routed model of that thread is known, and can be asked
	reserve       bool // the request names the reserve, which nobody can pick
	usersOwn      bool // the thread is the user's own, and not a sub-agent's
	namedReviewer bool // the user's settings name this GPT model as the routed model's reviewer

	// The kinds of consent.
	allowed        bool // the user ran "threads allow-gpt"
	saidUseGPT     bool // the user's newest message is just "use GPT"
	openSinceStart bool // Codex states that the thread has been open since it began, and it inherited nothing
	seenRouted     bool // this process saw this very opening of the thread on a routed model
}

// verdict is what becomes of a request for GPT.
type verdict uint8

const (
	refuse     verdict = iota // nobody gets it, and the user is told how to go on
	toOwnModel                // the thread's routed model answers instead
	toOpenAI                  // OpenAI gets it, and the thread stays what it was
	handOver                  // OpenAI gets it, and the thread is GPT's from now on
)

// decide is the one decision about whether a request may go to OpenAI.
func decide(f facts) verdict {
	usersTurn := f.work == workTurn && f.usersOwn
	switch {
	case !f.private:
		return toOpenAI
	case f.work == workMemory: // memories are shown in threads of every model, so no consent for one thread covers them
		return refuse
	case f.work == workReview && f.namedReviewer:
		return toOpenAI
	case f.work == workReview:
		return f.ownModelOrRefusal()
	case usersTurn && f.saidUseGPT:
		return handOver
	case f.reserve:
		return f.ownModelOrRefusal()
	case f.allowed && f.work == workTurn:
		return handOver
	case f.allowed:
		return toOpenAI
	case usersTurn && (f.openSinceStart || f.seenRouted): // only the user can have changed the model
		return handOver
	case f.work == workPrewarm || f.work == workCompaction || f.work == workRecap:
		return f.ownModelOrRefusal()
	}
	return refuse
}

func (f facts) ownModelOrRefusal() verdict {
	if f.hasOwnModel {
		return toOwnModel
	}
	return refuse
}
