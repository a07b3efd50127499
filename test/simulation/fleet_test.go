package simulation

import (
	"time"

	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/test/simulation/sdkmodel"
)

func asBatch(p *policy.Policy) { p.Priority = policy.BatchPriority }

func pods(count int, l load, tune func(*policy.Policy)) app {
	return app{pods: count, callers: []caller{{sdk: python, load: l}}, tune: tune}
}

func outsiders(l load) app {
	return app{pods: 1, callers: []caller{{sdk: python, load: l}}, outsider: true}
}

func perSecond(limit float64) quota {
	return quota{limit: limit, period: time.Second, shown: true, statesWait: true}
}

func perMinute(limit float64) quota {
	return quota{limit: limit, period: time.Minute, shown: true, statesWait: true}
}

func (q quota) chargingRefusals(share float64) quota {
	q.refusalCost = share
	return q
}

func sharing(q quota, apps ...app) world {
	return world{wire: openAI, primary: upstream{quota: &q}, apps: apps}
}

func (s scenario) titled(title string) scenario {
	s.title = title
	return s
}

func (s scenario) on(w *wire) scenario {
	s.world.wire = w
	return s
}

func (s scenario) and(goals ...goal) scenario {
	s.goals = append(s.goals, goals...)
	return s
}

var chat = firstApp("the chat's calls")

// fleetScenarios are about a few pods that share a provider.
func fleetScenarios() []scenario {
	return []scenario{
		burstOnQuota("burst", perSecond(10), 3, 22.5).and(allAnswered, cost(0, theEnd, atMost(2.35).onAverage())).
			titled("150 calls at once from 3 pods, on a quota of 10 a second"),
		burstOnQuota("burst-no-signals", quota{limit: 10, period: time.Second}, 4, 30),
		burstOnQuota("burst-quota-details", quota{limit: 10, period: time.Second, shown: true}, 4, 30).on(gemini),
		burstOnTokens(),
		backlogThatDrains(),
		{
			name:  "burst-just-over-the-quota",
			world: tuned(sharing(perSecond(10), pods(1, burst(0, 16), nil)), withSmallModel),
			goals: []goal{everyCall.keepTheirModel()},
		},
		blipAfterASpentQuota(),
		batchOnQuota("batch", 0, 0.85).titled("100 `Batch` workers in 10 pods, on a quota of 20 a second"),
		batchOnQuota("batch-refusals-count", 1, 0.7),
		chatBesideBatch().titled("Chat, beside 50 `Batch` workers in other pods"),
		chatBesideBacklog().titled("Chat, while `Batch` work arrives at twice the quota"),
		chatBurstBesideBatch(),
		chatBesideNeighbours(),
		batchOutlastsNeighbours(),
		batchIsTurnedAway(),
		batchAfterACrowd(),
		smallBesideLarge().titled("Small calls, while large ones ask for 1.4 times a quota of tokens"),
		randomRefusals("random-20", 0.2, nil),
		randomRefusals("random-40", 0.4, nil).titled("40% of attempts are refused at random"),
		randomRefusals("random-40-batch", 0.4, asBatch),
		randomRefusals("random-70", 0.7, nil),
		refusalsWithRoom(),
		longOutage().titled("An outage of 50 s in a minute of calls from 12 quiet pods"),
		spike("spike", quota{limit: 30, period: time.Second, refusalCost: 0.3, refuseAs: overloaded}, 0.4).
			and(recoversFromSpike).titled("A spike of 4 s, on a server that pays for each refusal"),
		spike("spike-refusals-count", perSecond(30).chargingRefusals(1), 0.25).and(recoversFromSpike),
		// Afterwards there is too little room to retry as fast as calls arrive.
		spike("spike-with-little-room", perSecond(30).chargingRefusals(1), 0.4).and(nearlyAllAnswered),
		spike("spike-quiet-pods", perSecond(15).chargingRefusals(1), 0.3).
			and(everyCall.answered(atLeast(0.97).onAverage())),
	}
}

func burstOnQuota(name string, q quota, attempts, within float64) scenario {
	return scenario{name: name, world: sharing(q, pods(3, burst(0, 50), nil)), goals: []goal{
		nearlyAllAnswered, cost(0, theEnd, atMost(attempts)), answeredWithin(within),
	}}
}

