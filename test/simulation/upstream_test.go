package simulation

import (
	"cmp"
	"fmt"
)

// upstream is how one origin and model behaves. Times are in seconds.
type upstream struct {
	// latency is the length of a generation, 0.3 when zero. Each differs from it by up to the share spread.
	latency, spread float64
	// thinking is the share of a stream's length that passes before its first output.
	thinking float64
	// pings are sent every 2 s while a stream has no output.
	pings bool
	// Of several troubles, the first that strikes an attempt decides.
	troubles []trouble
	quota    *quota
	queue    *queue
}

// answerTime is the length of a caller's generation. luck runs from 0, for the quickest, to 1.
func (u *upstream) answerTime(c caller, luck float64) float64 {
	return cmp.Or(u.latency, 0.3) * cmp.Or(c.slowness, 1) * (1 + u.spread*(2*luck-1))
}

// queue is a server that takes its calls in order, behind a gateway that gives up on them and cancels nothing.
type queue struct{ perSecond, gatewayTimeout float64 }

// trouble makes attempts fail during a span of time.
type trouble struct {
	failure
	// until is the end of time when zero.
	from, until float64
	// share is the share of attempts that fail, or 0 for all.
	share float64
	// statesEnd puts the time until the trouble ends in Retry-After.
	statesEnd bool
	// onlyOtherTier spares the calls of the standard tier.
	onlyOtherTier bool
	// onlyKey spares the attempts that have another key.
	onlyKey string
}

// failure is how one attempt fails.
type failure struct {
	// cause is empty for a connection that is dropped.
	cause cause
	place place
	// delay passes in silence before the failure.
	delay float64
	// wait goes in Retry-After, and shouldRetry in X-Should-Retry.
	wait        float64
	shouldRetry string
	// byQuota marks the refusal of a quota that is spent.
	byQuota bool
	// showsRoom reports a quota that is half used.
	showsRoom bool
}

// place is how far a stream gets before it fails. Other calls always fail before their headers.
type place string

const (
	beforeHeaders place = ""
	beforeOutput  place = " before output"
	afterOutput   place = " after output"
)

// stall outlasts every timeout that an SDK has by default.
var stall = failure{delay: 900}

func (f failure) String() string {
	text := string(cmp.Or(f.cause, "dropped connection")) + string(f.place)
	if f.delay > 0 {
		text += fmt.Sprintf(", after %g s of silence", f.delay)
	}
	if f.wait > 0 {
		text += fmt.Sprintf(", Retry-After %g", f.wait)
	}
	if f.shouldRetry != "" {
		text += ", X-Should-Retry " + f.shouldRetry
	}
	return text
}
