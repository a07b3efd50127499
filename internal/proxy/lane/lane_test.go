package lane_test

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/internal/proxy/lane"
	"mulligan.dev/mulligan/internal/quota"
	"mulligan.dev/mulligan/internal/retry"
)

var suiteT *testing.T

func TestLane(t *testing.T) {
	suiteT = t
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lane")
}

var (
	normal = lane.Sender{Route: "r", Budget: policy.Default().Budget}
	batch  = lane.Sender{Route: "r", Budget: policy.Default().Budget, Batch: true}
)

// onLane returns a spec's body, with a new lane on a fake clock.
func onLane(body func(l *lane.Lane, table *lane.Table)) func() {
	return func() {
		var failure any
		synctest.Test(suiteT, func(*testing.T) {
			defer func() { failure = recover() }()
			table := lane.NewTable()
			body(table.Open(lane.Key{}), table)
		})
		if failure != nil {
			panic(failure)
		}
	}
}

func fail(l *lane.Lane, calls ...uint64) {
	for _, call := range calls {
		l.Record(normal, lane.Result{Began: time.Now(), Class: classify.Overloaded, Call: call})
	}
}

func answer(l *lane.Lane) { l.Record(normal, lane.Result{Began: time.Now()}) }

func view(l *lane.Lane) retry.Lane {
	v, _ := l.View(time.Now())
	return v
}

var _ = Describe("A breaker", func() {
	It("is down once three different calls have failed, and up after any answer", onLane(func(l *lane.Lane, _ *lane.Table) {
		fail(l, 1, 1, 1, 2)
		Expect(view(l).Down).To(BeFalse())
		_, changed := l.View(time.Now())
		time.Sleep(time.Second)
		fail(l, 3)
		Expect(view(l)).To(Equal(retry.Lane{Down: true, Class: classify.Overloaded, FailingFor: time.Second}))
		Expect(changed).To(BeClosed())
		answer(l)
		Expect(view(l)).To(BeZero())
	}))

	It("is not moved by an attempt that merely goes unrefused", onLane(func(l *lane.Lane, _ *lane.Table) {
		fail(l, 1, 2, 3)
		end := l.Begin(normal, true)
		time.Sleep(4 * time.Second)
		Expect(end()).To(BeTrue())
		Expect(view(l).Down).To(BeTrue())
	}))

	It("does not count a failure of an attempt during which the lane answered", onLane(func(l *lane.Lane, _ *lane.Table) {
		began := time.Now()
		time.Sleep(time.Second)
		answer(l)
		for call := range uint64(3) {
			l.Record(normal, lane.Result{Began: began, Class: classify.Timeout, Call: call})
		}
		Expect(view(l).Down).To(BeFalse())
	}))

	It("gives one trial at a time, five seconds after the latest failure", onLane(func(l *lane.Lane, _ *lane.Table) {
		fail(l, 1, 2, 3)
		time.Sleep(5*time.Second - time.Nanosecond)
		Expect(l.BeginTrial()).To(BeFalse())
		time.Sleep(time.Nanosecond)
		Expect([]bool{l.BeginTrial(), l.BeginTrial()}).To(Equal([]bool{true, false}))
		time.Sleep(time.Hour)
		Expect(view(l)).To(And(HaveField("Down", true), HaveField("TrialDue", false)))
		l.EndTrial()
		Expect(view(l).TrialDue).To(BeTrue())
	}))

	It("says how long callers waited, until three calls have failed outright", onLane(func(l *lane.Lane, _ *lane.Table) {
		l.Record(normal, lane.Result{Began: time.Now(), Class: classify.Timeout, Call: 9, Patience: 3 * time.Second})
		fail(l, 1, 2)
		Expect(view(l)).To(And(HaveField("Down", true), HaveField("Patience", 3*time.Second)))
		fail(l, 3)
		Expect(view(l).Patience).To(BeZero())
	}))

	It("is forgotten after a minute with no trouble", onLane(func(l *lane.Lane, table *lane.Table) {
		fail(l, 1, 2, 3)
		time.Sleep(time.Minute)
		Expect(table.Find(lane.Key{})).To(BeIdenticalTo(l))
		time.Sleep(15 * time.Second)
		Expect(table.Find(lane.Key{})).To(BeNil())
		Expect(table.Empty()).To(BeTrue())
	}))
})

// join takes this many places for retries, and returns the last.
func join(l *lane.Lane, s lane.Sender, count int) (last *lane.Place) {
	for range count {
		last = l.Join(s, classify.RateLimit)
	}
	return last
}

// refuse brings enough rate limits to be most of the recent attempts.
func refuse(l *lane.Lane, s lane.Sender, shown quota.Reading) {
	for range 7 {
		l.Record(s, lane.Result{Began: time.Now(), Class: classify.RateLimit, Quota: shown})
	}
}

// overload brings ten calls and thirty retries a second for 40 s, none of which the provider accepts.
func overload(l *lane.Lane, s lane.Sender) {
	for range 400 {
		l.Begin(s, true)()
		join(l, s, 3)
		time.Sleep(100 * time.Millisecond)
	}
}

