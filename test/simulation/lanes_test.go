package simulation

import (
	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/test/simulation/sdkmodel"
)

func withFallback(p *policy.Policy) {
	p.Fallbacks = []policy.Fallback{{Route: fallbackRoute, When: policy.DefaultFallbackClasses()}}
}

func withSmallModel(p *policy.Policy) {
	p.Fallbacks = []policy.Fallback{{Model: fallbackModel, When: policy.DefaultFallbackClasses()}}
}

var otherTierIsFull = trouble{failure: failure{cause: rateLimited}, onlyOtherTier: true}

// laneScenarios are about what one call of a pod means for the others: the breaker, the line and the connections.
func laneScenarios() []scenario {
	traffic := caller{sdk: python, load: steady(1, 60)}
	return []scenario{
		{
			name: "fallback", title: "The primary is down, and a fallback is healthy",
			world: tuned(onePod(openAI, outage(theEnd), traffic), withFallback),
			goals: []goal{allAnswered, answeredWithin(3)},
		},
		keepsModel("no-fallback-for-a-bad-prompt", upstream{},
			caller{sdk: python, load: workersUntil(1, 40), prompt: cursedPrompt}, burst(30, 20)),
		keepsModel("no-fallback-for-anothers-key", upstream{},
			caller{sdk: python, load: steady(1, 40), key: spentKey}, burst(30, 12)),
		keepsModel("no-fallback-for-a-full-tier", failing(otherTierIsFull),
			caller{sdk: python, load: steady(5, 20), otherTier: true}, every(0.5, 5, 20)),
		{
			name:  "outage-ends",
			world: tuned(onePod(openAI, outage(20), traffic), withFallback),
			goals: []goal{allAnswered, everyCall.from(28).keepTheirModel()},
		},
		blipAfter("blip-after-a-bad-prompt", upstream{}, caller{sdk: python, load: workersUntil(1, 40), prompt: cursedPrompt}, 30),
		blipAfter("blip-long-after-an-outage", outage(60), caller{sdk: python, load: steady(1, 30)}, 3600),
		quickBackoff(),
		lastAnswerBeforeAnOutage(),
		slowRefusals(),
		longWaitBesideAFallback(),
		stopAndRegenerate(),
		slowModelIsTakenBack(),
		outageOfMixedSpeed(),
		impatientCallerInLine(),
		twoBudgetsOnOneLane(),
		badReplica("bad-replica", false),
		badReplica("bad-replica-http2", true),
		deadConnection(),
	}
}

// keepsModel has a neighbour whose calls fail for a reason of their own, beside healthy calls.
func keepsModel(name string, u upstream, neighbour caller, healthy load) scenario {
	w := tuned(onePod(openAI, u, neighbour, caller{sdk: python, load: healthy}), withFallback)
	return scenario{name: name, world: w, goals: []goal{nthCaller(1, "the healthy calls").keepTheirModel()}}
}

// blipAfter has a call meet an outage of a second, after others have failed for long. Only the sidecar can retry it.
func blipAfter(name string, u upstream, earlier caller, at float64) scenario {
	u.troubles = append(u.troubles, trouble{failure: failure{cause: overloaded}, from: at, until: at + 1})
	w := onePod(openAI, u, earlier, caller{sdk: python.WithRetries(0), load: burst(at, 1)})
	return scenario{name: name, world: w, goals: []goal{laterCalls.answered(atLeast(1))}}
}

// All of this policy's retries last 0.3 s, and chance often fails three calls in a row over so long.
func quickBackoff() scenario {
	u := failing(trouble{failure: failure{cause: overloaded}, share: 0.3}).taking(1)
	w := tuned(onePod(openAI, u, caller{sdk: python.WithRetries(0), load: steady(4, 120)}), func(p *policy.Policy) {
		p.Backoff.InitialDelay = 10
	})
	return scenario{name: "quick-backoff", world: w, goals: []goal{everyCall.answered(atLeast(0.995).onAverage())}}
}

// An answer that was under way when the outage began must not keep the backoff short.
func lastAnswerBeforeAnOutage() scenario {
	u := failing(trouble{failure: failure{cause: overloaded}, from: 1, until: 8}).taking(1.3)
	w := onePod(openAI, u, oneCall(python), caller{sdk: python.WithRetries(0), load: burst(1.1, 1)})
	return scenario{name: "last-answer-before-an-outage", world: w, goals: []goal{allAnswered}}
}

