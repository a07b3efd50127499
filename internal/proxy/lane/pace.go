package lane

import (
	"math"
	"time"
)

// The pace falls by a share on bad news and rises a little on good news. Pods that share a quota and each do this
// settle at equal rates with no word between them, as TCP connections do on one link.
const (
	// Normal retries are paced once this share of recent attempts was refused with the quota spent. The retries of a
	// burst that is only a little over would otherwise be held for long enough to go to a fallback.
	startAtRefusals = 0.5
	// recentAttempts is about how many attempts that share is taken over.
	recentAttempts = 10
	// nearlyEmpty is the share of a quota below which a refusal is put down to it. It is not 0, because a quota of
	// tokens refuses a large request while some are left.
	nearlyEmpty = 0.1
	// Batch calls slow down below this share, which leaves the rest for other pods' Normal calls.
	batchReserve = 0.5
	// nearlyFull is the share above which quota is about to go unused.
	nearlyFull = 0.85

	slowOnRefusal   = 0.75
	slowOnLowQuota  = 0.85
	speedOnAccepted = 0.06
	speedWhenFull   = 1.1

	// mostForEachAccepted bounds the floor of a Normal pace by the rate at which the provider accepts attempts.
	mostForEachAccepted = 4
	// firstRate is the least that a pace starts at, in attempts a second.
	firstRate = 1.0
	// slowestRate brings news more often than paceLasts. A slower pace would lapse between two attempts, and let the
	// whole line go at a quota that is still spent.
	slowestRate = 0.025
	// paceSpan is about how far back a pace looks to measure its rates.
	paceSpan = 3 * time.Second
	// paceLasts is how long a pace holds with no news that calls for it.
	paceLasts = time.Minute
)

// pace spaces out the attempts of one line while the provider shows that its quota is spent. Without it, retries
// would keep a provider that charges for refusals down for good.
type pace struct {
	batch bool
	// rate is in attempts a second, and 0 while they are not paced.
	rate float64
	// released is when an attempt last left the line.
	released time.Time
	// slowed is when the rate last fell. Attempts that began earlier bring the same news again.
	slowed time.Time
	// needed is when the provider last showed a reason to pace.
	needed time.Time

	refusedShare         float64
	acceptance, arrivals meter
}

func (p *pace) active(now time.Time) bool {
	if p.rate > 0 && now.Sub(p.needed) > paceLasts {
		p.rate, p.refusedShare = 0, 0
	}
	return p.rate > 0
}

// wait is how long it is until the next attempt may leave.
func (p *pace) wait(now time.Time) time.Duration {
	if !p.active(now) {
		return 0
	}
	return p.released.Add(seconds(1 / p.rate)).Sub(now)
}

func (p *pace) accepted(now time.Time) {
	p.acceptance.add(now, paceSpan)
	p.refusedShare -= p.refusedShare / recentAttempts
	if p.active(now) {
		p.rate += speedOnAccepted * math.Sqrt(p.rate)
	}
}

// answered takes in what a success shows of the quota.
func (p *pace) answered(r Result, now time.Time) {
	switch {
	case !r.Quota.Known:
	case p.batch && r.Quota.Free < batchReserve:
		p.slowDown(slowOnLowQuota, r, now)
	case p.active(now) && r.Quota.Free >= nearlyFull:
		p.rate *= speedWhenFull
	}
}

// refused takes in a rate limit. A refusal alone is no reason to slow down: one pod cannot tell a random one from a
// crowded quota, and slowing down for those gains nothing.
func (p *pace) refused(r Result, now time.Time) {
	if !r.Quota.Spent && (!r.Quota.Known || r.Quota.Free > nearlyEmpty) {
		p.refusedShare -= p.refusedShare / recentAttempts
		return
	}
	p.refusedShare += (1 - p.refusedShare) / recentAttempts
	if p.batch || p.active(now) || p.refusedShare > startAtRefusals {
		p.slowDown(slowOnRefusal, r, now)
	}
}

func (p *pace) slowDown(factor float64, r Result, now time.Time) {
	if !p.active(now) {
		p.rate, p.released, p.slowed = max(p.acceptance.rate(now, paceSpan), firstRate), now, now
	} else if !r.Began.Before(p.slowed) {
		p.rate, p.slowed = max(p.rate*factor, slowestRate), now
	}
	if !p.batch {
		// Other clients on the quota may not slow down at all, and a pod that kept yielding to them would get nothing.
		// But while it is served nothing, refusals may be what keeps the quota spent, and then it must keep slowing down.
		p.rate = max(p.rate, min(p.arrivals.rate(now, paceSpan), mostForEachAccepted*p.acceptance.rate(now, paceSpan)))
	}
	p.needed = now
}

// meter measures how often something happens. Each event's weight fades over span, which must be the same in every call.
type meter struct {
	perSecond float64
	updated   time.Time
}

func (m *meter) rate(now time.Time, span time.Duration) float64 {
	return m.perSecond * math.Exp(-float64(now.Sub(m.updated))/float64(span))
}

func (m *meter) add(now time.Time, span time.Duration) {
	m.perSecond, m.updated = m.rate(now, span)+1/span.Seconds(), now
}
