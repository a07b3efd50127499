package proxy

import (
	"bufio"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mulligan.dev/mulligan/internal/stream"
	"mulligan.dev/mulligan/internal/stub"
)

// wire has the events of one kind of stream.
type wire struct {
	path, contentType             string
	leadIn, ping, word, end, fail string
	takesComments                 bool
}

func event(data string) string { return "data: " + data + "\n\n" }

func named(name, fields string) string {
	return "event: " + name + "\n" + event(`{"type":"`+name+`"`+fields+`}`)
}

var (
	chatWire      = wire{chat, "text/event-stream", role, ": ping\n\n", word, endMark, mishap, true}
	responsesWire = wire{
		"/r/responses", "text/event-stream", created, named("keepalive", ""), named("response.output_text.delta", `,"delta":"hi"`),
		named("response.completed", ""), named("response.failed", `,"response":{"error":{"code":"server_error","message":"oops"}}`), true,
	}
	anthropicWire = wire{
		"/r/v1/messages", "text/event-stream", named("message_start", `,"message":{}`), named("ping", ""),
		named("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"hi"}`), named("message_stop", ""),
		named("error", `,"error":{"type":"overloaded_error","message":"oops"}`), true,
	}
	geminiWire = wire{
		"/r/v1beta/models/m:streamGenerateContent?alt=sse", "text/event-stream", "", "\n", event(`{"candidates":[{"content":{"parts":[{"text":"hi"}]}}]}`),
		event(`{"candidates":[{"content":{"parts":[{"text":"."}]},"finishReason":"STOP"}]}`), event(`{"error":{"code":503,"message":"oops"}}`), false,
	}
	bedrockWire = wire{
		"/r/model/m/converse-stream", "application/vnd.amazon.eventstream", stub.BedrockFrame("event", "messageStart", `{"role":"assistant"}`), "",
		stub.BedrockFrame("event", "contentBlockDelta", `{"delta":{"text":"hi"}}`),
		stub.BedrockFrame("event", "messageStop", `{"stopReason":"end_turn"}`) + stub.BedrockFrame("event", "metadata", `{"usage":{"outputTokens":1}}`),
		stub.BedrockFrame("exception", "internalServerException", `{"message":"oops"}`), false,
	}
	ollamaWire = wire{
		"/r/api/chat", "application/x-ndjson", "", "", `{"message":{"content":"hi"},"done":false}` + "\n",
		`{"message":{"content":""},"done":true}` + "\n", `{"error":"oops"}` + "\n", false,
	}

	wiresWithComments = []TableEntry{Entry("OpenAI chat", chatWire), Entry("Responses", responsesWire), Entry("Anthropic", anthropicWire)}
	everyWire         = append([]TableEntry{Entry("Gemini", geminiWire), Entry("Bedrock", bedrockWire)}, wiresWithComments...)
)

// slowly sends the first piece at once, and each of the others a second after the one before.
func (s wire) slowly(pieces ...string) http.HandlerFunc {
	steps := []http.HandlerFunc{stub.Header("Content-Type", s.contentType), stub.Stream(pieces[0])}
	for _, piece := range pieces[1:] {
		steps = append(steps, after(time.Second, stub.Stream(piece)))
	}
	return stub.Then(steps...)
}

func (s wire) whole() string { return s.leadIn + s.word + s.end }

// pinging is a lead-in, five seconds of keep-alives, and then the last piece.
func (s wire) pinging(last string) http.HandlerFunc {
	return s.slowly(s.leadIn, s.ping, s.ping, s.ping, s.ping, s.ping, last)
}

// listenTo makes a try, and also returns the longest time for which the caller heard nothing.
func (w world) listenTo(path string, header ...string) (got result, longestSilence time.Duration) {
	GinkgoHelper()
	heard := time.Now()
	response, err := w.client.Do(w.request(w.ctx, http.MethodPost, path, strings.NewReader(streaming), header...))
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	got.Response = response
	for buffer := make([]byte, 4096); ; {
		longestSilence, heard = max(longestSilence, time.Since(heard)), time.Now()
		if err != nil {
			got.broken = err != io.EOF //nolint:errorlint // Read returns io.EOF itself.
			return got, longestSilence
		}
		var n int
		n, err = response.Body.Read(buffer)
		got.body += string(buffer[:n])
	}
}

// compressing gzips what a step writes, and flushes when the step does.
func compressing(step http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		writer := gzipWriter{w, gzip.NewWriter(w)}
		step(writer, r)
		_ = writer.zip.Close()
	}
}

