package simulation

import (
	"fmt"
	"slices"
)

// goal is a figure of one run, and what must hold of it through the sidecar. It must hold with every seed.
type goal struct {
	name   string
	figure func(*run) float64
	bound  bound
}

// bound is what must hold of a figure through the sidecar, given the figure alone.
type bound struct {
	text  string
	holds func(through, alone float64) bool
	// ofMean makes it a bound on the mean of all seeds. That is for one which is as tight as the spread between seeds.
	ofMean bool
}

func atLeast(limit float64) bound {
	return bound{text: fmt.Sprintf("at least %g", limit), holds: func(x, _ float64) bool { return x >= limit }}
}

func atMost(limit float64) bound {
	return bound{text: fmt.Sprintf("at most %g", limit), holds: func(x, _ float64) bool { return x <= limit }}
}

func atLeastAloneLess(slack float64) bound {
	text := "at least as alone" + pickName(slack == 0, "", fmt.Sprintf(", less %g", slack))
	return bound{text: text, holds: func(x, alone float64) bool { return x >= alone-slack }}
}

func atMostAlonePlus(slack float64) bound {
	text := "at most as alone" + pickName(slack == 0, "", fmt.Sprintf(", plus %g", slack))
	return bound{text: text, holds: func(x, alone float64) bool { return x <= alone+slack }}
}

func atLeastAloneTimes(factor float64) bound {
	text := fmt.Sprintf("at least %.3g times as alone", factor)
	return bound{text: text, holds: func(x, alone float64) bool { return x >= alone*factor }}
}

func atMostAloneTimes(factor float64) bound {
	text := fmt.Sprintf("at most %.3g times as alone", factor)
	return bound{text: text, holds: func(x, alone float64) bool { return x <= alone*factor }}
}

func (b bound) onAverage() bound {
	b.text, b.ofMean = b.text+" on average", true
	return b
}

func (g goal) judge(pairs []pair) (line string, held bool) {
	var through, alone []float64
	held = true
	for i, p := range pairs {
		through, alone = append(through, g.figure(p.through)), append(alone, g.figure(p.alone))
		held = held && g.bound.holds(through[i], alone[i])
	}
	if g.bound.ofMean {
		held = g.bound.holds(mean(through), mean(alone))
	}
	return fmt.Sprintf("%s: %s → %s; goal: %s", g.name, spread(alone), spread(through), g.bound.text), held
}

func mean(figures []float64) float64 {
	var sum float64
	for _, x := range figures {
		sum += x
	}
	return sum / float64(len(figures))
}

// spread gives the mean, and the range if there is one.
func spread(figures []float64) string {
	low, high := fmt.Sprintf("%.4g", slices.Min(figures)), fmt.Sprintf("%.4g", slices.Max(figures))
	if low == high {
		return low
	}
	return fmt.Sprintf("%.4g (%s to %s)", mean(figures), low, high)
}

// subject is the calls that a goal is about.
type subject struct {
	name string
	of   func(*run) calls
}

var everyCall = subject{"calls", func(r *run) calls { return r.calls }}

func firstApp(name string) subject {
	return subject{name, func(r *run) calls { return r.calls.ofApp(0) }}
}

func nthCaller(n int, name string) subject {
	return subject{name, func(r *run) calls { return r.calls.ofCaller(n) }}
}

func (s subject) between(from, until float64) subject {
	name := fmt.Sprintf("%s from %g s", s.name, from) + pickName(until == theEnd, "", fmt.Sprintf(" to %g s", until))
	return subject{name, func(r *run) calls { return s.of(r).begun(from, until) }}
}

func (s subject) from(start float64) subject { return s.between(start, theEnd) }

func (s subject) goal(format string, figure func(calls) float64, b bound) goal {
	return goal{fmt.Sprintf(format, s.name), func(r *run) float64 { return figure(s.of(r)) }, b}
}

func (s subject) answered(b bound) goal {
	return s.goal("share of %s answered", calls.shareAnswered, b)
}

func (s subject) keepTheirModel() goal {
	share := func(cs calls) float64 { return (cs.answered().count() - cs.byFallback().count()) / cs.count() }
	return s.goal("share of %s answered by their own model", share, atLeast(1))
}

// answerTime is a quantile of the seconds that the answered calls took.
func (s subject) answerTime(quantile float64, b bound) goal {
	took := func(cs calls) float64 { return cs.answered().took(quantile) }
	return s.goal(fmt.Sprintf("seconds to an answer for %%s, p%g", 100*quantile), took, b)
}

func (s subject) attemptsEach(b bound) goal {
	return s.goal("attempts for each of %s", func(cs calls) float64 { return cs.attempts() / cs.count() }, b)
}

func (s subject) attempts(b bound) goal { return s.goal("attempts for %s", calls.attempts, b) }

var (
	allAnswered       = everyCall.answered(atLeast(1))
	nearlyAllAnswered = everyCall.answered(atLeast(0.99))
	noFewerAnswered   = everyCall.answered(atLeastAloneLess(0))
	noCostlier        = cost(0, theEnd, atMostAlonePlus(0))
)

func answeredWithin(limit float64) goal { return everyCall.answerTime(1, atMost(limit)) }

func cost(from, until float64, b bound) goal {
	return goal{"attempts for each answer", func(r *run) float64 { return r.traffic(from, until).cost() }, b}
}

func billed(b bound) goal {
	return goal{"billed attempts", func(r *run) float64 { return r.traffic(0, theEnd).billed }, b}
}

func attemptsBetween(from, until float64, b bound) goal {
	name := fmt.Sprintf("attempts from %g s to %g s", from, until)
	return goal{name, func(r *run) float64 { return r.traffic(from, until).attempts }, b}
}

// usesQuota is the goal that at least a share of the quota is used in a span of time.
func usesQuota(q quota, share, from, until float64) goal {
	return goal{"share of the quota used", func(r *run) float64 {
		used := r.traffic(from, until).accepted
		if q.tokens {
			used = r.traffic(from, until).acceptedTokens
		}
		return used / (q.limit * (until - from) / q.period.Seconds())
	}, atLeast(share)}
}
