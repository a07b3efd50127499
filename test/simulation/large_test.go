package simulation

const poorestPod = "answers of the poorest pod's %s, as a share of the average pod's"

var (
	// Where a pod's fair share is a handful of answers, luck alone spreads them widely.
	everyPodAnswered = everyCall.goal(poorestPod, calls.poorestPod, atLeast(0.001))
	noPodStarves     = everyCall.goal(poorestPod, calls.poorestPod, atLeast(0.25))
)

// largeScenarios have the sizes and times of real fleets and providers.
func largeScenarios() []scenario {
	window := perMinute(300)
	window.window = true
	all := []scenario{
		lastingOverload().titled("Three times the quota, for good"),
		{
			// Every try goes out at once, and a pod with two calls learns little from them.
			name: "1000-pods-burst", title: "1,000 pods make 2 calls each at once, on a quota of 100 a second",
			world: sharing(perSecond(100), pods(1000, burst(0, 2), nil)),
			goals: []goal{everyCall.answered(atLeast(0.54).onAverage()), noCostlier},
		},
		{
			name: "1000-pods-batch", title: "1,000 `Batch` pods, on a quota of 100 a second",
			world: sharing(perSecond(100), pods(1000, workersUntil(1, 120), asBatch)),
			goals: []goal{nearlyAllAnswered, usesQuota(perSecond(100), 0.75, 30, 120), noCostlier, everyPodAnswered},
		},
		batchByTheMinute("minute-bucket", perMinute(300)).
			titled("50 `Batch` workers, on 300 a minute that refill evenly"),
		batchByTheMinute("minute-window", window).titled("50 `Batch` workers, on 300 in each fixed minute"),
		{
			name: "minute-burst", title: "400 calls at once from 4 pods, on 300 a minute",
			world: sharing(perMinute(300), pods(4, burst(0, 100), nil)),
			goals: []goal{nearlyAllAnswered, noCostlier},
		},
		mixedSizes().titled("50 `Batch` workers with prompts of 100 to 8,000 tokens, on 300,000 tokens a minute"),
		longGenerations().titled("200 `Batch` workers whose answers take a minute, on a quota of 2 a second"),
		besideOutsiders("outsiders-batch", pods(5, workersUntil(10, 120), asBatch), 10).and(nearlyAllAnswered).
			titled("50 `Batch` workers, while clients with no sidecar ask for half of the quota"),
		besideOutsiders("outsiders-chat", pods(5, steady(1, 120), nil), 30).
			and(noFewerAnswered, everyCall.answered(atLeast(0.71).onAverage())).
			titled("Chat, while clients with no sidecar ask for 1.5 times the quota"),
		burstOnQueue().titled("100 quiet pods and one burst, on a server that queues behind a gateway"),
		workersOnFailures("workers-50", 0.5, 5443).titled("50 workers, while half of all attempts fail"),
	}
	for i := range all {
		all[i].large = true
	}
	return all
}

// Every try goes out at once, so the sidecar cannot make fewer attempts than the SDKs do. It must add few.
func lastingOverload() scenario {
	q := perSecond(20)
	return scenario{name: "overload", world: sharing(q, pods(10, steady(6, 75), nil)), goals: []goal{
		usesQuota(q, 0.85, 50, 75),
		attemptsBetween(50, 75, atMostAloneTimes(4.0/3)),
		cost(0, theEnd, atMost(8.45).onAverage()),
		everyCall.between(50, 70).answerTime(0.5, atMostAlonePlus(5)),
	}}
}

func batchByTheMinute(name string, q quota) scenario {
	return scenario{name: name, world: sharing(q, pods(10, workersUntil(5, 360), asBatch)), goals: []goal{
		nearlyAllAnswered, usesQuota(q, 0.8, 120, 360), cost(120, 360, atMost(1.5)), noPodStarves,
	}}
}

func mixedSizes() scenario {
	const largest = 8000
	q := perMinute(300_000)
	q.tokens = true
	s := batchByTheMinute("tokens", q)
	s.world.apps[0].callers[0].tokens = []int{100, 100, 500, 500, 2000, largest}
	largestCalls := subject{"the largest calls", func(r *run) calls {
		return r.calls.where(func(c *call) bool { return c.tokens == largest })
	}}
	return s.and(largestCalls.answered(atLeast(0.99)))
}

func longGenerations() scenario {
	q := perSecond(2)
	w := sharing(q, pods(10, workersUntil(20, 480), asBatch))
	w.primary.latency, w.primary.spread = 60, 0.3
	return scenario{name: "long-generations", world: w, goals: []goal{
		nearlyAllAnswered, usesQuota(q, 0.75, 120, 480), noCostlier, noPodStarves,
	}}
}

// besideOutsiders shares a quota of 20 a second with clients that never slow down.
func besideOutsiders(name string, ours app, theirRate float64) scenario {
	answers := func(r *run) float64 { return r.traffic(0, 120).accepted }
	return scenario{name: name, world: sharing(perSecond(20), ours, outsiders(steady(theirRate, 120))), goals: []goal{
		noPodStarves, {"answers in 120 s", answers, atLeastAloneTimes(1.0 / 3)},
	}}
}

// The server has room for three attempts at each call, and so works the burst off. With four it never would.
func burstOnQueue() scenario {
	const count, length = 100, 2400
	quiet := app{pods: count, callers: []caller{
		{sdk: python, load: steady(1.4/count, length)}, {sdk: python, load: burst(60, 400/count)},
	}}
	w := world{wire: openAI, primary: upstream{queue: &queue{perSecond: 5, gatewayTimeout: 30}}, apps: []app{quiet}}
	return scenario{name: "burst-on-a-queue", world: w, goals: []goal{
		everyCall.from(length - 300).answered(atLeast(1)),
	}}
}