type gzipWriter struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (g gzipWriter) Write(p []byte) (int, error) { return g.zip.Write(p) }

func (g gzipWriter) Flush() {
	_ = g.zip.Flush()
	_ = http.NewResponseController(g.ResponseWriter).Flush()
}

const keepAliveEvery = 2 * time.Second

var _ = Describe("A stream that is held", func() {
	DescribeTable("keeps its caller alive, through a wait too, and a retry stays unseen", func(s wire, first string) {
		under("", func(w world) {
			w.upstream.Play(s.pinging(s.fail), limited(5), s.slowly(s.whole()))
			got, silence := w.listenTo(s.path)
			Expect(got.body).To(Equal(strings.Repeat(first, 2) + strings.Repeat(stream.Comment, 3) + s.whole()))
			Expect(silence).To(Equal(keepAliveEvery))
			Expect(w.logged("call ended")).To(ConsistOf(HaveKeyWithValue("attempts", 3.0)))
		})()
	}, Entry("OpenAI chat, with comments", chatWire, stream.Comment), Entry("Anthropic, with its pings", anthropicWire, anthropicWire.ping))

	It("gives the caller each of Anthropic's pings once", under("", func(w world) {
		s := anthropicWire
		w.upstream.Play(s.pinging(s.word + s.end))
		Expect(w.post(s.path, "{}").body).To(Equal(s.ping + s.ping + s.leadIn + s.ping + s.ping + s.ping + s.word + s.end))
	}))

	It("is released by a keep-alive event that must follow the lead-in", under("", func(w world) {
		s := responsesWire
		w.upstream.Play(s.pinging(s.fail))
		Expect(w.post(s.path, "{}").body).To(Equal(s.leadIn + strings.Repeat(s.ping, 5) + s.fail))
		Expect(w.attempts()).To(Equal(1))
	}))

	It("has no comment before a chat error that only quick retries delayed", under("", func(w world) {
		w.upstream.Play(stub.Then(stub.Stream(role), after(1500*time.Millisecond, stub.Stream(mishap))))
		Expect(w.call().body).To(Equal(role + mishap))
		Expect(w.attempts()).To(Equal(6))
	}))

	It("has one as soon as the caller's stated timeout needs it", under("", func(w world) {
		w.upstream.Play(stub.Then(stub.Stream(role), after(1500*time.Millisecond, stub.Stream(mishap))))
		_, silence := w.listenTo(chat, "X-Stainless-Read-Timeout", "10")
		Expect(silence).To(Equal(5 * time.Second))
	}))

	DescribeTable("ends in the provider's own error event if no retry does better", func(s wire) {
		for _, retry := range []http.HandlerFunc{unavailable, stub.Drop, stub.Reply(400, overflow), succeed} {
			under("", func(w world) {
				w.upstream.Play(s.slowly(s.leadIn, "", s.fail), retry)
				got, _ := w.listenTo(s.path)
				Expect(got.events()).To(Equal(s.leadIn + s.fail))
				Expect(got.broken).To(BeFalse())
			})()
		}
	}, wiresWithComments)

	DescribeTable("gets no comment on a wire whose SDKs would break on one", func(s wire) {
		under("", func(w world) {
			w.upstream.Play(s.pinging(s.word + s.end))
			got, _ := w.listenTo(s.path)
			Expect(got.body).To(Equal(s.leadIn + strings.Repeat(s.ping, 5) + s.word + s.end))
		})()
	}, Entry("Gemini", geminiWire), Entry("Bedrock", bedrockWire))

	It("does not hide a silent provider from the caller's own timeout", under("", func(w world) {
		w.upstream.Play(stub.Then(stub.Stream(role), after(20*time.Second, stub.Stream(word, endMark))))
		_, silence := w.listenTo(chat)
		Expect(silence).To(BeNumerically(">=", 18*time.Second))
	}))

	It("breaks off visibly if it was cut and no retry does better", under("", func(w world) {
		w.upstream.Play(stub.Then(chatWire.pinging(role), stub.Drop), unavailable)
		got, _ := w.listenTo(chat)
		Expect(got.broken).To(BeTrue())
		Expect(got.events()).To(Equal(role + strings.Repeat(chatWire.ping, 5) + role))
	}))

	DescribeTable("is readable after early headers, whichever attempt is compressed", func(first, second http.HandlerFunc, want string) {
		under("maxRetries: 1", func(w world) {
			w.upstream.Play(first, second)
			got, silence := w.listenTo(chat, "Accept-Encoding", "gzip")
			Expect(got.Header).NotTo(HaveKey("Content-Encoding"))
			Expect(got.events()).To(HaveSuffix(want))
			Expect(got.broken).To(BeFalse())
			Expect(silence).To(BeNumerically("<=", keepAliveEvery))
		})()
	},
		Entry("the only one", compressing(chatWire.pinging(word+endMark)), succeed, word+endMark),
		Entry("the first", compressing(chatWire.pinging(mishap)), stub.Stream(word, endMark), word+endMark),
		Entry("the retry", chatWire.pinging(mishap), wholeStream(gzipped(word+endMark), "Content-Encoding", "gzip"), word+endMark),
		Entry("the one whose error stands", compressing(chatWire.pinging(mishap)), unavailable, mishap),
	)

	It("may be a document that the provider pads with white space", under("", func(w world) {
		padded := wire{contentType: "application/json", leadIn: " ", ping: "\n"}
		w.upstream.Play(padded.pinging(`{"error":{"code":503,"message":"oops"}}`), succeed)
		got, silence := w.listenTo(chat)
		Expect(strings.TrimSpace(got.body)).To(Equal(done))
		Expect(silence).To(BeNumerically("<=", keepAliveEvery))
	}))

	It("fails after idleMs without output, however many keep-alives come", under("timeouts: {idleMs: 2500}", func(w world) {
		w.upstream.Play(chatWire.slowly(slices.Concat([]string{word}, slices.Repeat([]string{chatWire.ping}, 20), []string{endMark})...))
		got := w.call()
		Expect(got.broken).To(BeTrue())
		Expect(got.took).To(Equal(2500 * time.Millisecond))
	}))
})

