package retry

// This file plans what follows a refusal of the request's state or parameters. In order: a parameter is repaired at
// once; state is looked for with the other keys, and then on the other routes; and when no owner can be reached soon,
// the call lets the state go, by dropping reasoning or by having the caller send the whole conversation.

import (
	"slices"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/internal/repair"
)

// maxRepairs bounds the repairs of one try, on all its targets together. Each takes a refusal to find. An agent's
// request to a small model on another cloud can need this many: flags, an effort, thinking, a limit, and reasoning
// twice.
const maxRepairs = 6

// planRefusals gives the step that a refusal calls for, if one is due. stay is what the call would do otherwise.
func planRefusals(c *Call, stay Step, canStay bool) (Step, bool) {
	for _, t := range c.Targets {
		if step, a := repairAt(c, t); a != nil && a.Failure.Repair.Kind != repair.Reasoning {
			return step, true
		}
	}
	if canStay && (stay.Reason == FindState || stay.Reason == SpareKey) {
		return Step{}, false
	}
	letGo, canLetGo := lettingGo(c)
	if t := possibleOwner(c, canLetGo); t != nil {
		return firstAttempt(c, t), true
	}
	// An owner that is failing gets as long as a primary does before its fallback.
	return letGo, canLetGo && (!canStay || max(lateness(c, stay), c.Now) >= letGo.Target.After)
}

// repairAt returns the step that repairs a refusal at a target, and the attempt that was refused. That is nil if there
// is none.
func repairAt(c *Call, t *Target) (Step, *Attempt) {
	for key := range t.Lanes {
		a := t.latestFailed(key)
		if a != nil && a.Failure.Repair != nil && mayRepair(c) {
			// It is not in line, since it repeats no load: the provider did no work on the request that it refused.
			return Step{Target: t, Key: key, Reason: Repair, Repair: a.Failure.Repair, At: c.Now}, a
		}
	}
	return Step{}, nil
}

// mayRepair has no deadline, since a repair only completes an attempt that began in time.
func mayRepair(c *Call) bool {
	repairs := 0
	for _, t := range c.Targets {
		for _, a := range t.Attempts {
			if f := a.Failure; f != nil && (f.Verdict.AfterOutput || !c.Safety.Repeatable && !c.Safety.hadNoEffect(f)) {
				return false
			}
		}
		repairs += t.repairs()
	}
	return repairs < maxRepairs && c.Safety.Replayable && c.attemptsLeft() > 0 && !c.ShuttingDown
}

// repairs counts those that this try has made at the target.
func (t *Target) repairs() (n int) {
	for _, a := range t.Attempts {
		if a.Repair != nil {
			n++
		}
	}
	return n
}

// lettingGo returns the step with which the call would go on without its state, at the first target that has refused
// it.
func lettingGo(c *Call) (Step, bool) {
	for _, t := range c.Targets {
		if a := t.Standing(); a != nil && a.Failure.CallerResends {
			return Step{Action: HandBack, Target: t, Outcome: NotRetryable}, true
		}
		if step, a := repairAt(c, t); a != nil {
			return step, true
		}
	}
	return Step{}, false
}

// possibleOwner returns a target that could own state which another has refused, or nil. A fallback's `when` does not
// count here, since the failure that once led the conversation there was an earlier call's.
func possibleOwner(c *Call, canLetGo bool) *Target {
	var refusedBy []string
	dropsReasoning := false
	for _, t := range c.Targets {
		for _, a := range t.Attempts {
			if f := a.Failure; f != nil && f.SeeksOwner && !a.mended {
				refusedBy, dropsReasoning = append(refusedBy, t.Route), dropsReasoning || f.Repair != nil
			}
		}
	}
	// Under the platform's ceiling, the search does not use the attempt that the repair will need.
	if refusedBy == nil || !mayMove(c) || canLetGo && dropsReasoning && c.attemptsLeft() < 2 {
		return nil
	}
	for _, t := range c.Targets {
		switch {
		case t.visited(), slices.Contains(refusedBy, t.Route):
		case canLetGo && trouble(c, t) != "":
		case canLetGo && dropsReasoning && !t.ChecksReasoning:
			// It would answer without having read the reasoning, and so would keep the conversation for good.
		default:
			return t
		}
	}
	return nil
}

// repairBeside returns the repair that could start beside a silent attempt, and whether the refusal came while that
// ran.
func repairBeside(c *Call, silent flight) (step Step, cameSince, found bool) {
	for _, t := range c.Targets {
		if step, a := repairAt(c, t); a != nil && t != silent.at {
			return step, a.Ended > silent.Began, true
		}
	}
	return Step{}, false, false
}

// speakerForState returns the target whose failure the caller must get because of the call's state, or nil.
func speakerForState(c *Call) *Target {
	first := func(test func(*Failure) bool) *Target {
		for _, t := range c.Targets {
			if a := t.Standing(); a != nil && test(a.Failure) {
				return t
			}
		}
		return nil
	}
	if t := first(func(f *Failure) bool { return f.CallerResends }); t != nil {
		return t
	}
	if home := c.home().Standing(); home == nil || !home.Failure.SeeksOwner {
		return nil
	}
	// "Not found" would end a conversation whose owner is only failing for now, or wants it compacted.
	return first(func(f *Failure) bool {
		return policy.Transient(f.Verdict.Class) || f.Verdict.Class == classify.ContextOverflow
	})
}