// Each refusal shows some tokens left, though too few for the call.
func burstOnTokens() scenario {
	q := perSecond(30_000)
	q.tokens = true
	s := burstOnQuota("burst-on-tokens", q, 2.35, 22.5)
	s.world.apps[0].callers[0].tokens = []int{2300, 2900}
	return s
}

// The line takes 50 s to clear, which is as long as one that is overloaded. But no more calls are coming.
func backlogThatDrains() scenario {
	w := sharing(perSecond(5), pods(1, every(0.04, 0, 10), nil))
	return scenario{name: "backlog-that-drains", world: w, goals: []goal{nearlyAllAnswered}}
}

// The first calls spend the quota. The later ones fit in it, and have no time for the pace that the first have left.
func blipAfterASpentQuota() scenario {
	q := perMinute(30_000)
	q.tokens = true
	u := failing(trouble{failure: failure{cause: overloaded}, from: 40, until: 41}).taking(5)
	u.quota = &q
	hasty := sdkmodel.Vercel.WithTimeout(15)
	w := onePod(openAI, u, caller{sdk: python.WithRetries(0).WithTimeout(10), load: burst(0, 20), tokens: []int{4000}},
		caller{sdk: hasty, load: burst(40, 40), tokens: []int{100}})
	return scenario{name: "blip-after-a-spent-quota", world: w, goals: []goal{laterCalls.answered(atLeastAloneLess(0))}}
}

func batchOnQuota(name string, refusalCost, used float64) scenario {
	q := perSecond(20).chargingRefusals(refusalCost)
	return scenario{name: name, world: sharing(q, pods(10, workersUntil(10, 40), asBatch)), goals: []goal{
		allAnswered, usesQuota(q, used, 15, 40), cost(15, 40, atMost(1.2)),
	}}
}

func chatBesideBatch() scenario {
	q := perSecond(20)
	w := sharing(q, pods(3, steady(2, 45), nil), pods(5, workersUntil(10, 45), asBatch))
	return scenario{name: "priority", world: w, goals: []goal{
		chat.answered(atLeast(1)), chat.from(10).answerTime(0.95, atMost(1.5)), usesQuota(q, 0.75, 15, 45),
	}}
}

// The Batch work keeps coming however slowly it is served, so its calls reach their deadline.
func chatBesideBacklog() scenario {
	q := perSecond(20)
	w := sharing(q, pods(1, steady(6, 60), nil), pods(5, steady(8, 60), func(p *policy.Policy) {
		asBatch(p)
		p.Deadline = 8000
	}))
	return scenario{name: "backlog", world: w, goals: []goal{
		chat.from(25).answered(atLeast(1)), chat.from(25).answerTime(0.95, atMost(3)), usesQuota(q, 0.75, 25, 60),
	}}
}

// The chat needs a sixth of the minute's quota at once, so the Batch work must have left that much.
func chatBurstBesideBatch() scenario {
	w := sharing(perMinute(300), pods(1, burst(90, 50), nil), pods(2, workersUntil(2, 100), asBatch))
	return scenario{name: "chat-burst-beside-batch", world: w, goals: []goal{chat.answered(atLeast(1)), chat.answerTime(1, atMost(1))}}
}

// Clients with no sidecar ask for 1.5 times the quota by themselves, and go on after the chat has ended.
func chatBesideNeighbours() scenario {
	w := sharing(perSecond(20), pods(3, steady(2, 75), nil), outsiders(steady(30, 110)))
	return scenario{name: "neighbours", world: w, goals: []goal{
		chat.from(10).answered(atLeastAloneLess(0)), chat.answerTime(0.95, atMost(30)),
	}}
}

// starvedBatch has clients with no sidecar keep the quota spent for 600 s, since it is charged for their refusals.
func starvedBatch(name string, c caller, deadline policy.Millis) scenario {
	ours := app{pods: 1, callers: []caller{c}, tune: func(p *policy.Policy) {
		asBatch(p)
		p.Deadline = deadline
	}}
	w := sharing(perSecond(2).chargingRefusals(1), ours, outsiders(every(0.25, 0, 600)))
	return scenario{name: name, world: w, goals: []goal{allAnswered}}
}

