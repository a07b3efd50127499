package retry_test

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/internal/retry"
)

func TestRetry(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Retry")
}

const (
	ms     = time.Millisecond
	second = time.Second
)

// story is a call on the default policy, which a spec takes forward step by step.
type story struct {
	*retry.Call
	own *retry.Target
}

func newStory() story {
	route := &policy.Route{Policy: policy.Default()}
	own := &retry.Target{Destination: retry.OwnDestination("own", route, ""), Lanes: make([]retry.Lane, 1)}
	return story{&retry.Call{Policy: &route.Policy, Safety: retry.Safety{Replayable: true, Repeatable: true}, Targets: []*retry.Target{own}}, own}
}

func (s story) addFallback() *retry.Target {
	t := &retry.Target{Lanes: make([]retry.Lane, 1), Destination: retry.Destination{
		Role: retry.Fallback, Route: "fallback", Policy: s.Policy, When: policy.DefaultFallbackClasses(), After: 2 * second,
	}}
	s.Targets = append(s.Targets, t)
	return t
}

// fail has an attempt at a target fail at this moment.
func (s story) fail(t *retry.Target, f *retry.Failure) *retry.Failure {
	s.Fail(t, s.Begin(retry.Step{Target: t}), f)
	return f
}

func failure(class classify.Class, status int) *retry.Failure {
	return &retry.Failure{Status: status, Verdict: classify.Verdict{Class: class, Evidence: classify.ByStatus}}
}

func busy() *retry.Failure { return failure(classify.Overloaded, 503) }

var longDown = retry.Lane{Down: true, FailingFor: time.Minute, Class: classify.Overloaded}

