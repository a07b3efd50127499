package simulation

import "mulligan.dev/mulligan/internal/policy"

func hedgeAt(after policy.Millis) func(*policy.Policy) {
	return func(p *policy.Policy) { p.Timeouts.Hedge = &after }
}

// hangScenarios are about when a silent attempt is left, and what that costs if it was only slow.
func hangScenarios() []scenario {
	hanging := func() world {
		return onePod(openAI, failing(trouble{failure: stall}), caller{sdk: python.WithTimeout(30), load: steady(1, 60)})
	}
	return []scenario{
		{
			name: "hanging-primary", title: "The primary hangs, with a fallback and a timeout of 30 s",
			world: tuned(hanging(), withFallback),
			goals: []goal{allAnswered, answeredWithin(32)},
		},
		{
			name: "busy-lane-hangs", title: "A busy primary begins to hang, with a fallback and no tuning",
			world: tuned(onePod(openAI, failing(trouble{failure: stall, from: 20}), caller{sdk: python, load: steady(2, 140)}), withFallback),
			goals: []goal{allAnswered, answeredWithin(35), everyCall.from(56).answerTime(0.95, atMost(0.5))},
		},
		{
			name: "hanging-primary-hedged", title: "The primary hangs, with a fallback and `hedgeMs: 2000`",
			world: tuned(hanging(), func(p *policy.Policy) {
				withFallback(p)
				hedgeAt(2000)(p)
			}),
			goals: []goal{allAnswered, everyCall.answerTime(0.5, atMost(3))},
		},
		{
			// No try says that it is a retry, so only the time at which a caller hung up shows that it timed out.
			name: "hang-with-no-retries",
			world: tuned(onePod(openAI, failing(trouble{failure: stall}),
				caller{sdk: python.WithTimeout(10).WithRetries(0), load: every(1, 0, 40)}), withFallback),
			goals: []goal{everyCall.from(20).answered(atLeast(1))},
		},
		{
			name:  "new-lane-hangs",
			world: tuned(onePod(openAI, failing(trouble{failure: stall}), caller{sdk: python, load: burst(0, 1), stream: true}), withFallback),
			goals: []goal{allAnswered, answeredWithin(91)},
		},
		{
			name: "slow-calls-after-a-quick-one",
			world: besideQuickFallback(upstream{latency: 1}, oneCall(python),
				caller{sdk: python, load: burst(5, 4), slowness: 60}),
			goals: []goal{everyCall.keepTheirModel()},
		},
		{
			// The first call is moved, and is all the history that the lane has.
			name:  "quiet-slow-lane",
			world: besideQuickFallback(upstream{latency: 320}, caller{sdk: python, load: every(400, 0, 1200)}),
			goals: []goal{everyCall.from(400).keepTheirModel()},
		},
		rareSlowStarts(),
		hedgeRunsOutOfTime(),
		fallbackHangs(),
		secondHang(),
		{
			name:  "first-call-is-hedged",
			world: tuned(onePod(openAI, failing(trouble{failure: stall, until: 1}), oneCall(python)), hedgeAt(2000)),
			goals: []goal{allAnswered, answeredWithin(3)},
		},
		{
			name:  "hedge-too-short",
			world: tuned(onePod(openAI, upstream{latency: 1}, caller{sdk: python, load: workersUntil(5, 60)}), hedgeAt(300)),
			goals: []goal{billed(atMostAloneTimes(1.13))},
		},
		hedgeBecomesTooShort(),
	}
}

// besideQuickFallback has a fallback that wins every race.
func besideQuickFallback(u upstream, callers ...caller) world {
	w := tuned(onePod(openAI, u, callers...), withFallback)
	w.fallback.latency = 0.001
	return w
}

// One call in 400 takes over five minutes. The first is moved, and its attempt runs on to teach the lane.
func rareSlowStarts() scenario {
	w := besideQuickFallback(upstream{latency: 1}, caller{sdk: python, load: every(1, 0, 1200)},
		caller{sdk: python, load: burst(10, 1), slowness: 320}, caller{sdk: python, load: every(400, 400, 1200), slowness: 400})
	return scenario{name: "rare-slow-starts", world: w, goals: []goal{everyCall.from(400).keepTheirModel()}}
}

// The fallback is not yet overdue when the deadline comes, and the call's own route has long been well again.
func fallbackHangs() scenario {
	w := tuned(onePod(openAI, outage(3), oneCall(python.WithRetries(0))), withFallback)
	w.fallback = failing(trouble{failure: stall})
	return scenario{name: "fallback-hangs", world: w, goals: []goal{allAnswered}}
}

// The calls of the first hang are answered after three minutes, which must not become the lane's measure of a slow start.
func secondHang() scenario {
	const second = 300
	w := besideQuickFallback(failing(trouble{failure: stall, from: second}).taking(1),
		caller{sdk: python, load: every(1, 0, 10)}, caller{sdk: python, load: burst(20, 4), slowness: 180},
		caller{sdk: python, load: every(1, 220, second+20)})
	return scenario{name: "second-hang", world: w, goals: []goal{allAnswered, everyCall.from(second).answerTime(1, atMost(35))}}
}

// The hedge begins too late to answer within the first try. That is no reason for the next try to pass the fallback over.
func hedgeRunsOutOfTime() scenario {
	w := tuned(onePod(openAI, failing(trouble{failure: stall}), oneCall(python.WithTimeout(10))), func(p *policy.Policy) {
		withFallback(p)
		hedgeAt(7000)(p)
	})
	w.fallback.latency = 4
	return scenario{name: "hedge-runs-out-of-time", world: w, goals: []goal{allAnswered}}
}

// A thousand calls need no hedge, and then the application's prompts grow.
func hedgeBecomesTooShort() scenario {
	w := onePod(openAI, upstream{}, caller{sdk: python, load: every(0.1, 0, 100)},
		caller{sdk: python, load: every(0.3, 100, 130), slowness: 4})
	return scenario{name: "hedge-becomes-too-short", world: tuned(w, hedgeAt(1000)), goals: []goal{billed(atMostAlonePlus(25))}}
}