func batchOutlastsNeighbours() scenario {
	return starvedBatch("batch-outlasts-neighbours", caller{sdk: python.WithTimeout(1800), load: every(5, 5, 200)}, 900_000).
		and(attemptsBetween(60, 600, atMost(20)), answeredWithin(700))
}

// This provider's answers show nothing of its quota, so only time can say that the others have gone.
func batchAfterACrowd() scenario {
	ours := app{pods: 1, tune: asBatch, callers: []caller{
		{sdk: python, load: every(20, 5, 300)}, {sdk: python, load: burst(300, 10)},
	}}
	w := sharing(perSecond(10).chargingRefusals(1), ours, outsiders(every(0.08, 0, 120)))
	return scenario{name: "batch-after-a-crowd", world: w, goals: []goal{allAnswered, laterCalls.answerTime(1, atMost(1))}}.on(gemini)
}

// The sidecar tells these calls when to come back, and this SDK waits for as long as it is told.
func batchIsTurnedAway() scenario {
	longestSleep := func(r *run) (longest float64) {
		for _, c := range r.calls {
			for i, next := range c.tries[1:] {
				longest = max(longest, (next.began - c.tries[i].ended).Seconds())
			}
		}
		return longest
	}
	return starvedBatch("batch-is-turned-away", caller{sdk: sdkmodel.NodeOpenAI.WithRetries(40), load: every(1, 5, 25)}, 2000).
		and(goal{"longest sleep between two tries, in seconds", longestSleep, atMost(60)})
}

// The small calls and the large ones come from one pod, and so share a lane.
func smallBesideLarge() scenario {
	q := perMinute(30_000)
	q.tokens = true
	w := onePod(openAI, upstream{quota: &q}, caller{sdk: python, load: every(1, 0, 600), tokens: []int{50}},
		caller{sdk: python, load: steady(0.35, 600), tokens: []int{2000}})
	small := nthCaller(0, "the small calls")
	return scenario{name: "small-beside-large", world: w, goals: []goal{
		small.answered(atLeast(1)), small.answerTime(0.5, atMostAlonePlus(0.01)), usesQuota(q, 0.9, 120, 600),
	}}
}

func randomRefusals(name string, share float64, tune func(*policy.Policy)) scenario {
	refusals := failing(trouble{failure: failure{cause: rateLimited, wait: 1}, share: share})
	s := scenario{name: name, world: world{wire: openAI, primary: refusals, apps: []app{pods(3, steady(15, 30), tune)}}}
	if share > 0.4 {
		return s.and(noFewerAnswered)
	}
	return s.and(nearlyAllAnswered, everyCall.answerTime(0.5, atMostAlonePlus(0.5)))
}

// The provider is short of capacity, and shows that the caller's own quota is not the reason.
func refusalsWithRoom() scenario {
	s := randomRefusals("random-40-with-room", 0.4, asBatch)
	s.world.primary.troubles[0].showsRoom = true
	return s
}

func longOutage() scenario {
	w := world{wire: openAI, primary: outage(50), apps: []app{pods(12, steady(0.5, 60), nil)}}
	failureTime := func(cs calls) float64 { return cs.failed().took(0.9) }
	return scenario{name: "outage", world: w, goals: []goal{
		attemptsBetween(25, 50, atMostAloneTimes(1.1)),
		everyCall.between(25, 45).goal("seconds to a failure for %s, p90", failureTime, atMost(5)),
		everyCall.from(50).answered(atLeast(1)),
	}}
}

var recoversFromSpike = everyCall.from(25).answered(atLeast(0.9))

// spike offers three times the quota for 4 s, and a share of it afterwards.
func spike(name string, q quota, afterwards float64) scenario {
	const count = 12
	rate := func(at float64) float64 {
		if at < 4 {
			return 3 * q.limit / count
		}
		return afterwards * q.limit / count
	}
	return scenario{name: name, world: sharing(q, pods(count, arrivals(rate, 45), nil)), goals: []goal{noFewerAnswered}}
}