var _ = Describe("Under streams: Whole", func() {
	const whole = "streams: Whole"

	DescribeTable("a failure after output is retried unseen", func(s wire) {
		// The first comment is due with the last word. A failure at that same instant could come first, and a chat
		// stream that has had no comment gets none while it waits for a retry.
		lost := stub.Then(s.slowly(s.leadIn, s.word, s.word, s.word), stub.Pause(200*time.Millisecond))
		for _, first := range []http.HandlerFunc{lost, stub.Then(lost, stub.Drop), stub.Then(lost, stub.Stream(s.fail)), stub.Then(lost, stub.Stream(s.word[:9]))} {
			under(whole, func(w world) {
				w.upstream.Play(first, s.slowly(s.leadIn, s.word, s.end))
				got, silence := w.listenTo(s.path)
				Expect(got.events()).To(Equal(s.whole()))
				Expect(got.broken).To(BeFalse())
				if s.takesComments {
					Expect(silence).To(BeNumerically("<=", keepAliveEvery))
				} else {
					Expect(got.body).To(Equal(s.whole()))
				}
				Expect(w.pool.Used()).To(BeZero())
			})()
		}
	}, everyWire)

	It("an answer that the provider aborted is retried unseen", under(whole, func(w world) {
		w.upstream.Play(chatWire.slowly(word, aborted, event("[DONE]")), stub.Stream(word, endMark))
		Expect(w.call().events()).To(Equal(word + endMark))
	}))

	It("a stream is released after four minutes, with fewer than 300 comments", under(whole+", deadlineMs: 600000", func(w world) {
		w.upstream.Play(chatWire.slowly(append(slices.Repeat([]string{word}, 400), endMark)...))
		began := time.Now()
		response := w.open()
		defer response.Body.Close()
		comments := 0
		for lines := bufio.NewScanner(response.Body); lines.Scan() && lines.Text()+"\n" == stream.Comment; {
			comments++
		}
		Expect(time.Since(began)).To(Equal(4*time.Minute + time.Second))
		Expect(comments).To(Equal(119))
	}))

	DescribeTable("a stream that breaks in the last bytes of its finish is retried unseen", func(s wire, finish string) {
		sent := s.leadIn + s.word + finish
		for missing := 1; missing <= 3; missing++ {
			under(whole, func(w world) {
				w.upstream.Play(stub.Then(s.slowly(sent[:len(sent)-missing]), stub.Drop), s.slowly(s.whole()))
				got := w.post(s.path, "{}")
				Expect(got.events()).To(Equal(s.whole()), "%d bytes were missing", missing)
				Expect(got.broken).To(BeFalse())
				Expect(w.attempts()).To(Equal(2))
			})()
		}
	},
		Entry("OpenAI chat", chatWire, stopped), Entry("Responses", responsesWire, responsesWire.end),
		Entry("Anthropic", anthropicWire, anthropicWire.end), Entry("Gemini", geminiWire, geminiWire.end),
		Entry("Bedrock", bedrockWire, stub.BedrockFrame("event", "messageStop", "{}")), Entry("Ollama", ollamaWire, ollamaWire.end),
	)

	DescribeTable("a stream that breaks after its very last mark is a success", func(s wire) {
		under(whole, func(w world) {
			w.upstream.Play(stub.Then(s.slowly(s.whole()), stub.Drop))
			got := w.post(s.path, "{}")
			Expect(got.body).To(Equal(s.whole()))
			Expect(got.broken).To(BeFalse())
			Expect(w.attempts()).To(Equal(1))
		})()
	}, wiresWithComments, Entry("Bedrock", bedrockWire), Entry("Ollama", ollamaWire))

	DescribeTable("a stream that ends cleanly with no last line end is a success, and stays as it came", func(s wire) {
		for _, sent := range []string{strings.TrimSuffix(s.whole(), "\n"), strings.TrimRight(s.whole(), "\n")} {
			under(whole, func(w world) {
				w.upstream.Play(s.slowly(sent))
				got := w.post(s.path, "{}")
				Expect(got.body).To(Equal(sent))
				Expect(got.broken).To(BeFalse())
				Expect(w.attempts()).To(Equal(1))
				Expect(w.metric(`requests_total{outcome="success",route="r"}`)).To(Equal(1.0))
			})()
		}
	}, everyWire, Entry("Ollama", ollamaWire))

	It("holdMs: 0 does not switch the holding off", under(whole+", timeouts: {holdMs: 0}", func(w world) {
		w.upstream.Play(geminiWire.slowly(geminiWire.word, geminiWire.fail), stub.Stream(geminiWire.whole()))
		Expect(w.post(geminiWire.path, "{}").body).To(Equal(geminiWire.whole()))
	}))

	It("a stream that lasts longer than holdMs is still held", under(whole, func(w world) {
		w.upstream.Play(chatWire.slowly(slices.Repeat([]string{word}, 100)...), stub.Stream(word, endMark))
		Expect(w.call().events()).To(Equal(word + endMark))
	}))

	It("a stall is retried unseen after idleMs", under(whole+", timeouts: {idleMs: 3000}", func(w world) {
		w.upstream.Play(stub.Then(stub.Stream(word, word), stub.Hang), stub.Stream(word, endMark))
		Expect(w.call().events()).To(Equal(word + endMark))
	}))

	It("a fallback answers after a late failure", under(whole+", "+toSpare, func(w world) {
		w.upstream.Play(where("spare", stub.Stream(word, endMark), chatWire.slowly(word, word, word, mishap)))
		Expect(w.call().events()).To(Equal(word + endMark))
		Expect(w.models()).To(Equal("m spare"))
	}))

	It("the caller gets one attempt's events if every attempt fails", under(whole, func(w world) {
		w.upstream.Play(chatWire.slowly(word, word, mishap))
		Expect(w.call().events()).To(Equal(word + word + mishap))
	}))

	It("a stream that outgrows the pool is relayed", func() {
		inWorldOf(Options{PoolBytes: 64 << 10}, rendered(routeR, policyOfR(whole)).JSON, func(w world) {
			long := strings.Repeat(word, 10_000)
			w.upstream.Play(stub.Stream(long, mishap))
			Expect(w.call().events()).To(Equal(long + mishap))
			Expect(w.attempts()).To(Equal(1))
		})
	})

	It("a stream that outlasts deadlineMs is relayed", under(whole+", deadlineMs: 2500", func(w world) {
		w.upstream.Play(chatWire.slowly(word, word, word, word, mishap))
		Expect(w.call().events()).To(Equal(strings.Repeat(word, 4) + mishap))
		Expect(w.attempts()).To(Equal(1))
	}))

	It("a stream with no keep-alives is relayed before its caller's time is up", under(whole, func(w world) {
		w.upstream.Play(geminiWire.slowly(append(slices.Repeat([]string{geminiWire.word}, 20), geminiWire.end)...))
		got, silence := w.listenTo(geminiWire.path, "X-Server-Timeout", "6")
		Expect(got.body).To(Equal(strings.Repeat(geminiWire.word, 20) + geminiWire.end))
		Expect(silence).To(BeNumerically("<", 6*time.Second))
	}))

	It("a call that is not safe to repeat is relayed at once", under(whole, func(w world) {
		w.upstream.Play(stub.Then(stub.Stream(word), stub.Hang))
		Expect(w.tryFor(time.Millisecond, chat, `{"tools":[{"type":"mcp"}]}`).body).To(Equal(word))
	}))
})

