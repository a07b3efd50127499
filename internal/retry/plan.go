package retry

import (
	"math"
	"slices"
	"time"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/policy"
)

// Plan gives a call's next step. It spends nothing, so the sidecar asks again whenever something in Call has changed.
//
// A call stays with the targets that it has visited for as long as one of them can go on soon enough. A fallback gets
// its turn when none can, or when going on would take the call past that fallback's afterMs.
func Plan(c *Call) Step {
	if running := inFlight(c); len(running) > 0 {
		return planHedge(c, running)
	}
	stay, canStay := nextAttempt(c)
	if step, due := planRefusals(c, stay, canStay); due {
		return step
	}
	waiting := waitingFallbacks(c, troubles(c))
	if t := dueFallback(c, waiting, stay, canStay); t != nil {
		return firstAttempt(c, t)
	}
	if !canStay {
		return giveUp(c)
	}
	// A wait in line must not carry the call past a fallback's turn.
	for _, t := range waiting {
		if t.After > c.Now {
			stay.Until = min(stay.Until, t.After)
		}
	}
	if letGo, can := lettingGo(c); can {
		stay.Until = min(stay.Until, letGo.Target.After)
	}
	return stay
}

// nextAttempt returns the earliest attempt that the call could make at its first target, or at one that it has visited.
func nextAttempt(c *Call) (soonest Step, found bool) {
	for i, t := range c.Targets {
		if i > 0 && !t.visited() {
			continue
		}
		if step, ok := nextAttemptAt(c, t); ok && (!found || step.At < soonest.At) {
			soonest, found = step, true
		}
	}
	return soonest, found
}

func nextAttemptAt(c *Call, t *Target) (Step, bool) {
	deadline, _ := c.Caller.Deadline(c.Policy)
	if failed := t.latestFailed(anyKey); failed != nil {
		d := Decide(c, t)
		at := max(failed.Ended+d.Delay, c.Now)
		if mustNotLinger(c, failed.Failure) {
			deadline = min(deadline, lingersUntil(c))
		}
		class := failed.Failure.Verdict.Class
		return Step{Target: t, Key: d.Key, Reason: d.Reason, At: at, InLine: true, Until: deadline, After: class}, d.Retry()
	}
	// Each try gets an attempt, whatever the earlier ones used. Only Batch, which has chosen to wait, can go without.
	if c.isBatch() && (c.Now > deadline || c.ShuttingDown) {
		return Step{}, false
	}
	return firstAttempt(c, t), !t.visited() && (!hasBegun(c) || c.attemptsLeft() > 0)
}

func firstAttempt(c *Call, t *Target) Step {
	deadline, _ := c.Caller.Deadline(c.Policy)
	lane, down := t.outage(c.Caller)
	return Step{Target: t, At: c.Now, Trial: down && lane.TrialDue, InLine: c.isBatch(), Until: deadline}
}

func hasBegun(c *Call) bool { return slices.ContainsFunc(c.Targets, (*Target).visited) }

// trouble is the class of what keeps a target from answering, or "" if nothing is known to.
func trouble(c *Call, t *Target) classify.Class {
	if a := t.Standing(); a != nil {
		return a.Failure.Verdict.Class
	}
	switch lane, down := t.outage(c.Caller); {
	case t.TurnedAway != "":
		return classify.RateLimit
	case t.Earlier.Stalled != "":
		return t.Earlier.Stalled
	case down && !lane.TrialDue && lane.Class != classify.RateLimit:
		// A limit is never taken for granted. Asking costs nothing, and a small call may fit where large ones did not.
		return lane.Class
	}
	return ""
}

// troubles lists what the call has met, or is known to be about to meet, at the targets that it has reached.
func troubles(c *Call) []classify.Class {
	var classes []classify.Class
	for i, t := range c.Targets {
		if class := trouble(c, t); class != "" && (i == 0 || t.visited() || t == c.home()) {
			classes = append(classes, class)
		}
	}
	return classes
}

// waitingFallbacks lists the targets that have not had their turn, and that one of the troubles leads to.
// After a divert, the call's home is the first of them, and any trouble leads there.
func waitingFallbacks(c *Call, troubles []classify.Class) []*Target {
	if len(troubles) == 0 || !mayMove(c) {
		return nil
	}
	var waiting []*Target
	for _, t := range c.Targets[1:] {
		leadsHere := func(class classify.Class) bool { return t == c.home() || slices.Contains(t.When, class) }
		if !t.visited() && slices.ContainsFunc(troubles, leadsHere) {
			waiting = append(waiting, t)
		}
	}
	return waiting
}

// mayMove reports whether the call can still go to another target. Destinations has left out those that never fit it.
func mayMove(c *Call) bool {
	running := false
	for _, t := range c.Targets {
		for _, a := range t.Attempts {
			if a.Failure != nil && a.Failure.Verdict.AfterOutput {
				return false
			}
			running = running || a.Running
		}
	}
	// A hedge keeps to a time of its own.
	deadline, _ := c.Caller.Deadline(c.Policy)
	return !c.ShuttingDown && !mayHaveContinued(c) && (running || c.Now <= deadline) && (!hasBegun(c) || c.attemptsLeft() > 0)
}

// dueFallback returns the waiting fallback whose turn has come, or nil. stay is what the call would do otherwise.
func dueFallback(c *Call, waiting []*Target, stay Step, canStay bool) *Target {
	// Under the platform's ceiling, a retry does not use an attempt that a fallback will need.
	if canStay && (stay.Reason == First || c.attemptsLeft() > len(waiting)) {
		late, atOnce := lateness(c, stay), passesOn(c, stay)
		waiting = slices.DeleteFunc(slices.Clone(waiting), func(t *Target) bool {
			return late < t.After && (!atOnce || !t.isMember() || t == c.home())
		})
	}
	if i := slices.IndexFunc(waiting, func(t *Target) bool { return trouble(c, t) == "" }); i >= 0 {
		return waiting[i]
	}
	// Those that are left are in trouble too. One is worth an attempt, but not ahead of a target that has had none,
	// and not if it used up the previous try.
	for _, t := range waiting {
		if !canStay || stay.Reason != First && t.Earlier.Stalled == "" {
			return t
		}
	}
	return nil
}

// lateness is how long the call will have been kept waiting when the step starts. A lane that is down has
// already made other calls wait, so that time counts instead if it is longer.
func lateness(c *Call, step Step) time.Duration {
	var late time.Duration
	switch {
	case step.Reason == SpareKey, step.Reason == FindState:
		// Another key gives the model that was asked for, and at once.
		return 0
	case step.Reason != First:
		late = step.At
	case step.Target.Earlier.Stalled != "":
		// The caller's timeout may be shorter than afterMs, and then no try would last until the fallback's turn.
		return math.MaxInt64
	}
	if lane, down := step.Target.outage(c.Caller); down && !step.Trial {
		late = max(late, lane.FailingFor)
	}
	return late
}

// Stalled gives Tally.Stalled for a try that has ended with no answer: the target was silent for most of it, or
// failed too late for a fallback to follow. The caller's next try then begins at the fallback.
func Stalled(c *Call, t *Target) classify.Class {
	deadline, _ := c.Caller.Deadline(c.Policy)
	for _, a := range t.Attempts {
		switch {
		case a.Running && !a.HasOutput && a.Began <= c.Now/2:
			return classify.Timeout
		case a.Failure != nil && a.Ended > deadline && policy.Transient(a.Failure.Verdict.Class):
			return a.Failure.Verdict.Class
		}
	}
	return ""
}
