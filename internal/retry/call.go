// Package retry decides what a call does next. Plan is a pure function of the call's history and of what is known of
// its lanes. The sidecar, the suite and `mulligan explain` all ask it, and every attempt is one of its steps, so all
// the bounds on attempts are here. docs/retries.md gives the same rules to users.
//
// A call is what the application asked for once. Its SDK may send it to the sidecar several times, and each of those
// is a try. An attempt is one request from the sidecar to a provider. Every moment in this package is a time since the
// current try arrived.
package retry

import (
	"slices"
	"time"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/internal/repair"
)

// Call is all that Plan knows.
type Call struct {
	// Policy is that of the route that was called. It sets the bounds that cover the whole call.
	Policy *policy.Policy
	Caller Caller
	// Safety matters only once an attempt has failed or is overdue.
	Safety Safety
	// Targets are the places where the call could go, in the order of Destinations.
	Targets []*Target

	Now time.Duration
	// MayHedge is set while the route has not used up its share of hedges.
	MayHedge     bool
	ShuttingDown bool
}

// Action is the kind of a Step.
type Action int

// The actions.
const (
	// Send starts an attempt.
	Send Action = iota
	// Await waits for the attempts in flight.
	Await
	// HandBack gives the caller the failure, and leaves its own retry loop free to act.
	HandBack
	// Stop gives the caller the failure, and tells it not to retry.
	Stop
)

// Reason says why an attempt is made.
type Reason int

// The reasons.
const (
	// First is a try's first attempt at a target.
	First Reason = iota
	// Retry follows a failure that may pass.
	Retry
	// SpareKey follows a failure that lies with the key.
	SpareKey
	// FindState asks another key for stored state that the last one did not know.
	FindState
	// Probe finds out whether a failure that no rule knows can pass.
	Probe
	// Hedge starts beside an attempt that is overdue.
	Hedge
	// Repair sends a refused request again, changed.
	Repair
)

// Step is what a call does next.
type Step struct {
	Action Action
	// Target is where to send, and Key is the index of the key to send with.
	Target *Target
	Key    int
	Reason Reason
	// Repair is the change to make first. It stays for all later attempts at the target.
	Repair *repair.Repair
	// Trial is set when the attempt is the one that tests a lane which is down.
	Trial bool
	// At is when to send. For Await it is when to plan again, or 0 for not before something changes.
	At time.Duration
	// InLine is set when the attempt must first have a turn in its lane's line. If it has had none by Until, plan again.
	InLine bool
	Until  time.Duration
	// After is the class of the failure that a retry follows.
	After classify.Class
	// Outcome says why the call ends.
	Outcome Outcome
}

// Ends reports whether the call is over.
func (s Step) Ends() bool { return s.Action == HandBack || s.Action == Stop }

// Begin adds a step's attempt to the call's history.
func (c *Call) Begin(step Step) *Attempt {
	a := &Attempt{Key: step.Key, Reason: step.Reason, Repair: step.Repair, Trial: step.Trial, Began: c.Now, Running: true}
	for _, earlier := range step.Target.Attempts {
		if f := earlier.Failure; step.Repair != nil && f != nil && f.Repair != nil {
			earlier.mended = true
		}
	}
	step.Target.Attempts = append(step.Target.Attempts, a)
	return a
}

// Fail ends an attempt of the target with a failure.
func (c *Call) Fail(t *Target, a *Attempt, f *Failure) {
	// A Batch call is there to outlast trouble, so its retries are not used up while the lane refuses everybody.
	didWork := a.HasOutput || f.Verdict.Billed || c.Now-a.Began >= slowFailure && !f.Unsent
	inOutage := policy.Transient(f.Verdict.Class) && !didWork && !t.servedSinceFailure(a.Key, 1)
	// Nor does it cost a retry to ask each key once for stored state, or to learn of a repair.
	a.free = c.isBatch() && inOutage || f.UnknownState && t.latestFailed(a.Key) == nil || f.Repair != nil
	a.Running, a.HasOutput, a.Ended, a.Failure = false, false, c.Now, f
}

func (c *Call) isBatch() bool { return c.Policy.Priority == policy.BatchPriority }

// home is where the call belongs: the route that was called, or the first in rank of that route's members.
func (c *Call) home() *Target {
	return c.Targets[slices.IndexFunc(c.Targets, func(t *Target) bool { return t.isMember() })]
}

// attemptsLeft is how many more attempts the platform's ceiling allows the whole call, whatever they are for.
func (c *Call) attemptsLeft() int {
	if c.Policy.CallRetries == nil {
		return unlimited
	}
	left := *c.Policy.CallRetries + 1
	for _, t := range c.Targets {
		left -= t.Earlier.Attempts + len(t.Attempts)
	}
	return left
}

const unlimited = 1 << 30
