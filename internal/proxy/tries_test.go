package proxy

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mulligan.dev/mulligan/internal/admin"
	"mulligan.dev/mulligan/internal/stub"
)

const (
	suppress = "directives: {callerRetries: Suppress}"
	allow    = "directives: {callerRetries: Allow}"
	// statedTimeout is the header in which an SDK gives its timeout, in seconds.
	statedTimeout = "X-Stainless-Read-Timeout"
	retryCount    = "X-Stainless-Retry-Count"
)

func coded(status int, code string) http.HandlerFunc {
	return stub.Reply(status, `{"error":{"code":"`+code+`","message":"No."}}`)
}

var _ = DescribeTable("The caller's SDK is told not to retry",
	func(failure http.HandlerFunc, underShare, underSuppress bool) {
		const rules = "rules: [{name: mine, match: {code: [mine]}, class: FormatError}, {name: slow, match: {code: [slow]}, class: Timeout}]"
		for directive, want := range map[string]bool{"mode: Normal": underShare, suppress: underSuppress, allow: false} {
			under(directive+", retryOn: [RateLimit, Overloaded, ServerError], "+rules, func(w world) {
				w.upstream.Play(failure)
				forbidden := w.call().Header.Get(shouldRetryHeader) == "false"
				Expect(forbidden).To(Equal(want), directive)
			})()
		}
	},
	Entry("for a spent quota, known by its code", stub.Reply(429, spentQuota), true, true),
	Entry("for a user's rule", coded(500, "mine"), true, true),
	Entry("for a specific code on a 502", coded(502, "unknown_parameter"), true, true),
	Entry("but under Share not for wording alone", stub.Reply(500, `{"error":{"message":"Context size has been exceeded."}}`), false, true),
	Entry("nor for a gateway's general type", stub.Reply(500, `{"error":{"type":"authentication_error","message":"No."}}`), false, true),
	Entry("nor when retries ran out", unavailable, false, true),
	Entry("and never for a stated wait", limited(90), false, false),
	Entry("even that of a spent quota", stub.Reply(429, spentQuota, "Retry-After", "3600"), false, false),
	Entry("nor for a passing class that retryOn leaves out", stub.Reply(504, ""), false, true),
	Entry("nor for a rule that gives such a class", coded(500, "slow"), false, true),
)

var _ = Describe("A failure that is handed back", func() {
	It("keeps the provider's veto", under("", func(w world) {
		w.upstream.Play(stub.Reply(503, "", "x-should-retry", "false"))
		Expect(w.call().Header.Get(shouldRetryHeader)).To(Equal("false"))
		Expect(w.attempts()).To(Equal(1))
	}))

	It("keeps a long stated wait, and comes at once", under("", func(w world) {
		w.upstream.Play(limited(90))
		got := w.call()
		Expect(got.Header.Get("Retry-After")).To(Equal("90"))
		Expect(got.took).To(BeZero())
	}))

	It("has a wait that was stated in the body where SDKs look for it", under("maxRetries: 0", func(w world) {
		w.upstream.Play(stub.Reply(429, `{"error":{"message":"Rate limit reached. Please try again in 6.5s."}}`))
		Expect(w.call().Header.Get("Retry-After")).To(Equal("7"))
	}))

	It("does not copy a wait of over a minute, which some SDKs would sleep through", under("", func(w world) {
		w.upstream.Play(stub.Reply(429, `{"error":{"message":"Rate limit reached. Please try again in 61s."}}`))
		Expect(w.call().Header).To(And(HaveKeyWithValue(retryAfterHeader, []string{"61000"}), Not(HaveKey("Retry-After"))))
	}))

	It("is not forbidden while another key is only waiting out a limit", among([]string{twoKeys}, func(w world) {
		w.upstream.Play(limited(90), stub.Reply(429, spentQuota))
		Expect(w.call().Header).NotTo(HaveKey(shouldRetryHeader))
	}))
})

