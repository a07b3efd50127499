package simulation

// learningScenarios are about a 400 that no rule knows, which may pass or be a real mistake.
func learningScenarios() []scenario {
	unknown := failure{cause: unheardOf}
	meeting := func(l load, troubles ...trouble) world {
		return onePod(openAI, failing(troubles...), caller{sdk: python, load: l})
	}
	failureTime := func(cs calls) float64 { return cs.failed().took(1) }
	return []scenario{
		{
			name: "unknown-400-passes", world: meeting(every(0.5, 0, 100), trouble{failure: unknown, share: 0.2}),
			goals: []goal{everyCall.answered(atLeast(0.98))},
		},
		{
			name: "unknown-400-is-a-mistake", world: meeting(every(5, 0, 200), trouble{failure: unknown}),
			goals: []goal{everyCall.attempts(atMostAlonePlus(3))},
		},
		{
			name:  "unknown-400-begins-to-pass",
			world: meeting(every(5, 0, 2000), trouble{failure: unknown, until: 60}, trouble{failure: unknown, share: 0.2}),
			goals: []goal{everyCall.from(1500).answered(atLeast(0.98))},
		},
		{
			name:  "wrong-lesson",
			world: meeting(every(1, 0, 100), trouble{failure: unknown, share: 0.3, until: 50}, trouble{failure: unknown, from: 50}),
			goals: []goal{
				everyCall.between(50, 51).attempts(atMost(4)),
				everyCall.from(50).goal("seconds to a failure for %s, p100", failureTime, atMost(0.5)),
				everyCall.from(60).attempts(atMostAlonePlus(0)),
			},
		},
		{
			name:  "unknown-400-after-work",
			world: meeting(every(5, 0, 20), trouble{failure: failure{cause: unheardOf, delay: 3}}),
			goals: []goal{billed(atMostAlonePlus(0))},
		},
	}
}