var _ = Describe("A decision", func() {
	It("gives the first outcome that applies", func() {
		s := newStory()
		attempt, f := s.Begin(retry.Step{Target: s.own}), failure(classify.Auth, 503)
		s.Now = 10 * second
		s.Fail(s.own, attempt, f)
		v := &f.Verdict
		v.Directive, v.Wait = classify.DoNotRetry, time.Hour
		s.own.Earlier.Counted, s.own.Lanes[0], s.own.TurnedAway = 5, longDown, retry.OverBudget
		s.Safety.Repeatable, s.Now, s.ShuttingDown = false, time.Hour, true
		for _, step := range []struct {
			outcome retry.Outcome
			mend    func()
		}{
			{retry.Vetoed, func() { v.Directive = "" }},
			{retry.NotRetryable, func() { v.Class = classify.ServerError }},
			{retry.DelayTooLong, func() { v.Wait = time.Minute }},
			{retry.NotRepeatable, func() { s.Safety.Repeatable = true }},
			{retry.RetriesExhausted, func() { s.own.Earlier.Counted = 4 }},
			{retry.LaneDown, func() { s.own.Lanes[0] = retry.Lane{} }},
			{retry.SlowFailure, func() { attempt.Began = ms }},
			{retry.PastDeadline, func() { s.Now, s.Caller = attempt.Ended, retry.Caller{Timeout: 100 * second, EachRead: true} }},
			{retry.CallerOutOfTime, func() { s.Caller.Timeout = 0 }},
			{retry.OverBudget, func() { s.own.TurnedAway = retry.LineFull }},
			{retry.LineFull, func() { s.own.TurnedAway = "" }},
			{retry.Shutdown, func() { s.ShuttingDown = false }},
		} {
			Expect(retry.Decide(s.Call, s.own).Outcome).To(Equal(step.outcome))
			step.mend()
		}
		Expect(retry.Decide(s.Call, s.own)).To(Equal(
			retry.Decision{Delay: time.Minute, Reason: retry.Retry, Setting: "retryOn", DelaySetting: "directives.retryAfter"}))
	})

	It("passes over each directive that the policy ignores", func() {
		s := newStory()
		s.Policy.Directives = policy.Directives{DoNotRetry: policy.Ignore, Retry: policy.Ignore, RetryAfter: policy.Ignore}
		f := s.fail(s.own, busy())
		f.Verdict = classify.Verdict{Class: classify.RateLimit, Directive: classify.DoNotRetry, Wait: time.Hour}
		Expect(retry.Decide(s.Call, s.own).Delay).To(Equal(500 * ms))
		f.Verdict = classify.Verdict{Class: classify.FormatError, Directive: classify.Retry}
		Expect(retry.Decide(s.Call, s.own).Outcome).To(Equal(retry.NotRetryable))
	})

	DescribeTable("keeps jittered backoff within maxDelayMs",
		func(retries int, jitter float64, want time.Duration) {
			s := newStory()
			s.own.Earlier.Attempts = retries
			s.fail(s.own, busy()).Jitter = jitter
			Expect(retry.Decide(s.Call, s.own).Delay).To(Equal(want))
		},
		Entry(nil, 0, -1.0, 375*ms),
		Entry(nil, 2, 1.0, 2500*ms),
		Entry(nil, 99, 1.0, time.Minute),
		Entry(nil, 99, -1.0, 45*second),
	)

	DescribeTable("repeats a request that must not run twice only if it had no effect",
		func(status int, class classify.Class, unsent, batch, withTools bool) {
			s := newStory()
			s.Policy.Mode, s.Safety.Repeatable = policy.Always, false
			s.fail(s.own, failure(class, status)).Unsent = unsent
			Expect(retry.Decide(s.Call, s.own).Retry()).To(Equal(batch))
			s.Safety.RunsTools = true
			Expect(retry.Decide(s.Call, s.own).Retry()).To(Equal(withTools))
		},
		Entry(nil, 0, classify.Transport, true, true, true),
		Entry(nil, 0, classify.Transport, false, false, false),
		Entry(nil, 200, classify.RateLimit, false, false, false),
		Entry(nil, 400, classify.FormatError, false, true, false),
		Entry(nil, 408, classify.Timeout, false, false, false),
		Entry(nil, 424, classify.RateLimit, false, false, false),
		Entry(nil, 429, classify.RateLimit, false, true, true),
		Entry(nil, 499, classify.ServerError, false, false, false),
		Entry(nil, 503, classify.Overloaded, false, false, false),
		Entry(nil, 529, classify.Overloaded, false, true, true),
	)

	DescribeTable("gives such a request to a spare key only while nearly all of its stated timeout is left",
		func(refusedAfter time.Duration, want bool) {
			s := newStory()
			s.Safety.Repeatable, s.Caller.Timeout, s.own.Lanes = false, 10*second, make([]retry.Lane, 2)
			attempt := s.Begin(retry.Step{Target: s.own})
			s.Now = refusedAfter
			s.Fail(s.own, attempt, failure(classify.RateLimit, 429))
			Expect(retry.Decide(s.Call, s.own).Retry()).To(Equal(want))
		},
		Entry(nil, 50*ms, true),
		Entry(nil, second, false),
	)
})

func sends(route string, reason retry.Reason, at time.Duration) OmegaMatcher {
	return And(HaveField("Action", retry.Send), HaveField("Target.Route", route), HaveField("Reason", reason), HaveField("At", at))
}

func ends(action retry.Action, outcome retry.Outcome) OmegaMatcher {
	return And(HaveField("Action", action), HaveField("Outcome", outcome))
}

func awaits(until time.Duration) OmegaMatcher {
	return Equal(retry.Step{Action: retry.Await, At: until})
}