var _ = Describe("The tries of one call", func() {
	DescribeTable("cost", func(directive string, want int) {
		under(directive, func(w world) {
			w.upstream.Play(unavailable)
			for try := range 3 {
				w.try(ask, "X-Stainless-Retry-Count", string(rune('0'+try)))
			}
			Expect(w.attempts()).To(Equal(want))
		})()
	},
		Entry("maxRetries and one each under Share", "maxRetries: 5", 8),
		Entry("one each with no retries", "maxRetries: 0", 3),
		Entry("all of maxRetries each under Suppress", suppress, 18),
		Entry("all of maxRetries each under Allow", allow, 18),
	)

	DescribeTable("carry on after a hang-up only if it was a timeout", func(stated, nextCount string, attempts int) {
		under("", func(w world) {
			w.upstream.Play(limited(1), limited(1), stub.Hang, unavailable)
			w.tryFor(5*time.Second, chat, ask, statedTimeout, stated, retryCount, "0")
			time.Sleep(500 * ms)
			w.try(ask, retryCount, nextCount)
			Expect(w.attempts()).To(Equal(attempts))
		})()
	},
		Entry("as its stated timeout shows", "5", "0", 6),
		Entry("or the next try's counter", "600", "1", 6),
		Entry("and a cancel means nothing", "600", "0", 3+6),
	)

	It("are known although a form gets a new boundary each time", under("", func(w world) {
		w.upstream.Play(unavailable)
		for _, mark := range []string{"first", "second"} {
			form := "--" + mark + "\r\nContent-Disposition: form-data; name=file\r\n\r\nRIFF\r\n--" + mark + "--\r\n"
			w.tryFor(time.Hour, "/r/audio/transcriptions", form, "Content-Type", "multipart/form-data; boundary="+mark)
		}
		Expect(w.attempts()).To(Equal(7))
	}))

	DescribeTable("are not confused with a call", func(second func(w world)) {
		under("maxRetries: 2", func(w world) {
			w.upstream.Play(unavailable)
			w.try(ask, "Authorization", "Bearer one")
			w.upstream.Play(unavailable)
			second(w)
			Expect(w.attempts()).To(Equal(3))
		})()
	},
		Entry("with another body", func(w world) { w.call("Authorization", "Bearer one") }),
		Entry("with another key", func(w world) { w.try(ask, "Authorization", "Bearer two") }),
		Entry("with another beta flag", func(w world) { w.try(ask, "Authorization", "Bearer one", "Anthropic-Beta", "x") }),
		Entry("to another path", func(w world) { w.post("/r/completions", ask, "Authorization", "Bearer one") }),
		Entry("that comes minutes later", func(w world) {
			time.Sleep(3 * time.Minute)
			w.try(ask, "Authorization", "Bearer one")
		}),
		Entry("that follows its answer", func(w world) {
			w.upstream.Play(succeed)
			w.try(ask, "Authorization", "Bearer one")
			w.upstream.Play(unavailable)
			w.try(ask, "Authorization", "Bearer one")
		}),
	)

	It("each get a line in the log that says how they ended, unless nothing failed", under("maxRetries: 1", func(w world) {
		w.upstream.Play(succeed, unavailable, unavailable, succeed, unavailable, succeed, limited(30))
		for range 4 {
			w.try(ask)
		}
		w.tryFor(time.Second, chat, ask)
		ended := func(outcome string, attempts float64) OmegaMatcher {
			return And(HaveKeyWithValue("outcome", outcome), HaveKeyWithValue("attempts", attempts))
		}
		Expect(w.logged("call ended")).To(HaveExactElements(
			And(ended("retries-exhausted", 2), HaveKeyWithValue("tookMs", 500.0)),
			And(ended("success", 1), HaveKeyWithValue("returning", true)),
			ended("success", 2),
			ended("canceled", 1)))
	}))
})