// Each refusal takes a second, and must not earn retries as an attempt that was accepted does.
func slowRefusals() scenario {
	u := failing(trouble{failure: failure{cause: overloaded, delay: 1}})
	w := onePod(openAI, u, caller{sdk: python.WithRetries(0), load: every(0.1, 0, 10)})
	return scenario{name: "slow-refusals", world: w, goals: []goal{attemptsBetween(0, 10, atMostAlonePlus(35))}}
}

// The stated wait could never fit in the caller's timeout, so handing it back early would only cost the fallback's answer.
func longWaitBesideAFallback() scenario {
	limited := failing(trouble{failure: failure{cause: rateLimited, wait: 50}})
	w := tuned(onePod(openAI, limited, oneCall(sdkmodel.GoOpenAI.WithTimeout(20))), withFallback)
	w.fallback.latency = 3
	return scenario{name: "long-wait-beside-a-fallback", world: w, goals: []goal{allAnswered}}
}

func stopAndRegenerate() scenario {
	w := onePod(openAI, upstream{latency: 6},
		caller{sdk: python, load: every(1.2, 0, 3), cancelAfter: 1.5, regenerates: true},
		caller{sdk: python, load: every(1, 5, 20)})
	return scenario{name: "stop-and-regenerate", world: tuned(w, withSmallModel), goals: []goal{
		nthCaller(0, "the regenerated calls").keepTheirModel(), nthCaller(1, "other users' calls").keepTheirModel(),
	}}
}

// A model that answers in 45 s gives 504s for 10 s. Its fallback is quick, and would win every race against it.
func slowModelIsTakenBack() scenario {
	spell := failing(trouble{failure: failure{cause: gatewayTimeout}, until: 10}).taking(45)
	w := tuned(onePod(openAI, spell, caller{sdk: python, load: every(2, 0, 300)}), withSmallModel)
	return scenario{name: "slow-model-is-taken-back", world: w, goals: []goal{
		allAnswered, everyCall.from(75).keepTheirModel(),
	}}
}

// Once the lane is known to be down, each try gets one attempt, as it does alone.
func outageOfMixedSpeed() scenario {
	u := failing(trouble{failure: failure{cause: gatewayTimeout, delay: 3}, share: 1.0 / 3}, outage(theEnd).troubles[0])
	w := onePod(openAI, u, caller{sdk: python, load: every(2, 0, 120)})
	return scenario{name: "outage-of-mixed-speed", world: w, goals: []goal{
		everyCall.from(22).attempts(atMostAlonePlus(0)),
	}}
}

// The 120 have no retries of their own, so the line is their only chance. The impatient call is refused just
// after them.
func impatientCallerInLine() scenario {
	w := onePod(openAI, upstream{quota: new(perSecond(5))},
		caller{sdk: python.WithRetries(0), load: burst(0, 120)},
		caller{sdk: sdkmodel.NodeOpenAI.WithTimeout(3), load: burst(0.012, 1)})
	return scenario{name: "impatient-caller-in-line", world: w, goals: []goal{
		nthCaller(0, "the patient calls").answered(atLeast(1)),
	}}
}

// While nothing succeeds, a lane's retries are those that it has saved, and the trickle.
func twoBudgetsOnOneLane() scenario {
	const span = 10
	once := python.WithRetries(0)
	w := onePod(openAI, outage(theEnd), caller{sdk: once, load: steady(20, span)},
		caller{sdk: once, load: every(0.5, 0, span), route: twinRoute})
	w.apps[0].tuneTwin = func(p *policy.Policy) { p.Budget.Burst, p.MaxRetries = 1, 0 }
	budget := policy.Default().Budget
	retries := func(r *run) float64 { return r.traffic(0, span).attempts - r.calls.tries() }
	return scenario{name: "two-budgets-on-one-lane", world: w, goals: []goal{
		{"retries in the first 10 s", retries, atMost(float64(budget.Burst + span*budget.MinPerSecond))},
	}}
}

func badReplica(name string, http2 bool) scenario {
	w := onePod(openAI, upstream{}, caller{sdk: python, load: workers(1, 10, theEnd)})
	w.service = &service{http2: http2, replicas: 3}
	return scenario{name: name, world: w, goals: []goal{allAnswered}}
}

func deadConnection() scenario {
	w := onePod(openAI, upstream{}, caller{sdk: python.WithTimeout(5), load: every(3, 0, 27)})
	w.service = &service{http2: true, diesAt: 1, sdksKeepIdle: httpxKeepsIdle}
	return scenario{name: "dead-connection", world: w, goals: []goal{allAnswered}}
}
