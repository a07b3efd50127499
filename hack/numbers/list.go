package main

import "regexp"

// number is a tuned number, and what fails without it.
type number struct {
	// text is the number as file has it: a constant's name and value, or the expression that holds it.
	file, text string
	// without is a value, or an expression, that puts it out of effect.
	without  string
	neededBy test
}

type test struct {
	name, dir string
	flags     []string
}

// scenario is one of the simulation's named scenarios.
func scenario(name string) test {
	return test{name, "test/simulation", []string{"-scenarios=3", "-only=^" + regexp.QuoteMeta(name) + "$"}}
}

// spec is for a situation that the simulation's worlds cannot play.
func spec(dir, name string) test {
	return test{name, dir, []string{"-ginkgo.no-color", "-ginkgo.fail-on-empty", "-ginkgo.focus=" + regexp.QuoteMeta(name)}}
}

const (
	retry, proxy, lane = "internal/retry/", "internal/proxy/", "internal/proxy/lane/"
	forever            = "1000 * time.Hour"
)

// numbers leaves out the defaults of a policy, the sizes of buffers and tables, and the timeouts of sockets and credentials.
var numbers = []number{
	// The deadline, and what is retried.
	{retry + "caller.go", "c.Timeout / 5", "c.Timeout", scenario("timeout-covers-whole-try")},
	{retry + "caller.go", "c.Timeout / 2", "c.Timeout", scenario("timeout-on-each-read")},
	{retry + "caller.go", "c.Timeout * 9 / 10", "c.Timeout", scenario("hang-with-no-retries")},
	{retry + "caller.go", "c.Timeout / 100", "c.Timeout", spec(retry, "only while nearly all of its stated timeout is left")},
	{retry + "caller.go", "sdkRetries = 2", "100", scenario("workers-70")},
	{retry + "cure.go", "a.Key, 2", "a.Key, 1<<30", scenario("last-answer-before-an-outage")},
	{retry + "decide.go", "c.Policy.Deadline.Duration()/2", "c.Policy.Deadline.Duration()", scenario("long-wait-before-a-tool")},
	{retry + "decide.go", "slowFailure = 10 * time.Second", forever, scenario("slow-failure")},
	{retry + "refusals.go", "maxRepairs = 6", "100", spec(proxy, "have few repairs, however many are asked for")},
	{proxy + "returning/returning.go", "keptFor = 2 * time.Minute", "0", scenario("lasting-500-vercel")},
	{proxy + "answer.go", "longestCopiedWait = time.Minute", forever, spec(proxy, "does not copy a wait of over a minute")},
	{proxy + "attempt/holding.go", "errorBodyWait = 5 * time.Second", forever, spec(proxy, "retries an error whose body never ends")},
	{proxy + "moves.go", "moveKeptFor = 30 * time.Second", "0", spec(proxy, "comes back over HTTP, and then begins at the fallback")},

	// The breaker and the keys.
	{lane + "breaker.go", "callsToDown = 3", "1", scenario("blip-after-a-bad-prompt")},
	{lane + "breaker.go", "trialAfter = 5 * time.Second", forever, scenario("outage-ends")},
	{lane + "table.go", "forgetAfter = time.Minute", forever, scenario("blip-long-after-an-outage")},
	{retry + "decide.go", "shortestOutage = 2 * time.Second", "0", scenario("quick-backoff")},
	{lane + "rest.go", "RateLimitRest = 10 * time.Second", "time.Duration(0)", scenario("limited-key")},
	{lane + "rest.go", "SpentKeyRest = 5 * time.Minute", "RateLimitRest", scenario("spent-key")},
	{lane + "rest.go", "longestRest = time.Hour", forever, scenario("key-is-topped-up")},

	// The line.
	{lane + "lane.go", "acceptedAfter = 500 * time.Millisecond", forever, scenario("blip-with-slow-answers")},
	{lane + "lane.go", "2*l.refusalTook", "0", scenario("slow-refusals")},
	{lane + "line.go", "longestWait = 30 * time.Second", forever, scenario("neighbours")},
	{lane + "line.go", "overloadedWait = 1500 * time.Millisecond", "longestWait", scenario("neighbours")},
	{lane + "line.go", "clearAfter = 3 * time.Second", "0", scenario("neighbours")},
	{lane + "line.go", "demandSpan = 10 * time.Second", forever, scenario("backlog-that-drains")},
	{lane + "line.go", "maxInLine = 5000", "1 << 30", spec(lane, "holds 5,000 calls")},
	{proxy + "answer.go", "mostDoublings = 5", "30", scenario("batch-is-turned-away")},

	// The pace.
	{lane + "pace.go", "startAtRefusals = 0.5", "0", scenario("burst-just-over-the-quota")},
	{lane + "pace.go", "recentAttempts = 10", "1", scenario("burst-just-over-the-quota")},
	{lane + "line.go", "return &n.unpaced", "return &n.retries", scenario("blip-after-a-spent-quota")},
	{lane + "pace.go", "nearlyEmpty = 0.1", "0", scenario("burst-on-tokens")},
	{lane + "pace.go", "nearlyEmpty = 0.1", "1", scenario("random-40-with-room")},
	{lane + "pace.go", "batchReserve = 0.5", "0", scenario("chat-burst-beside-batch")},
	{lane + "pace.go", "nearlyFull = 0.85", "2", scenario("spike-quiet-pods")},
	{lane + "pace.go", "slowOnRefusal = 0.75", "1", scenario("spike-refusals-count")},
	{lane + "pace.go", "slowOnLowQuota = 0.85", "1", scenario("chat-burst-beside-batch")},
	{lane + "pace.go", "speedOnAccepted = 0.06", "0", scenario("burst-quota-details")},
	{lane + "pace.go", "speedWhenFull = 1.1", "1", scenario("spike-quiet-pods")},
	{lane + "pace.go", "mostForEachAccepted = 4", "1e300", scenario("spike-with-little-room")},
	{lane + "pace.go", "firstRate = 1.0", "slowestRate", scenario("burst")},
	{lane + "pace.go", "slowestRate = 0.025", "0", scenario("batch-outlasts-neighbours")},
	{lane + "pace.go", "paceSpan = 3 * time.Second", forever, scenario("backlog-that-drains")},
	{lane + "pace.go", "paceLasts = time.Minute", forever, scenario("batch-after-a-crowd")},
	{"internal/quota/quota.go", "nearlyEmpty = 0.05", "1", spec("internal/quota", "a daily limit that is mostly used")},
	{"internal/quota/quota.go", "slowReset = 2 * time.Minute", forever, spec("internal/quota", "a limit that takes hours to refill")},

	// Hangs and hedges.
	{retry + "overdue.go", "soonestOverdue = 30 * time.Second", forever, scenario("busy-lane-hangs")},
	{retry + "overdue.go", "noHistoryStream = 90 * time.Second", forever, scenario("new-lane-hangs")},
	{retry + "overdue.go", "max(2*a.Pace.Slowest", "max(a.Pace.Slowest", scenario("rare-slow-starts")},
	{retry + "overdue.go", "a.Began+2*a.Pace.Slowest", "a.Began", scenario("quiet-slow-lane")},
	{retry + "plan.go", "c.Now/2", "c.Now", scenario("hedge-runs-out-of-time")},
	{retry + "hedge.go", "c.Caller.Timeout/2", "0", scenario("long-wait-beside-a-fallback")},
	{retry + "hedge.go", "deadline * 9 / 10", "deadline * 2", scenario("fallback-hangs")},
	{lane + "starts.go", "startsPerPeriod = 500", "fewestStarts", scenario("rare-slow-starts")},
	{lane + "starts.go", "fewestStarts = 5", "1", scenario("slow-calls-after-a-quick-one")},
	{lane + "starts.go", "startsToForgetHang = 20", "1 << 30", scenario("second-hang")},
	{proxy + "runon.go", "longestRunOn = 10 * time.Minute", "0", scenario("rare-slow-starts")},
	{proxy + "table.go", "callsPerHedge = 10", "0", scenario("hedge-too-short")},
	{proxy + "table.go", "savedHedges = 10", "1 << 30", scenario("hedge-becomes-too-short")},
	{proxy + "table.go", "firstHedges = 3", "0", scenario("first-call-is-hedged")},

	// Learning.
	{retry + "learning.go", "learnedRetries = 3", "100", scenario("wrong-lesson")},
	{retry + "learning.go", "longestQuickDelay = 100 * time.Millisecond", forever, scenario("wrong-lesson")},
	{retry + "learning.go", "refusalAfterWork = 2 * time.Second", forever, scenario("unknown-400-after-work")},
	{proxy + "learn/learn.go", "firstProbes = 3", "1 << 30", scenario("unknown-400-is-a-mistake")},
	{proxy + "learn/learn.go", "probeAgainAfter = 5 * time.Minute", forever, scenario("unknown-400-begins-to-pass")},
	{proxy + "learn/learn.go", "fruitlessPerMinute = 10", "1 << 30", spec(proxy+"learn", "makes few probes for a flood of new kinds")},
	{proxy + "learn/learn.go", "allowance/2", "allowance", spec(proxy+"learn", "still has some for a kind that comes back")},
	{proxy + "learn/learn.go", "unlearnAfter = 10", "1 << 30", scenario("wrong-lesson")},
}