var _ = Describe("The next step", func() {
	DescribeTable("of a try that has had no attempt",
		func(arrange func(s story), want OmegaMatcher) {
			s := newStory()
			arrange(s)
			Expect(retry.Plan(s.Call)).To(want)
		},
		Entry("is one at once and in no line, whatever has gone before", func(s story) {
			s.own.Earlier, s.own.Lanes[0], s.Policy.CallRetries = retry.Tally{Attempts: 9, Counted: 9}, longDown, new(0)
		}, And(sends("own", retry.First, 0), HaveField("InLine", false))),
		Entry("is in line for Batch", func(s story) { s.Policy.Priority = policy.BatchPriority }, HaveField("InLine", true)),
		Entry("passes a lane that is down", func(s story) {
			s.addFallback()
			s.own.Lanes[0] = longDown
		}, sends("fallback", retry.First, 0)),
		Entry("unless a trial is due", func(s story) {
			s.addFallback()
			s.own.Lanes[0] = longDown
			s.own.Lanes[0].TrialDue = true
		}, And(sends("own", retry.First, 0), HaveField("Trial", true))),
		Entry("or the fallback's is down too", func(s story) { s.addFallback().Lanes[0], s.own.Lanes[0] = longDown, longDown }, sends("own", retry.First, 0)),
	)

	DescribeTable("after a 503",
		func(arrange func(s story, f *retry.Failure), want OmegaMatcher) {
			s := newStory()
			arrange(s, s.fail(s.own, busy()))
			Expect(retry.Plan(s.Call)).To(want)
		},
		Entry("is a retry, in line", func(story, *retry.Failure) {}, And(sends("own", retry.Retry, 500*ms), HaveField("InLine", true))),
		Entry("is a second retry of a billed failure", func(s story, f *retry.Failure) { f.Verdict.Billed, s.own.Earlier.Billed = true, 1 },
			sends("own", retry.Retry, 500*ms)),
		Entry("but not a third", func(s story, f *retry.Failure) { f.Verdict.Billed, s.own.Earlier.Billed = true, 2 },
			ends(retry.HandBack, retry.RetriesExhausted)),
		Entry("is a retry while an outage is shorter than the retries", func(s story, _ *retry.Failure) {
			s.own.Lanes[0] = longDown
			s.own.Lanes[0].FailingFor = 15 * second
		}, sends("own", retry.Retry, 500*ms)),
		Entry("hands back once it is longer", func(s story, _ *retry.Failure) { s.own.Lanes[0] = longDown }, ends(retry.HandBack, retry.LaneDown)),
		Entry("but not for a Batch call", func(s story, _ *retry.Failure) { s.Policy.Priority, s.own.Lanes[0] = policy.BatchPriority, longDown },
			sends("own", retry.Retry, 500*ms)),
		Entry("is a retry whatever the caller's timeout once it has the headers", func(s story, _ *retry.Failure) {
			s.Caller, s.Now = retry.Caller{Timeout: second, HasHeaders: true}, time.Minute
		}, sends("own", retry.Retry, time.Minute)),
		Entry("stops the SDK for a final code", func(_ story, f *retry.Failure) {
			f.Verdict = classify.Verdict{Class: classify.QuotaExhausted, Evidence: classify.ByCode}
		}, ends(retry.Stop, retry.NotRetryable)),
		Entry("but not if that needed the wording too", func(_ story, f *retry.Failure) {
			f.Verdict = classify.Verdict{Class: classify.QuotaExhausted, Evidence: classify.ByCode, NeededWording: true}
		}, ends(retry.HandBack, retry.NotRetryable)),
		Entry("is a quick probe", func(_ story, f *retry.Failure) { f.Verdict.Class, f.Probe = classify.FormatError, true }, sends("own", retry.Probe, 100*ms)),
	)

	DescribeTable("after a 503, with a fallback",
		func(arrange func(s story, f *retry.Failure, fallback *retry.Target), want OmegaMatcher) {
			s := newStory()
			arrange(s, s.fail(s.own, busy()), s.addFallback())
			Expect(retry.Plan(s.Call)).To(want)
		},
		Entry("is a retry that starts before afterMs", func(_ story, f *retry.Failure, _ *retry.Target) { f.Verdict.Wait = 1999 * ms },
			sends("own", retry.Retry, 1999*ms)),
		Entry("is the fallback if it would not", func(_ story, f *retry.Failure, _ *retry.Target) { f.Verdict.Wait = 2 * second },
			sends("fallback", retry.First, 0)),
		Entry("is the fallback for the last attempt under a ceiling", func(s story, _ *retry.Failure, _ *retry.Target) { s.Policy.CallRetries = new(1) },
			sends("fallback", retry.First, 0)),
		Entry("is never the fallback after output", func(_ story, f *retry.Failure, _ *retry.Target) { f.Verdict.AfterOutput = true },
			ends(retry.HandBack, retry.NotRepeatable)),
		Entry("nor on shutdown", func(s story, _ *retry.Failure, _ *retry.Target) { s.ShuttingDown = true }, ends(retry.HandBack, retry.Shutdown)),
		Entry("leaves the SDK free if only the fallback's failure may pass", func(s story, f *retry.Failure, fallback *retry.Target) {
			f.Verdict, fallback.Earlier.Counted = classify.Verdict{Class: classify.QuotaExhausted, Evidence: classify.ByCode}, 5
			s.fail(fallback, busy())
		}, ends(retry.HandBack, retry.NotRetryable)),
		Entry("hands the 503 back before a silent fallback uses up the caller's timeout", func(s story, _ *retry.Failure, fallback *retry.Target) {
			s.Begin(retry.Step{Target: fallback})
			s.Caller.Timeout, s.Now = 10*second, 9*second
		}, ends(retry.HandBack, retry.CallerOutOfTime)),
	)

	DescribeTable("beside an attempt that has been silent for a second, with hedgeMs 1000",
		func(arrange func(s story, silent *retry.Attempt), want OmegaMatcher) {
			s := newStory()
			silent := s.Begin(retry.Step{Target: s.own})
			s.Now, s.MayHedge, s.Policy.Timeouts.Hedge = second, true, new(policy.Millis(1000))
			arrange(s, silent)
			Expect(retry.Plan(s.Call)).To(want)
		},
		Entry("is a second attempt", func(story, *retry.Attempt) {}, sends("own", retry.Hedge, second)),
		Entry("or the fallback", func(s story, _ *retry.Attempt) { s.addFallback() }, sends("fallback", retry.Hedge, second)),
		Entry("not before its time", func(_ story, silent *retry.Attempt) { silent.Began = 300 * ms }, awaits(1300*ms)),
		Entry("not a third", func(s story, _ *retry.Attempt) { s.Begin(retry.Step{Target: s.addFallback(), Reason: retry.Hedge}) }, awaits(0)),
		Entry("not for a call that is not safe to repeat", func(s story, _ *retry.Attempt) { s.Safety.Repeatable = false }, awaits(0)),
		Entry("not past a ceiling", func(s story, _ *retry.Attempt) { s.Policy.CallRetries = new(0) }, awaits(0)),
		Entry("not once output is held", func(_ story, silent *retry.Attempt) { silent.HasOutput = true }, awaits(0)),
		Entry("and with no hedges left, the fallback at deadlineMs", func(s story, _ *retry.Attempt) {
			s.MayHedge = false
			s.addFallback()
		}, awaits(300*second)),
	)
})