func finished(reason, usage string) string {
	return `{"choices":[{"message":{"role":"assistant","content":""},"finish_reason":"` + reason + `"}]` + usage + `}`
}

const noTokens = `,"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}`

var _ = Describe("A 200 that is of no use", func() {
	const (
		generate = "/r/v1beta/models/m:generateContent"
		badCall  = `{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`
	)

	DescribeTable("is retried, and is the caller's as it came if nothing does better", func(provider, path, body string, attempts int) {
		among([]string{routeOf(provider)}, func(w world) {
			w.upstream.Play(stub.Reply(200, body, "X-Request-Id", "first"))
			got := w.post(path, ask)
			Expect(got.StatusCode).To(Equal(200))
			Expect(got.body).To(Equal(body))
			Expect(got.broken).To(BeFalse())
			Expect(got.Header.Get("X-Request-Id")).To(Equal("first"))
			Expect(got.outcome()).To(Equal("retries-exhausted"))
			Expect(w.attempts()).To(Equal(attempts))
		})()
	},
		Entry("a failing finish reason", "deepseek", chat, finished("insufficient_system_resource", ""), 6),
		Entry("no output and no tokens", "openrouter", chat, finished("stop", noTokens), 6),
		Entry("a body that is not JSON", "openai", chat, "{broken", 6),
		Entry("but only twice if it was billed", "gemini", generate, badCall, 3),
	)

	It("is the caller's although its retries met errors", among([]string{routeOf("gemini")}, func(w world) {
		w.upstream.Play(stub.Reply(200, badCall), unavailable)
		Expect(w.post(generate, "{}").body).To(Equal(badCall))
	}))

	It("does not make its lane look down if it was billed", among([]string{routeOf("gemini")}, func(w world) {
		w.upstream.Play(stub.Reply(200, badCall))
		for range 5 {
			w.post(generate, newCall("m"))
		}
		Expect(w.metric(`lanes{route="r",state="down"}`)).To(BeZero())
	}))

	DescribeTable("goes to a fallback that lists its class", func(provider, reason, class string) {
		among([]string{routeOf(provider), policyOfR("fallbacks: [{model: spare, when: [" + class + "]}]")}, func(w world) {
			w.primary(stub.Reply(200, finished(reason, "")))
			Expect(w.call().by()).To(Equal("spare"))
			Expect(w.models()).To(Equal("m spare"))
		})()
	},
		Entry(nil, "openai", "content_filter", "ContentPolicy"),
		Entry(nil, "zai", "model_context_window_exceeded", "ContextOverflow"),
	)

	DescribeTable("is never a valid answer, which is not retried, delayed, changed or logged", func(request, contentType, body string) {
		for _, streams := range []string{"Relay", "Whole"} {
			under("mode: Always, "+toSpare+", streams: "+streams, func(w world) {
				w.upstream.Play(stub.Reply(200, body, "Content-Type", contentType))
				got := w.try(request)
				Expect(got.body).To(Equal(body))
				Expect(got.took).To(BeZero())
				Expect(got.Header.Get(attemptsHeader)).To(Equal("1"))
				Expect(w.logged("attempt failed")).To(BeEmpty())
				Expect(w.metric(`requests_total{outcome="success",route="r"}`)).To(Equal(1.0))
			})()
		}
	},
		Entry("text with a usage of zero", ask, "application/json", strings.TrimSuffix(done, "}")+noTokens+"}"),
		Entry("a tool call with a usage of zero", ask, "application/json", `{"choices":[{"message":{"tool_calls":[{"id":"1"}]},"finish_reason":"tool_calls"}]`+noTokens+"}"),
		Entry("a model that says nothing", ask, "application/json", finished("stop", `,"usage":{"total_tokens":13}`)),
		Entry("one that states no usage", ask, "application/json", finished("stop", "")),
		Entry("a call that left no room for output", `{"model":"m","max_tokens":1}`, "application/json", finished("stop", noTokens)),
		Entry("one empty choice of two", ask, "application/json",
			`{"choices":[{"message":{"content":""},"finish_reason":"content_filter"},{"message":{"content":"hi"},"finish_reason":"stop"}]}`),
		Entry("a refusal", ask, "application/json", `{"choices":[{"message":{"content":null,"refusal":"No."},"finish_reason":"stop"}]`+noTokens+"}"),
		Entry("chunks with only filter results or usage", ask, "text/event-stream",
			event(`{"choices":[],"prompt_filter_results":[{}]}`)+word+event(`{"choices":[]`+noTokens+"}")+endMark),
		Entry("text that a filter ended", ask, "text/event-stream", word+event(`{"choices":[{"delta":{},"finish_reason":"content_filter"}]}`)+event("[DONE]")),
	)

	DescribeTable("is never a whole answer that only looks odd", func(provider, path, body string) {
		among([]string{routeOf(provider)}, func(w world) {
			w.upstream.Play(stub.Reply(200, body))
			got := w.post(path, `{"stream":false}`)
			Expect(got.body).To(Equal(body))
			Expect(got.broken).To(BeFalse())
			Expect(w.logged("attempt failed")).To(BeEmpty())
		})()
	},
		Entry("Ollama's one document that is not done", "ollama", "/r/api/chat", `{"message":{"content":"hi"},"done":false}`),
		Entry("images of which some were blocked", "bedrock", "/r/model/m/invoke", `{"images":["eA=="],"error":"Some images were blocked."}`),
	)
})
