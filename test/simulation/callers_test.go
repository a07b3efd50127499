package simulation

import (
	"slices"

	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/test/simulation/sdkmodel"
)

// python is the client of a scenario that is not about its client.
var python = sdkmodel.Python

func onePod(w *wire, u upstream, callers ...caller) world {
	return world{wire: w, primary: u, apps: []app{{pods: 1, callers: callers}}}
}

func tuned(w world, tune func(*policy.Policy)) world {
	w.apps[0].tune = tune
	return w
}

func failing(troubles ...trouble) upstream { return upstream{troubles: troubles} }

func (u upstream) taking(latency float64) upstream {
	u.latency = latency
	return u
}

func outage(until float64) upstream {
	return failing(trouble{failure: failure{cause: overloaded}, until: until})
}

func oneCall(s sdkmodel.SDK) caller { return caller{sdk: s, load: burst(0, 1)} }

func outageWithPatientSDK() world { return onePod(openAI, outage(25), oneCall(python.WithRetries(8))) }

func longStatedWait() world {
	limited := trouble{failure: failure{cause: rateLimited}, until: 90, statesEnd: true}
	return onePod(openAI, failing(limited), oneCall(sdkmodel.NodeOpenAI))
}

func lastingError(s sdkmodel.SDK) world {
	w := onePod(openAI, failing(trouble{failure: failure{cause: serverError}}), oneCall(s))
	w.apps[0].keys = []string{goodKey}
	return w
}

// laterCalls are those of a scenario's second caller. The first only sets the scene.
var laterCalls = nthCaller(1, "the later calls")

// callerScenarios are about one pod: its SDK's retries and timeouts, and what a retry costs it.
func callerScenarios() []scenario {
	sharedRetries := everyCall.attempts(atMostAlonePlus(float64(policy.Default().MaxRetries)))
	streamError := failure{cause: overloaded, place: beforeOutput}
	return []scenario{
		{name: "patient-sdk", world: outageWithPatientSDK(), goals: []goal{allAnswered}},
		{name: "long-stated-wait", world: longStatedWait(), goals: []goal{allAnswered}},
		{name: "lasting-500-vercel", world: lastingError(sdkmodel.Vercel), goals: []goal{sharedRetries}},
		{name: "lasting-500-boto3", world: lastingError(sdkmodel.Boto3), goals: []goal{sharedRetries}},
		{
			name: "pings-outlast-unstated-timeout",
			world: onePod(anthropic, upstream{latency: 25, thinking: 0.8, pings: true},
				caller{sdk: sdkmodel.LiteLLMDirect.WithTimeout(10), load: burst(0, 1), stream: true}),
			goals: []goal{allAnswered},
		},
		{
			name: "limit-after-a-malformed-request",
			world: onePod(openAI, failing(trouble{failure: failure{cause: rateLimited, wait: 1}, from: 11, until: 13}),
				caller{sdk: python, load: burst(0, 1), prompt: malformedPrompt},
				caller{sdk: python, load: burst(11, 1000)}),
			goals: []goal{laterCalls.answered(atLeast(1))},
		},
		{
			name: "stream-error-after-two-cancels",
			world: onePod(anthropic,
				upstream{latency: 4, thinking: 0.75, troubles: []trouble{{failure: streamError, from: 60, until: 61}}},
				caller{sdk: sdkmodel.NodeOpenAI, load: burst(0, 2), stream: true, cancelAfter: 2},
				caller{sdk: sdkmodel.NodeOpenAI, load: burst(60, 1), stream: true}),
			goals: []goal{laterCalls.answered(atLeast(1))},
		},
		{
			name: "blip", title: "An outage of 2.5 s, with 300 calls at once",
			world: onePod(openAI, outage(2.5), caller{sdk: python, load: burst(0, 300)}),
			goals: []goal{allAnswered},
		},
		{
			// Retries must be earned by attempts that are accepted, long before those have ended.
			name:  "blip-with-slow-answers",
			world: onePod(openAI, outage(2.5).taking(60), caller{sdk: python, load: burst(0, 300)}),
			goals: []goal{allAnswered, answeredWithin(75)},
		},
		{
			name: "stream-errors", title: "20% of streams fail before their output",
			world: onePod(anthropic,
				upstream{latency: 2, thinking: 0.2, troubles: []trouble{{failure: streamError, share: 0.2}}},
				caller{sdk: python, load: steady(3, 60), stream: true}),
			goals: []goal{nearlyAllAnswered},
		},
		slowFailureIsBilledOnce(),
		waitRepeatsNoTool(),
		unstatedTimeoutRepeatsNoTool(),
		timeoutCoversWholeTry(),
		timeoutOnEachRead(),
		blipAfterOneSlowAnswer(),
		workersOnFailures("workers-70", 0.7, 2331),
	}
}