var _ = It("bounds a call's attempts, whatever its keys and failures", func() {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		s, keys, fallbacks := newStory(), 1+random.IntN(4), random.IntN(3)
		s.own.Lanes, s.Policy.MaxRetries = make([]retry.Lane, keys), random.IntN(6)
		s.Policy.Mode = []policy.Mode{policy.Normal, policy.Always}[random.IntN(2)]
		for range fallbacks {
			s.addFallback()
		}
		// Each key may be asked once for stored state at no cost.
		most := (1+fallbacks)*(1+s.Policy.MaxRetries) + keys
		if random.IntN(2) == 0 {
			s.Policy.CallRetries = new(random.IntN(5))
			most = min(most, *s.Policy.CallRetries+1)
		}
		for step, made := retry.Plan(s.Call), 1; !step.Ends(); step, made = retry.Plan(s.Call), made+1 {
			Expect(made).To(BeNumerically("<=", most))
			f := failure(classify.Classes[random.IntN(len(classify.Classes))], 400+100*random.IntN(2))
			f.UnknownState = step.Target == s.own && !policy.Transient(f.Verdict.Class) && random.IntN(2) == 0
			f.Learned = random.IntN(8) == 0
			s.Now = step.At
			s.Fail(step.Target, s.Begin(step), f)
		}
	}
})