var _ = DescribeTable("The deadline for retries comes from what the caller states", func(deadline time.Duration, header ...string) {
	under("maxDelayMs: 600000", func(w world) {
		told := func(wait time.Duration) http.HandlerFunc {
			return stub.Reply(429, "", "Retry-After-Ms", fmt.Sprint(wait.Milliseconds()))
		}
		// No answer, however slow, changes it.
		w.upstream.Play(after(200*time.Second, succeed), told(deadline), succeed, told(deadline+ms))
		w.call()
		Expect(w.call(header...).by()).To(Equal("own"))
		got := w.call(header...)
		Expect(got.outcome()).To(Equal(map[bool]string{true: "deadline", false: "caller-out-of-time"}[deadline == 300*time.Second]))
		Expect(got.took).To(BeZero())
		Expect(got.Header).NotTo(HaveKey(shouldRetryHeader))
	})()
},
	Entry("half of a timeout on each read", 5*time.Second, statedTimeout, "10"),
	Entry("a fifth of one on the whole try", 2*time.Second, "X-Stainless-Timeout", "10", "X-Stainless-Lang", "go"),
	Entry("which Java states beside the other", 2*time.Second, statedTimeout, "10", "X-Stainless-Timeout", "10", "X-Stainless-Lang", "java"),
	Entry("though in Python both are on each read", 5*time.Second, statedTimeout, "10", "X-Stainless-Timeout", "10", "X-Stainless-Lang", "python"),
	Entry("and Node's ends with the headers", 5*time.Second, "X-Stainless-Timeout", "10", "X-Stainless-Lang", "js"),
	Entry("a fifth of a server's timeout", 2*time.Second, "X-Server-Timeout", "10"),
	Entry("deadlineMs if that is sooner", 300*time.Second, statedTimeout, "900"),
	Entry("and no timeout is guessed", 300*time.Second, statedTimeout, "NOT_GIVEN"),
)

var _ = DescribeTable("A failure that took ten seconds to come", func(fields string, failure http.HandlerFunc, models, outcome string) {
	under(fields, func(w world) {
		w.upstream.Play(failure, succeed)
		Expect(w.call().outcome()).To(Equal(outcome))
		Expect(w.models()).To(Equal(models))
	})()
},
	Entry("is handed back, since it was probably billed", "", after(10*time.Second, stub.Reply(504, "")), "m", "slow-failure"),
	Entry("or goes to a fallback", toSpare, after(10*time.Second, stub.Reply(504, "")), "m spare", ""),
	Entry("but is retried if it came sooner", "", after(10*time.Second-ms, stub.Reply(504, "")), "m m", ""),
	Entry("or if no SDK would retry it", "", after(10*time.Second, stub.Stream(mishap)), "m m", ""),
	Entry("or if the policy's own timeout ended it", "timeouts: {firstOutputMs: 10000}", stub.Hang, "m m", ""),
)

var _ = DescribeTable("A call that may act waits for no retry inside a try whose timeout is stated", func(attempts int, header ...string) {
	under("", func(w world) {
		w.upstream.Play(limited(1), succeed)
		w.tryFor(time.Hour, "/r/responses", `{"tools":[{"type":"mcp"}]}`, header...)
		Expect(w.attempts()).To(Equal(attempts))
	})()
}, Entry("with one", 1, statedTimeout, "600"), Entry("with none", 2))

var _ = It("backoff stops growing after the second retry while the lane answers other calls", under("", func(w world) {
	w.upstream.Play(where("cursed", stub.Reply(500, ""), succeed))
	ended := w.begin(time.Hour, `{"model":"m","user":"cursed"}`)
	w.callEvery(300*ms, 20)
	Expect((<-ended).took).To(Equal(4500 * ms))
}))

