package simulation

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptrace"
	"strings"
	"time"

	"mulligan.dev/mulligan/test/simulation/sdkmodel"
)

const (
	primaryHost, fallbackHost   = "primary.invalid", "fallback.invalid"
	primaryModel, fallbackModel = "large", "small"

	goodKey, spareKey, spentKey = "key-good", "key-spare", "key-spent"
	// The provider always fails on cursedPrompt with a 500, and on malformedPrompt with a 400.
	cursedPrompt, malformedPrompt = "cursed", "malformed"

	// Each request takes up to longestTransit to arrive. So of those that a sidecar sends at the same instant, the
	// dice and not the scheduler say which comes first.
	longestTransit = time.Millisecond
)

// provider plays the world's upstreams. The run's mutex guards its state.
type provider struct {
	run     *run
	buckets map[bucketKey]*bucket
	// queueEnds holds when each upstream's queue will be empty.
	queueEnds map[*upstream]float64
}

type bucketKey struct {
	upstream *upstream
	key      string
}

func newProvider(r *run) *provider {
	return &provider{run: r, buckets: map[bucketKey]*bucket{}, queueEnds: map[*upstream]float64{}}
}

// RoundTrip stands in for the network as well.
func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) { return p.serve(r, link{}) }

func (p *provider) serve(r *http.Request, over link) (*http.Response, error) {
	defer r.Body.Close()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	body, err := receive(r)
	if err != nil {
		return nil, err
	}
	t, known := p.run.triesByName.Load(r.Header.Get(tryHeader))
	if !known {
		panic("the sidecar did not pass on the header " + tryHeader)
	}
	a := &attempt{try: t.(*try), key: p.keyOf(r.Header)}
	if cmp.Or(r.Host, r.URL.Host) == fallbackHost || strings.Contains(r.URL.Path, fallbackModel) ||
		bytes.Contains(body, []byte(fallbackModel)) {
		a.target = toFallback
	}
	c := a.try.call
	if !bytes.Contains(body, []byte(`"`+c.prompt+` `)) {
		c.setFault("the provider got another call's prompt")
	}

	nth := p.run.addAttempt(a)
	time.Sleep(time.Duration(c.dice.roll(forTransit, a.target, nth) * float64(longestTransit)))
	return p.decide(a, nth, over).perform(r)
}

// receive reads the request, and reports its progress as net/http's Transport does.
func receive(r *http.Request) ([]byte, error) {
	trace := cmp.Or(httptrace.ContextClientTrace(r.Context()), &httptrace.ClientTrace{})
	if trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	if trace.WroteHeaders != nil {
		trace.WroteHeaders()
	}
	body, err := io.ReadAll(r.Body)
	if trace.WroteRequest != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{Err: err})
	}
	return body, err
}

func (p *provider) keyOf(header http.Header) string {
	value := cmp.Or(header.Get(p.run.world.wire.keyHeader), header.Get("Authorization"))
	if _, scope, signed := strings.Cut(value, "Credential="); signed {
		key, _, _ := strings.Cut(scope, "/")
		return key
	}
	return strings.TrimPrefix(value, "Bearer ")
}

// decide settles what becomes of a call's nth attempt at its target, and records it.
func (p *provider) decide(a *attempt, nth int, over link) *reply {
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	c, u := a.try.call, &p.run.world.primary
	if a.target == toFallback {
		u = &p.run.world.fallback
	}
	luck, header := c.dice.of(a.target, nth), http.Header{}
	latency := u.answerTime(c.caller, luck.roll(forLatency))

	a.failure = cmp.Or(over.failure(p.run.now()), ownFailure(c, a.key), u.strike(a, luck))
	if !a.accepted() && !c.caller.stream {
		a.failure.place = beforeHeaders
	}
	if !a.accepted() && a.failure.showsRoom {
		c.run.world.wire.showQuota(header, "requests", 100, 50, time.Second)
	}
	// A provider checks its quota before it begins a response, so a stream that fails later has been let in and charged.
	if u.quota != nil && (a.accepted() || a.failure.place != beforeHeaders) {
		a.failure = cmp.Or(u.quota.take(p.bucketLocked(u, a.key), c, header), a.failure)
	}
	var queued float64
	if a.accepted() && u.queue != nil {
		queued, a.failure = p.enqueueLocked(u)
	}

	reply := script(a, u, latency, answerParts(c.id, fmt.Sprint(targetNames[a.target], nth)), header)
	reply.postpone(queued)
	a.sent = sdkmodel.Outcome{Status: reply.status, Header: header.Clone()}
	a.headersAfter, a.outputAfter = seconds(reply.headersAt), seconds(reply.outputAt)
	a.ended = p.run.now() + seconds(reply.endAt())
	a.lost = over.isDead(a.ended)
	return reply
}

// ownFailure is the failure that a call brings on itself, or nil.
func ownFailure(c *call, key string) *failure {
	switch {
	case key == spentKey:
		return &failure{cause: keySpent}
	case c.prompt == malformedPrompt:
		return &failure{cause: malformed}
	case c.prompt == cursedPrompt:
		return &failure{cause: serverError}
	}
	return nil
}

// strike returns the failure of the first trouble that strikes an attempt, or nil.
func (u *upstream) strike(a *attempt, luck dice) *failure {
	c := a.try.call
	now := c.run.now().Seconds()
	for i, t := range u.troubles {
		if now < t.from || now >= cmp.Or(t.until, theEnd) || t.onlyOtherTier && !c.caller.otherTier ||
			t.onlyKey != "" && t.onlyKey != a.key || luck.roll(forTrouble, i) >= cmp.Or(t.share, 1) {
			continue
		}
		if t.statesEnd {
			t.wait = math.Ceil(t.until - now)
		}
		return &t.failure
	}
	return nil
}

func (p *provider) bucketLocked(u *upstream, key string) *bucket {
	if p.buckets[bucketKey{u, key}] == nil {
		p.buckets[bucketKey{u, key}] = &bucket{left: u.quota.limit}
	}
	return p.buckets[bucketKey{u, key}]
}

// enqueueLocked returns how long an attempt waits for its turn, or the gateway's failure if that is too long. The
// server does the work in either case.
func (p *provider) enqueueLocked(u *upstream) (wait float64, failed *failure) {
	now := p.run.now().Seconds()
	wait = max(0, p.queueEnds[u]-now)
	p.queueEnds[u] = now + wait + 1/u.queue.perSecond
	if wait >= u.queue.gatewayTimeout {
		return 0, &failure{cause: gatewayTimeout, delay: u.queue.gatewayTimeout}
	}
	return wait, nil
}