// await returns what comes of a place, and how long that took.
func await(p *lane.Place) (retry.Outcome, time.Duration) {
	outcome := <-p.Turn
	return outcome, p.Waited().Round(100 * time.Millisecond)
}

func gotTurnAfter(p *lane.Place) time.Duration {
	GinkgoHelper()
	outcome, took := await(p)
	Expect(outcome).To(BeEmpty())
	return took
}

var _ = Describe("A line", func() {
	It("gives its burst at once, and then its trickle", onLane(func(l *lane.Lane, _ *lane.Table) {
		Expect(gotTurnAfter(join(l, normal, 20))).To(BeZero())
		Expect(gotTurnAfter(join(l, normal, 3))).To(Equal(3 * time.Second))
	}))

	It("gives three turns for two answers", onLane(func(l *lane.Lane, _ *lane.Table) {
		third, fourth := join(l, normal, 23), join(l, normal, 1)
		answer(l)
		answer(l)
		Expect(gotTurnAfter(third)).To(BeZero())
		Expect(gotTurnAfter(fourth)).To(Equal(time.Second))
	}))

	It("lets the next in when one leaves", onLane(func(l *lane.Lane, _ *lane.Table) {
		leaver, next := join(l, normal, 21), join(l, normal, 1)
		leaver.Leave()
		Expect(gotTurnAfter(next)).To(Equal(time.Second))
	}))

	It("serves Normal retries before Batch ones that came earlier", onLane(func(l *lane.Lane, _ *lane.Table) {
		patient := join(l, batch, 21)
		Expect(gotTurnAfter(join(l, normal, 25))).To(Equal(5 * time.Second))
		Expect(gotTurnAfter(patient)).To(Equal(5 * time.Second))
	}))

	It("turns a Normal retry away after 30 s, and never a Batch one", onLane(func(l *lane.Lane, _ *lane.Table) {
		outcome, took := await(join(l, normal, 100))
		Expect([]any{outcome, took}).To(Equal([]any{retry.OverBudget, 30 * time.Second}))
		Expect(gotTurnAfter(join(l, batch, 120))).To(Equal(100 * time.Second))
	}))

	It("lets none wait for a token once demand has stayed above what is accepted, until the line has cleared", onLane(func(l *lane.Lane, _ *lane.Table) {
		overload(l, normal)
		Expect(join(l, normal, 10).Turn).To(Receive(Equal(retry.OverBudget)))
		time.Sleep(4 * time.Second)
		Expect(gotTurnAfter(join(l, normal, 10))).To(BeNumerically(">", 4*time.Second))
	}))

	It("then lets a retry wait a moment for the pace", onLane(func(l *lane.Lane, _ *lane.Table) {
		rich := lane.Sender{Route: "r", Budget: policy.Budget{Burst: 1000}}
		refuse(l, rich, quota.Reading{Spent: true})
		overload(l, rich)
		outcome, took := await(join(l, rich, 10))
		Expect([]any{outcome, took}).To(Equal([]any{retry.OverBudget, 1500 * time.Millisecond}))
	}))

	It("lets a Normal retry of another failure pass the pace, if it has a token", onLane(func(l *lane.Lane, _ *lane.Table) {
		refuse(l, normal, quota.Reading{Spent: true})
		limited := join(l, normal, 1)
		for range 10 {
			Expect(gotTurnAfter(l.Join(normal, classify.Overloaded))).To(BeZero())
		}
		Expect(gotTurnAfter(limited)).To(Equal(time.Second))
		for range 11 {
			Expect(gotTurnAfter(l.Join(normal, classify.Overloaded))).To(BeNumerically("<=", time.Second))
		}
		Expect(gotTurnAfter(l.Join(normal, classify.Overloaded))).To(Equal(time.Second))

		refuse(l, batch, quota.Reading{Spent: true})
		Expect(gotTurnAfter(l.Join(batch, classify.Overloaded))).To(BeNumerically(">=", time.Second))
	}))

	It("holds 5,000 calls", onLane(func(l *lane.Lane, _ *lane.Table) {
		Expect(join(l, normal, 20+5000).Turn).To(BeEmpty())
		Expect(join(l, normal, 1).Turn).To(Receive(Equal(retry.LineFull)))
	}))

	DescribeTable("paces retries", func(shown quota.Reading, want time.Duration) {
		onLane(func(l *lane.Lane, _ *lane.Table) {
			refuse(l, normal, shown)
			Expect(gotTurnAfter(join(l, normal, 5))).To(Equal(want))
		})()
	},
		Entry("when most attempts are refused with the quota shown as spent", quota.Reading{Known: true, Spent: true}, 5*time.Second),
		Entry("or as nearly so", quota.Reading{Known: true, Free: 0.05}, 5*time.Second),
		Entry("but not if it shows room", quota.Reading{Known: true, Free: 0.3}, time.Duration(0)),
		Entry("nor for refusals alone", quota.Reading{}, time.Duration(0)),
	)
})
