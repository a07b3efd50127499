package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/tidwall/gjson"

	"mulligan.dev/mulligan/internal/stub"
)

var _ = Describe("Conversations", func() {
	const toOther = `fallbacks: [{route: other, model: spare}]`
	otherOf := func(provider string) string {
		return `route other {baseURL: "http://other.test", credentials: {keys: [c]}, provider: ` + provider + `}`
	}
	between := func(own, other string, fields ...string) []string {
		return []string{routeOf(own), otherOf(other), policyOfR(append(fields, toOther)...)}
	}
	refusal := func(code, param, message string) http.HandlerFunc {
		return stub.Reply(400, fmt.Sprintf(`{"error":{"code":%q,"param":%q,"message":%q}}`, code, param, message))
	}
	accounts := func(w world, own, other http.HandlerFunc) { w.upstream.Play(where("other.test", other, own)) }
	lastSent := func(w world) string { return string(w.upstream.Calls()[w.attempts()-1].Payload) }

	responded := stub.Reply(200, `{"status":"completed","output":[{"type":"message","content":[{"text":"hi"}]}]}`)
	respond := func(w world, body string) timed { return w.tryFor(time.Hour, "/r/responses", body) }
	claudeAnswer := stub.Reply(200, `{"type":"message","content":[{"type":"text","text":"hi"}],"stop_reason":"end_turn"}`)
	claudeOverloaded := stub.Reply(529, `{"type":"error","error":{"type":"overloaded_error"}}`)
	message := func(w world, body string, header ...string) timed {
		return w.tryFor(time.Hour, "/r/v1/messages", body, header...)
	}

	Describe("with a response's id", func() {
		const turn = `{"model":"m","previous_response_id":"resp_1"}`
		notFound := refusal("previous_response_not_found", "previous_response_id", "Not found.")

		It("find the fallback that owns it, at once and at no cost in retries", among(between("openai", "azure-openai", "maxRetries: 0"), func(w world) {
			accounts(w, notFound, responded)
			got := respond(w, turn)
			Expect([]any{got.by(), got.took, w.models()}).To(HaveExactElements("spare", BeZero(), "m spare"))
		}))

		It("find a divert whose share they are not in", among([]string{
			`route r {baseURL: "http://provider.test", provider: openai, divert: {route: other, model: spare, percent: 1}}`,
			otherOf("azure-openai"),
		}, func(w world) {
			accounts(w, notFound, responded)
			Expect(respond(w, `{"input":"hi",`+turn[1:]).by()).To(Equal("spare"))
			accounts(w, unavailable, responded)
			Expect(respond(w, `{"input":"hi",`+turn[1:]).by()).To(Equal("503"))
		}))

		spreadOf := func(own string, weight int) []string {
			const form = `route r {baseURL: "http://provider.test", provider: %s, spread: [{route: r}, {route: other, weight: %d}]}`
			return []string{fmt.Sprintf(form, own, weight), otherOf("azure-openai")}
		}

		It("ask a member that could ignore it last", among(spreadOf("generic", 0), func(w world) {
			accounts(w, responded, responded)
			Expect(respond(w, turn).Header).To(HaveKey(fallbackHeader))
			accounts(w, responded, notFound)
			got := respond(w, turn)
			Expect([]any{got.by(), w.attempts()}).To(HaveExactElements("own", 2))
		}))

		It("are no rescue when the spread sent them to the wrong member", among(spreadOf("openai", 0), func(w world) {
			accounts(w, notFound, responded)
			Expect(respond(w, turn).Header).To(HaveKey(fallbackHeader))
			Expect(w.metric(`rescued_total{route="r"}`)).To(BeZero())
			accounts(w, unavailable, responded)
			Expect(respond(w, turn).Header).To(HaveKey(fallbackHeader))
			Expect(w.metric(`rescued_total{route="r"}`)).To(BeEquivalentTo(1))
		}))

		It("are not made where the next turn could not find them", among(between("openai", "generic", "maxRetries: 0"), func(w world) {
			accounts(w, unavailable, responded)
			Expect(respond(w, `{"model":"m","input":"hi"}`).by()).To(Equal("503"))
			Expect(w.logged("call ended")).To(ConsistOf(HaveKeyWithValue("passedOver", ContainSubstring("store: false"))))
			Expect(respond(w, `{"model":"m","input":"hi","store":false}`).by()).To(Equal("spare"))
		}))

		It("are not made at a member if the route could ignore them", among(spreadOf("generic", 0), func(w world) {
			// While that member was limited, the next turn would pass to the route and be answered with no history.
			accounts(w, limited(3600), responded)
			Expect(respond(w, `{"model":"m","input":"hi"}`).by()).To(Equal("429"))
			Expect(respond(w, `{"model":"m","input":"hi","store":false}`).Header).To(HaveKey(fallbackHeader))
		}))

		DescribeTable("are read and deleted at the member that stored it", func(method string, own http.HandlerFunc, want int) {
			among(spreadOf("openai", 1), func(w world) {
				accounts(w, own, responded)
				Expect(w.do(w.request(w.ctx, method, "/r/responses/resp_1", nil)).StatusCode).To(Equal(want))
			})()
		},
			Entry("GET", http.MethodGet, stub.Reply(404, `{"error":{"message":"Response with id 'resp_1' not found."}}`), 200),
			Entry("DELETE", http.MethodDelete, stub.Reply(404, `{"error":{"message":"Not found."}}`), 200),
			Entry("and no other failure leads there", http.MethodGet, unavailable, 503),
		)

		It("get their own route's refusal if nobody owns it", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, notFound, notFound)
			got := respond(w, turn)
			Expect([]any{got.by(), w.models()}).To(HaveExactElements("400", "m spare"))
		}))

		It("get a failure that can be retried while the owner is down", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, notFound, unavailable)
			Expect(respond(w, turn).StatusCode).To(Equal(503))
		}))

		It("never go where it could be ignored, and the log says so", among(between("openai", "generic", "maxRetries: 0"), func(w world) {
			accounts(w, unavailable, responded)
			Expect([]any{respond(w, turn).by(), w.models()}).To(HaveExactElements("503", "m"))
			Expect(w.logged("call ended")).To(ConsistOf(HaveKeyWithValue("passedOver",
				"route other, model spare: the call names state that may be another account's (previous_response_id), "+
					"and provider generic is not known to refuse that")))
		}))
	})

	Describe("with encrypted reasoning", func() {
		badSeal := refusal("invalid_encrypted_content", "", "The encrypted content could not be verified.")
		history := func(makers ...string) string {
			items := []string{`{"role": "user", "content": "caf\u00e9"}`}
			for _, maker := range makers {
				items = append(items, `{"type":"reasoning","encrypted_content":"by-`+maker+`"}`)
			}
			return `{"model":"m", "input":[` + strings.Join(items, ",") + `]}`
		}
		own, other := where("by-other", badSeal, responded), where("by-own", badSeal, responded)

		It("leave a failing route without it, and say so", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, limited(30), other)
			got := respond(w, history("own"))
			Expect([]any{got.by(), got.took, got.Header.Get(repairedHeader)}).To(HaveExactElements("spare", BeZero(), "reasoning"))
			Expect(lastSent(w)).To(Equal(strings.Replace(history(), `"m"`, `"spare"`, 1)))
			Expect(w.metric(`repairs_total{repair="reasoning",route="r"}`)).To(Equal(1.0))
			Expect(w.logged("attempt failed")[1]).To(And(HaveKeyWithValue("outcome", "repair"), HaveKeyWithValue("repair", "reasoning")))
			Expect(w.logged("call ended")).To(ConsistOf(HaveKeyWithValue("repaired", "reasoning")))
			Expect(w.pool.Used()).To(BeZero())
		}))

		It("keep it whole where a route can read it", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, own, other)
			got := respond(w, history("other"))
			Expect([]any{got.by(), got.Header.Get(repairedHeader)}).To(HaveExactElements("spare", ""))
		}))

		It("come home with their latest reasoning when no route can read it all", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, own, other)
			Expect([]any{respond(w, history("own", "other", "own")).by(), w.models()}).To(HaveExactElements("own", "m spare m"))
			Expect(lastSent(w)).To(Equal(history("own")))
		}))

		It("come home once the divert that moved them has ended", among([]string{routeR}, func(w world) {
			const order = "intervention i {route: r, forMs: 600000, divert: {route: other, percent: 100}}"
			w.load(rendered(routeR, otherOf("azure-openai"), order).JSON)
			accounts(w, own, other)
			time.Sleep(11 * time.Minute)
			w.load(rendered(routeR).JSON)
			got := respond(w, history("other"))
			Expect([]any{got.by(), got.Header.Get(repairedHeader)}).To(HaveExactElements("own", "reasoning"))
		}))

		It("are not handed to a fallback that ignores it", among(between("openai", "generic"), func(w world) {
			accounts(w, own, responded)
			Expect([]any{respond(w, history("other")).by(), w.models()}).To(HaveExactElements("own", "m m"))
		}))

		It("wait for a failing owner only until afterMs", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, own, unavailable)
			got := respond(w, history("other"))
			Expect([]any{got.by(), got.took}).To(HaveExactElements("own", BeNumerically("~", 1500*time.Millisecond, 375*time.Millisecond)))
		}))

		It("do not wait for an owner that hangs", among(between("openai", "azure-openai", "timeouts: {hedgeMs: 3000}"), func(w world) {
			accounts(w, own, after(time.Minute, responded))
			got := respond(w, history("other"))
			Expect([]any{got.by(), got.took}).To(HaveExactElements("own", 3*time.Second))
		}))

		It("are repaired beside a route that hangs", among(between("openai", "azure-openai", "timeouts: {hedgeMs: 3000}"), func(w world) {
			accounts(w, after(time.Minute, responded), other)
			got := respond(w, history("own"))
			Expect([]any{got.by(), got.took}).To(HaveExactElements("spare", 3*time.Second))
		}))

		It("are not moved by a model that is not found", among(between("openai", "azure-openai"), func(w world) {
			accounts(w, stub.Reply(404, `{"error":{"code":"model_not_found"}}`), responded)
			Expect([]any{respond(w, history("own")).by(), w.models()}).To(HaveExactElements("404", "m"))
		}))

		It("go to the other members of a spread first", among([]string{
			`route r {baseURL: "http://provider.test", provider: openai, spread: [{route: r}, {route: other, weight: 0}]}`,
			otherOf("azure-openai"),
		}, func(w world) {
			accounts(w, own, other)
			Expect(respond(w, history("other")).Header).To(And(HaveKey(fallbackHeader), Not(HaveKey(repairedHeader))))
			Expect(respond(w, history("own", "other")).Header).To(And(Not(HaveKey(fallbackHeader)), HaveKey(repairedHeader)))
		}))

		DescribeTable("and a spare key", func(wait int, keysUsed string) {
			among([]string{twoKeys, policyOfR()}, func(w world) {
				w.upstream.Play(where("SECRET-A", until(time.Second, limited(wait), responded), other))
				Expect([]any{respond(w, history("own")).by(), w.keysUsed()}).To(HaveExactElements("own", keysUsed))
			})()
		},
			Entry("wait for its own key if that is back soon", 1, "ABA"),
			Entry("drop it otherwise", 30, "ABB"),
		)

		DescribeTable("drop it as the policy says", func(objects []string, status int) {
			among(objects, func(w world) {
				w.upstream.Play(own)
				Expect(respond(w, history("other")).StatusCode).To(Equal(status))
			})()
		},
			Entry("not on a route that moves no call", []string{routeR}, 400),
			Entry("unless that is Always", []string{routeR, policyOfR("repair: Always")}, 200),
			Entry("on one that does", []string{routeR, policyOfR(toSpare)}, 200),
			Entry("unless that is Never", []string{routeR, policyOfR(toSpare, "repair: Never")}, 400),
			Entry("and not as a team's does under a lock", []string{routeR, "policy p {limits: {locked: [repair]}}", "team t {repair: Always}"}, 400),
			Entry("nor beyond the platform's ceiling", []string{routeR, "policy p {limits: {maxRetries: 0}}", "team t {repair: Always, maxRetries: 0}"}, 400),
		)

		It("lose their items' ids only after a repair has taken the reasoning", under("repair: Always", func(w world) {
			orphan := refusal("", "input", "Item 'fc_1' was provided without its required 'reasoning' item: 'rs_1'.")
			w.upstream.Play(where("by-other", badSeal, where("fc_1", orphan, responded)))
			call := `{"type":"function_call","id":"fc_1"}`
			Expect(respond(w, `{"input":[`+call+`]}`).StatusCode).To(Equal(400))
			got := respond(w, `{"input":[{"type":"reasoning","encrypted_content":"by-other"},`+call+`]}`)
			Expect([]any{got.StatusCode, got.Header.Get(repairedHeader)}).To(HaveExactElements(200, "reasoning, item_ids"))
		}))
	})

	Describe("with a parameter", func() {
		const hot = `{"model":"m","temperature":0}`
		noTemperature := where("temperature", refusal("unsupported_value", "temperature", "No."), succeed)

		It("lose it at a fallback that refuses it, and keep it at home", under(toSpare, func(w world) {
			w.upstream.Play(limited(3), noTemperature, where("spare", unavailable, succeed))
			got := w.try(hot)
			Expect(string(w.upstream.Calls()[2].Payload)).To(Equal(`{"model":"spare"}`))
			Expect([]any{got.by(), lastSent(w), got.Header.Get(repairedHeader)}).To(HaveExactElements("own", hot, ""))
		}))

		It("fail fast on the model that the caller chose", under(toSpare+", repair: Always", func(w world) {
			w.upstream.Play(noTemperature)
			Expect([]any{w.try(hot).StatusCode, w.attempts()}).To(HaveExactElements(400, 1))
		}))

		It("have few repairs, however many are asked for", under(toSpare+", maxRetries: 0", func(w world) {
			w.upstream.Play(unavailable, func(rw http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				refusal("", "", fmt.Sprint("max_tokens: too many > ", gjson.GetBytes(body, "max_tokens").Int()-1))(rw, r)
			})
			Expect([]any{w.try(`{"model":"m","max_tokens":99}`).StatusCode, w.attempts()}).To(HaveExactElements(503, 2+6))
		}))

		It("have a flag renamed for Bedrock in advance, and one dropped when it is refused", among(between("anthropic", "bedrock", "maxRetries: 0"), func(w world) {
			accounts(w, claudeOverloaded, where("new-1", stub.Reply(400, `{"message":"invalid beta flag"}`), claudeAnswer))
			got := message(w, ask, "Anthropic-Beta", "advanced-tool-use-2025-11-20, new-1")
			Expect([]any{got.by(), w.attempts()}).To(HaveExactElements("spare", 3))
			Expect(gjson.Get(lastSent(w), "anthropic_beta").Raw).To(Equal(`["tool-search-tool-2025-10-19"]`))
			Expect(got.Header.Get(repairedHeader)).To(Equal("anthropic-beta=advanced-tool-use-2025-11-20, anthropic-beta=new-1"))
		}))
	})

	Describe("in a thread", func() {
		const turn = `{"model":"m","thread":{"type":"continue","previous_message_id":"msg_1"}}`
		noThread := stub.Reply(404, `{"type":"error","error":{"type":"not_found_error","details":{"error_code":"thread_not_found"}}}`)

		It("are told to start again when their owner is down", among(between("anthropic", "anthropic"), func(w world) {
			accounts(w, claudeOverloaded, noThread)
			got := message(w, turn)
			Expect([]any{got.body, got.took}).To(HaveExactElements(ContainSubstring("thread_not_found"), 1500*time.Millisecond))
		}))

		It("find the fallback that owns it", among(between("anthropic", "anthropic"), func(w world) {
			accounts(w, noThread, claudeAnswer)
			Expect(message(w, turn).by()).To(Equal("spare"))
		}))

		DescribeTable("are not continued twice", func(step http.HandlerFunc) {
			among(between("anthropic", "anthropic", "timeouts: {hedgeMs: 300}"), func(w world) {
				w.upstream.Play(step)
				message(w, turn)
				Expect(w.attempts()).To(Equal(1))
			})()
		},
			Entry("when the answer is slow", after(time.Minute, claudeAnswer)),
			Entry("when it is lost", http.HandlerFunc(stub.Drop)),
			Entry("after a 500", stub.Reply(500, "")),
		)
	})

	It("keep their model for a half-written answer", under(toSpare+", maxRetries: 0", func(w world) {
		w.upstream.Play(unavailable)
		message(w, `{"model":"m","resumption":{"type":"enabled","token":"t"}}`)
		Expect(w.models()).To(Equal("m"))
	}))
})
