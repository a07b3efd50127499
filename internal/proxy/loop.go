package proxy

import (
	"context"
	"net/http"
	"slices"
	"time"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/internal/proxy/attempt"
	"mulligan.dev/mulligan/internal/proxy/downstream"
	"mulligan.dev/mulligan/internal/proxy/lane"
	"mulligan.dev/mulligan/internal/retry"
)

// loop takes one try from its request to the attempt that ends it. It decides nothing itself: it asks retry.Plan, does
// what that says, and records what came of it. One goroutine runs it, so it has no lock.
//
// A wait never carries a decision with it. It ends whenever something changes, and the loop plans again. That is how
// calls that are already waiting follow what other calls learn, with no second set of rules.
type loop struct {
	proxy  *Proxy
	in     *incoming
	caller *downstream.Caller
	call   *call
	report *reporter

	// running has the attempts in flight: one, or two during a hedge.
	running []*flight
	// place is the call's place in a line, or nil. placeFor is the step that it was taken for.
	place    *lane.Place
	placeFor retry.Step
	// failure is the failed attempt that the caller gets if nothing better comes.
	failure *flight
}

// run returns the attempt that answers the call, or else the step that ended it. With neither, the caller has left.
func (l *loop) run() (answer *flight, last retry.Step) {
	defer l.leaveLine()
	for !l.caller.Left() {
		step := l.plan()
		if step.Ends() {
			return nil, step
		}
		f, event := l.perform(step)
		if f != nil && !l.keepHolding(f, event) && l.record(f) {
			return f, step
		}
	}
	return nil, retry.Step{}
}

func (l *loop) plan() retry.Step {
	c := l.call
	c.Now, c.Caller.HasHeaders = time.Since(l.in.arrived), l.caller.EarlyHeader != nil
	c.ShuttingDown, c.MayHedge = l.proxy.draining.Err() != nil, l.in.route.hedges.available()
	for _, f := range l.running {
		c.watch(f)
	}
	c.refresh()
	step := retry.Plan(&c.Call)
	if l.in.turn != nil {
		step = l.in.turn.confine(c, step, len(l.running) > 0)
	}
	l.report.planned(&c.Call, step)
	return step
}

// perform starts the step's attempt if it may start now, and otherwise waits. It returns an attempt that has an event, or nil.
func (l *loop) perform(step retry.Step) (*flight, attempt.Event) {
	if l.place != nil && (step.Action != retry.Send || step.Target != l.placeFor.Target || step.Key != l.placeFor.Key) {
		l.leaveLine()
	}
	if step.Action == retry.Await || step.At > l.call.Now {
		return l.wait(step, step.At)
	}
	if !step.InLine {
		return l.start(step)
	}
	if t := l.call.targetOf(step); l.place == nil {
		l.place, l.placeFor = t.openLane(step.Key).Join(t.sender(), step.After), step
	}
	// Plan moves on only once the moment has passed.
	return l.wait(step, step.Until+1)
}

// wait returns at a time since the try's arrival, unless that is 0, or as soon as anything happens.
func (l *loop) wait(step retry.Step, until time.Duration) (*flight, attempt.Event) {
	wakeAt := func(t time.Duration) {
		if t > l.call.Now && (until == 0 || t < until) {
			until = t
		}
	}
	var events [2]chan attempt.Event
	var changed, draining, providerLeft <-chan struct{}
	for i, f := range l.running {
		events[i], changed = f.events, f.target.changed
		if at, can := retry.OverdueAt(&l.call.Call, f.planned); can {
			wakeAt(at)
		}
	}
	if len(l.running) == 0 {
		changed, providerLeft = l.call.targetOf(step).changed, l.in.turn.providerLeft()
		if due := l.caller.FillGap(); !due.IsZero() {
			wakeAt(due.Sub(l.in.arrived))
		}
		if l.place == nil {
			defer func() { l.report.Waited += time.Since(l.in.arrived) - l.call.Now }()
		}
	}
	if !l.call.ShuttingDown {
		draining = l.proxy.draining.Done()
	}
	var turn chan retry.Outcome
	if l.place != nil {
		turn = l.place.Turn
	}
	var timeUp <-chan time.Time
	if until > 0 {
		timer := time.NewTimer(time.Until(l.in.arrived.Add(until)))
		defer timer.Stop()
		timeUp = timer.C
	}

	select {
	case event := <-events[0]:
		return l.running[0], event
	case event := <-events[1]:
		return l.running[1], event
	case turnedAway := <-turn:
		l.report.InLine += l.place.Waited()
		if l.place, step.Target.TurnedAway = nil, turnedAway; turnedAway == "" {
			return l.start(step)
		}
	case <-timeUp:
	case <-changed:
	case <-draining:
	case <-providerLeft:
	case <-l.caller.Request.Context().Done():
	}
	return nil, 0
}

