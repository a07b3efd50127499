package simulation

import "slices"

// keyScenarios are about a route whose first key fails, beside a spare one that works.
func keyScenarios() []scenario {
	limited := trouble{failure: failure{cause: rateLimited}, onlyKey: goodKey}
	// The key is said to be out of use for a day, and is topped up after ten minutes.
	toppedUp := trouble{failure: failure{cause: keySpent, wait: 24 * 3600}, onlyKey: goodKey, until: 600}
	usesFirstKey := func(r *run) float64 {
		return r.calls.begun(4000, theEnd).where(func(c *call) bool {
			return slices.ContainsFunc(c.allAttempts(), func(a *attempt) bool { return a.accepted() && a.key == goodKey })
		}).count()
	}
	return []scenario{
		withSpareKey("limited-key", goodKey, failing(limited), every(1, 0, 60)).and(everyCall.attemptsEach(atMost(1.2))),
		withSpareKey("spent-key", spentKey, upstream{}, every(10, 0, 600)).and(everyCall.attemptsEach(atMost(1.1))),
		withSpareKey("key-is-topped-up", goodKey, failing(toppedUp), every(100, 0, 5000)).
			and(goal{"answers with the first key, of the last 10", usesFirstKey, atLeast(10)}),
	}
}

func withSpareKey(name, firstKey string, u upstream, l load) scenario {
	w := onePod(openAI, u, caller{sdk: python, load: l, key: firstKey})
	w.apps[0].keys = []string{firstKey, spareKey}
	return scenario{name: name, world: w, goals: []goal{allAnswered}}
}