func slowFailureIsBilledOnce() scenario {
	cutOff := trouble{failure: failure{cause: gatewayTimeout, delay: 11}}
	w := onePod(openAI, failing(cutOff), oneCall(python))
	return scenario{name: "slow-failure", world: w, goals: []goal{billed(atMostAlonePlus(0))}}
}

// The wait and the answer each fit in the timeout, but not both.
func waitRepeatsNoTool() scenario {
	limited := failing(trouble{failure: failure{cause: rateLimited, wait: 4}, until: 1}).taking(7)
	w := onePod(openAI, limited, caller{sdk: python.WithTimeout(10), load: burst(0, 1), acts: true})
	return scenario{name: "wait-before-a-tool", world: w, goals: []goal{allAnswered, toolRunsOnce}}
}

// The client's timeout is as long as the default deadline, and the limit ends too late for an answer to fit in it.
func unstatedTimeoutRepeatsNoTool() scenario {
	limited := failing(trouble{failure: failure{cause: rateLimited, wait: 55}, until: 270}).taking(40)
	w := onePod(openAI, limited, caller{sdk: sdkmodel.LiteLLMDirect.WithTimeout(300).WithRetries(4), load: burst(0, 1), acts: true})
	return scenario{name: "long-wait-before-a-tool", world: w, goals: []goal{toolRunsOnce}}
}

var toolRunsOnce = goal{"runs of the tool", func(r *run) float64 {
	return float64(len(slices.DeleteFunc(slices.Clone(r.attempts), func(a *attempt) bool { return !a.ranTool() })))
}, atMost(1)}

// The Java SDKs state a timeout for each read too, but the other covers the stream to its end.
func timeoutCoversWholeTry() scenario {
	limited := failing(trouble{failure: failure{cause: rateLimited, wait: 2}, until: 1}).taking(4.5)
	w := onePod(openAI, limited, caller{sdk: sdkmodel.Java.WithTimeout(6), load: burst(0, 1), stream: true})
	return scenario{name: "timeout-covers-whole-try", world: w, goals: []goal{allAnswered}}
}

// The wait fits in the timeout, but leaves too little for the answer. This SDK's one retry has all of it again.
func timeoutOnEachRead() scenario {
	limited := failing(trouble{failure: failure{cause: rateLimited, wait: 7}, until: 1}).taking(4)
	w := onePod(openAI, limited, oneCall(python.WithTimeout(10).WithRetries(1)))
	return scenario{name: "timeout-on-each-read", world: w, goals: []goal{allAnswered, billed(atMostAlonePlus(0))}}
}

// One answer of 200 s says nothing about another model's calls, three hours later.
func blipAfterOneSlowAnswer() scenario {
	const later = 3 * 3600
	blip := failing(trouble{failure: failure{cause: overloaded}, from: later, until: later + 3}).taking(1)
	w := onePod(openAI, blip, caller{sdk: python, load: burst(0, 1), slowness: 200},
		caller{sdk: python.WithTimeout(120), load: burst(later, 5), model: "medium"})
	return scenario{name: "blip-after-one-slow-answer", world: w, goals: []goal{laterCalls.answered(atLeast(1))}}
}

// A worker that waits in a retry makes no other call, so here patience costs answers.
func workersOnFailures(name string, share, answers float64) scenario {
	u := failing(trouble{failure: failure{cause: overloaded}, share: share}).taking(2)
	w := onePod(openAI, u, caller{sdk: python, load: workersUntil(50, 300)})
	count := func(cs calls) float64 { return cs.answered().count() }
	return scenario{name: name, world: w, goals: []goal{
		everyCall.goal("%s answered in 300 s", count, atLeast(answers).onAverage()), noFewerAnswered,
	}}
}