func (l *loop) leaveLine() {
	if l.place != nil {
		l.report.InLine += l.place.Waited()
		l.place.Leave()
		l.place = nil
	}
}

// start sends the step's attempt. On a route where no second attempt can start beside it, it runs on this
// goroutine, which spares a healthy call the cost of handing it over and back.
func (l *loop) start(step retry.Step) (*flight, attempt.Event) {
	// The caller's own context, since ReverseProxy's would relay each attempt's 1xx responses.
	ctx, alone := l.caller.Request.Context(), !l.in.route.mayHedge
	if !alone {
		// A trial may outlive its call.
		ctx = context.WithoutCancel(ctx)
	}
	f := l.call.launch(ctx, step)
	if f == nil {
		return nil, 0
	}
	if len(l.running) > 1 {
		l.overtake(l.running[1], f)
		l.running = l.running[:1]
	}
	for _, silent := range l.running {
		silent.LeaveConnection()
	}
	l.running = append(l.running, f)
	if alone {
		return f, f.Next(l.terms())
	}
	f.events = make(chan attempt.Event, 1)
	f.advance(l.terms())
	l.call.followPace(f)
	return nil, 0
}

func (l *loop) terms() attempt.Terms {
	p := &l.in.route.Policy
	return attempt.Terms{
		Whole: p.Streams == policy.Whole, Deadline: l.in.arrived.Add(p.Deadline.Duration()),
		CallerTimeout: l.caller.Stated.Timeout, Silence: l.caller.Silence,
	}
}

// keepHolding acts on an attempt's event, and reports whether the attempt goes on in the background.
func (l *loop) keepHolding(f *flight, event attempt.Event) bool {
	// Hold on only if we could retry. A background job cannot be retried, and its caller needs the id in the first event.
	for event != attempt.Ended && l.call.safety().CanRetry() && l.caller.Fits(f.Response) {
		if event == attempt.OutputBegan {
			f.planned.HasOutput = true
			f.noteStart()
			f.tellRoute()
			l.overtakeOthers(f)
		} else if addOurHeaders(f.Response.Header, f, l.call.sent); !l.caller.KeepAlive(f.Reply, f.Response.Header, l.terms().Whole) {
			break
		}
		if f.events != nil {
			f.advance(l.terms())
			return true
		}
		event = f.Next(l.terms())
	}
	return false
}

// record judges an attempt that has ended, and reports whether it answers the call.
func (l *loop) record(f *flight) bool {
	f.events = nil
	if l.caller.Left() {
		return false
	}
	l.running = slices.DeleteFunc(l.running, func(other *flight) bool { return other == f })
	f.Judge(l.in.content)
	// The caller's SDK would follow another origin's redirect with the caller's key.
	foreignRedirect := f.Status() >= http.StatusMultipleChoices && f.target.route.origin != l.in.route.origin
	if !f.Verdict.Failed() && (foreignRedirect || !l.caller.Fits(f.Response)) {
		f.Err, f.Verdict = errUnusable, classify.Verdict{Class: classify.Unknown, Evidence: classify.ByStatus}
	}
	if !l.call.awaitOutput(f) {
		f.tellLane()
	}
	f.tellRoute()
	noteRepeat(f, l.proxy.telemetry)
	if !f.Verdict.Failed() {
		l.overtakeOthers(f)
		return true
	}

	l.call.fail(f)
	l.in.sides.troubled()
	l.report.failed(f)
	if l.failure == nil || !isWorse(f, l.failure, l.call.Speaker(), l.caller) {
		f, l.failure = l.failure, f
	}
	if f != nil {
		f.Close()
	}
	return false
}

// overtakeOthers ends every attempt in flight but the one that has output.
func (l *loop) overtakeOthers(winner *flight) {
	l.running = slices.DeleteFunc(l.running, func(f *flight) bool {
		if f != winner {
			l.overtake(f, winner)
		}
		return f != winner
	})
}

// overtake ends the call's wait for an attempt, in favour of another.
func (l *loop) overtake(f, by *flight) {
	// An attempt has failed if it was silent for so long that one which began later, elsewhere, has taken its place.
	tooSlow := f.number < by.number && f.target != by.target
	overdueAt, _ := retry.OverdueAt(&l.call.Call, f.planned)
	if f.planned.Running = false; tooSlow {
		l.call.Fail(&f.target.Target, f.planned, &retry.Failure{Verdict: overtaken, CutShort: true})
	}
	if tooSlow && f.starts != nil && f.target.Lanes[f.planned.Key].Down {
		f.starts.Hung()
	}
	l.report.overtaken(f, by, tooSlow)
	if !f.runOn(l.proxy, l.in.arrived.Add(overdueAt)) {
		f.stop()
	}
}

var overtaken = classify.Verdict{Class: classify.Timeout, Evidence: classify.ByTransport}
