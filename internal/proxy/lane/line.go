package lane

import (
	"container/list"
	"math"
	"time"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/retry"
)

const (
	// longestWait is how long a Normal retry waits for its turn.
	longestWait = 30 * time.Second
	// overloadedWait is how long it waits in a line that is overloaded: one that has not cleared for longestWait, while
	// calls arrive faster than the provider accepts them. While that lasts, waiting delays every call and answers no more.
	// Some wait is still needed for the pace, whose turn is lost if nobody is there to take it. None is needed for a
	// token, which keeps until a later retry spends it.
	overloadedWait = 1500 * time.Millisecond
	// clearAfter is how long nobody must have waited for the line to count as cleared. Even a line that
	// is far too long empties now and then, as when the provider happens to show some room.
	clearAfter = 3 * time.Second
	// demandSpan is about how far back a line looks to tell a backlog that is draining from demand above the quota.
	demandSpan = 10 * time.Second
	// maxInLine bounds one line.
	maxInLine = 5000
	never     = time.Duration(math.MaxInt64)
)

// line holds the attempts that wait to be sent on a lane: the retries that the sidecar adds, and Batch calls.
// Its lane's lock guards it.
type line struct {
	tokens tokens
	pace   pace
	// retries each need a token, and go first since they are older. Only a Batch line has firstAttempts.
	retries, firstAttempts list.List
	// unpaced are Normal retries that need only a token: they came while there was a pace, but not after a rate limit.
	// A pace outlasts the spent quota that caused it, and would make them miss a deadline that their SDKs alone would meet.
	unpaced list.List

	// busySince is when calls began to wait, and lastWaited is when one last stopped.
	busySince, lastWaited time.Time
	// arrivals and accepted measure the lane's new calls, and its attempts that the provider accepted.
	arrivals, accepted meter
}

func (n *line) length() int { return n.retries.Len() + n.unpaced.Len() + n.firstAttempts.Len() }

func (n *line) arrive(now time.Time) {
	n.arrivals.add(now, demandSpan)
	n.pace.arrivals.add(now, paceSpan)
}

func (n *line) accept(now time.Time) {
	n.tokens.earn()
	n.accepted.add(now, demandSpan)
}

func (n *line) overloaded(now time.Time) bool {
	return now.Sub(n.busySince) >= longestWait && n.arrivals.rate(now, demandSpan) > n.accepted.rate(now, demandSpan)
}

// Place is an attempt's place in a line. Whoever has one must take what Turn gives, or Leave.
type Place struct {
	// Turn gets one value: an empty outcome when the attempt may be sent, or else why it never will be.
	Turn chan retry.Outcome

	lane   *Lane
	line   *line
	queue  *list.List
	joined time.Time
	// element is nil once Turn has its value. The lane's lock guards it.
	element *list.Element
}

// Join takes a place in the sender's line. Often it has its turn at once. after is the class of the failure that is
// being retried, and is empty for a first attempt.
func (l *Lane) Join(s Sender, after classify.Class) *Place {
	p := &Place{Turn: make(chan retry.Outcome, 1), lane: l, joined: time.Now()}
	l.update(func(now time.Time) { l.lineOfLocked(s).join(p, after, now) })
	return p
}

// Waited is how long ago the place was taken.
func (p *Place) Waited() time.Duration { return time.Since(p.joined) }

// Leave gives up the place.
func (p *Place) Leave() {
	p.lane.update(func(now time.Time) {
		if p.element != nil {
			p.line.release(p, retry.OverBudget, now)
		}
	})
}

func (n *line) join(p *Place, after classify.Class, now time.Time) {
	p.line, p.queue = n, n.queueFor(after, now)
	switch {
	case n.length() >= maxInLine:
		p.Turn <- retry.LineFull
	case after != "" && n.tokens.wait(now) == never && (n.tokens.size.Percent == 0 || n.length() == 0):
		// With no trickle, a call that waits alone would wait for a token that nothing is going to earn.
		p.Turn <- retry.OverBudget
	default:
		if n.length() == 0 && now.Sub(n.lastWaited) > clearAfter {
			n.busySince = now
		}
		p.element = p.queue.PushBack(p)
	}
}

func (n *line) queueFor(after classify.Class, now time.Time) *list.List {
	switch {
	case after == "":
		return &n.firstAttempts
	case after != classify.RateLimit && !n.pace.batch && n.pace.active(now):
		return &n.unpaced
	}
	return &n.retries
}

func (n *line) release(p *Place, outcome retry.Outcome, now time.Time) {
	// A call that is turned away at once has not waited, but neither has the line cleared.
	if now.After(p.joined) || outcome != "" {
		n.lastWaited = now
	}
	p.queue.Remove(p.element)
	p.element = nil
	p.Turn <- outcome
}

// serve gives turns for as long as the pace and the tokens allow, and turns away the Normal retries that have waited
// too long. It returns how soon to look again.
func (n *line) serve(now time.Time) time.Duration {
	return min(n.serveQueue(&n.retries, now), n.serveQueue(&n.unpaced, now), n.serveQueue(&n.firstAttempts, now))
}

func (n *line) serveQueue(queue *list.List, now time.Time) time.Duration {
	paced, needsToken := queue != &n.unpaced, queue != &n.firstAttempts
	for queue.Len() > 0 {
		var forPace, forToken time.Duration
		if paced {
			forPace = n.pace.wait(now)
		}
		if needsToken {
			forToken = n.tokens.wait(now)
		}
		p, _ := queue.Front().Value.(*Place)
		switch wait, left := max(forPace, forToken), n.patience(forToken > forPace, now)-now.Sub(p.joined); {
		case wait <= 0:
			if paced {
				n.pace.released = now
			}
			if needsToken {
				n.tokens.missing++
			}
			n.release(p, "", now)
		case n.pace.batch:
			return wait
		case left > 0:
			// The line may become overloaded with no event, so look again within a moment.
			return min(wait, left, overloadedWait)
		default:
			n.release(p, retry.OverBudget, now)
		}
	}
	return never
}

// patience is how long a Normal retry may wait, for a token or else for the pace.
func (n *line) patience(forToken bool, now time.Time) time.Duration {
	switch {
	case !n.overloaded(now):
		return longestWait
	case forToken:
		return 0
	}
	return overloadedWait
}