var _ = Describe("A long outage", func() {
	// outage fails a call each second, for longer than the default retries last.
	outage := func(w world, header ...string) {
		for range 20 {
			go w.call(header...)
			time.Sleep(time.Second)
		}
	}

	It("gives each try one attempt, and ends with the first success", under("", func(w world) {
		w.upstream.Play(unavailable)
		outage(w)
		w.upstream.Play(unavailable, succeed, unavailable, succeed)
		got := w.call()
		Expect(got.outcome()).To(Equal("lane-down"))
		Expect(got.took).To(BeZero())
		Expect(w.metric(`lanes{route="r",state="down"}`)).To(Equal(1.0))
		Expect(report[admin.Status](w, admin.LocalStatusPath).Lanes).To(ConsistOf(admin.Lane{Route: "r", Model: "m", State: admin.LaneDown}))
		Expect(w.admin(admin.StatusPath).Body.String()).To(ContainSubstring(`"lanes":[{"route":"r","state":"down"}]`))

		Expect([]string{w.call().by(), w.call().by()}).To(HaveEach("own"))
		Expect(w.metric(`lanes{route="r",state="down"}`)).To(BeZero())
	}))

	It("hands back the calls that are already waiting", under("", func(w world) {
		w.upstream.Play(unavailable)
		Expect(w.callEvery(time.Second, 20)[12]).To(HaveField("Response.Header", HaveKeyWithValue(outcomeHeader, []string{"lane-down"})))
		Expect(w.logged("call ended")).To(HaveEach(HaveKeyWithValue("tookMs", BeNumerically("<", 18_000))))
	}))

	It("leaves the SDK its retries under Suppress, since the sidecar makes none", under(suppress, func(w world) {
		w.upstream.Play(unavailable)
		outage(w)
		Expect(w.call().Header).NotTo(HaveKey(shouldRetryHeader))
	}))

	It("is shared by routes with the same upstream", among([]string{routeR, `route twin {baseURL: "http://provider.test"}`, `route v2 {baseURL: "http://provider.test/v2"}`}, func(w world) {
		w.upstream.Play(unavailable)
		outage(w)
		Expect(w.post("/twin/chat/completions", ask).outcome()).To(Equal("lane-down"))
		Expect(w.post("/v2/chat/completions", ask).outcome()).To(Equal("retries-exhausted"))
	}))

	It("is seen although some of its failures are slow", under("", func(w world) {
		turn := atomic.Int32{}
		w.upstream.Play(func(rw http.ResponseWriter, r *http.Request) {
			after(time.Duration(turn.Add(1)%3)*2*time.Second, unavailable)(rw, r)
		})
		Expect(w.callEvery(2*time.Second, 14)[13].outcome()).To(Equal("lane-down"))
	}))

	DescribeTable("is not concluded from", func(trouble func(w world)) {
		under("", func(w world) {
			trouble(w)
			w.upstream.Play(unavailable, unavailable, succeed)
			Expect(w.call().by()).To(Equal("own"))
		})()
	},
		Entry("malformed requests", func(w world) {
			w.upstream.Play(stub.Reply(400, ""))
			outage(w)
		}),
		Entry("one prompt that always fails", func(w world) {
			w.upstream.Play(stub.Reply(500, ""))
			for range 20 {
				w.try(ask)
				time.Sleep(time.Second)
			}
		}),
		Entry("another key", func(w world) {
			w.upstream.Play(unavailable)
			outage(w, "Authorization", "Bearer another")
		}),
		Entry("another model", func(w world) {
			w.upstream.Play(unavailable)
			for range 5 {
				w.try(newCall("dead"))
			}
		}),
		Entry("cancelled calls", func(w world) {
			w.upstream.Play(stub.Hang)
			for range 10 {
				w.tryFor(3*time.Second, chat, newCall("m"))
			}
		}),
		Entry("one that nobody has seen for minutes", func(w world) {
			w.upstream.Play(unavailable)
			outage(w)
			time.Sleep(2 * time.Minute)
		}),
	)
})

var _ = It("retries a call that may act in the first half of deadlineMs only, in case of a timeout that is not stated", under("", func(w world) {
	w.upstream.Play(limited(60))
	Expect(w.try(`{"model":"m","tools":[{"type":"mcp"}]}`).took).To(Equal(2 * time.Minute))
}))
