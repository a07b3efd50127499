package stream_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"mulligan.dev/mulligan/internal/stream"
)

func allBodies() []body {
	all := slices.Clone(bodies)
	for _, g := range grammars {
		for want, text := range map[string]string{
			whole:      g.leadIn + g.output + g.end,
			earlyError: g.leadIn + g.failure + g.output,
			lateError:  g.leadIn + g.output + g.failure,
			earlyCut:   g.leadIn,
			lateCut:    g.leadIn + g.output,
		} {
			all = append(all, body{g.name + ", " + want, g.wire, g.contentType, text, want})
		}
	}
	slices.SortFunc(all, func(a, b body) int { return strings.Compare(a.name, b.name) })
	return all
}

var _ = Describe("A scanner", func() {
	for _, b := range allBodies() {
		It("reads "+b.name+" as "+b.want+", however it arrives", func() {
			want := finish(fed(b.wire, b.contentType, b.text))
			Expect(want.Outcome).To(Equal(b.want))
			for i := range len(b.text) {
				Expect(finish(fed(b.wire, b.contentType, b.text[:i], b.text[i:]))).To(Equal(want), "split at %d", i)
			}

			s := gzipScanner(b.wire, b.contentType)
			for _, c := range gzipped(b.text) {
				s.Feed([]byte{c})
			}
			Expect(finish(s)).To(Equal(want), "compressed")

			for _, wrongType := range []string{"", jsonType, sse} {
				if b.wire == stream.Ollama && b.want == lateCut && wrongType == jsonType {
					continue // With that label, one line is a whole document.
				}
				Expect(finish(fed(b.wire, wrongType, b.text)).Outcome).To(Equal(b.want), "as %q", wrongType)
			}
			if b.contentType == frames {
				return
			}
			for _, lineEnd := range []string{"\r\n", "\r"} {
				bytewise := strings.Split(strings.ReplaceAll(b.text, "\n", lineEnd), "")
				Expect(finish(fed(b.wire, b.contentType, bytewise...)).Outcome).To(Equal(b.want), "with %q", lineEnd)
			}
		})
	}

	for _, g := range grammars {
		It("holds the lead-in of "+g.name+" and releases at its first output", func() {
			s := fed(g.wire, g.contentType, g.leadIn)
			defer s.Close()
			Expect(s.Released()).To(BeFalse())
			s.Feed([]byte(g.output))
			Expect(s.Released()).To(BeTrue())
			Expect(s.Streaming()).To(BeTrue())
		})

		It("finds "+g.name+" cut at any byte before its end mark is complete", func() {
			text := g.leadIn + g.output + strings.TrimRight(g.end, "\n")
			for i := range len(text) {
				Expect(finish(fed(g.wire, g.contentType, text[:i])).Outcome).To(BeElementOf(earlyCut, lateCut), "cut at %d", i)
			}
		})
	}

	It("keeps the error of an event, and nothing that the event echoes", func() {
		event := named("response.failed", `,"response":{"instructions":"`+strings.Repeat("secret ", 1<<17)+`","error":{"code":"c","message":"m"}}`)
		Expect(finish(fed(stream.OpenAIResponses, sse, event)).Failure.Body).
			To(MatchJSON(`{"type":"response.failed","error":{"code":"c","message":"m"}}`))
	})

	It("keeps all of a flat error event", func() {
		Expect(finish(fed(stream.OpenAIResponses, sse, named("error", `,"code":"c","vendor":{"a":1}`))).Failure.Body).
			To(MatchJSON(`{"type":"error","code":"c","vendor":{"a":1}}`))
	})

	It("names a Bedrock exception", func() {
		Expect(finish(fed(stream.Bedrock, frames, throttled)).Failure).
			To(Equal(&stream.Failure{Body: []byte(`{"message":"slow down"}`), Code: "throttlingException"}))
	})

	It("never takes what the model writes for an error or an end", func() {
		pieces := rapid.SampledFrom([]string{overloaded, `"`, `\`, "\n\n", "data: [DONE]", "event: error", `"finish_reason":"stop"`, "}", "]", "é"})
		rapid.Check(GinkgoT(), func(t *rapid.T) {
			text, _ := json.Marshal(strings.Join(rapid.SliceOfN(pieces, 1, 12).Draw(t, "text"), ""))
			events := []byte(data(`{"choices":[{"delta":{"content":` + string(text) + `}}]}`))
			s := fed(stream.OpenAIChat, sse)
			for piece := range slices.Chunk(events, rapid.IntRange(1, 9).Draw(t, "size")) {
				s.Feed(piece)
			}
			g := NewWithT(t)
			g.Expect(finish(s).Outcome).To(Equal(lateCut))
			g.Expect(finish(fed(stream.OpenAIChat, jsonType, `{"note":`+string(text)+`}`)).Outcome).To(Equal(whole))
		})
	})

	DescribeTable("releases at once what it cannot judge", func(s *stream.Scanner) {
		Expect(s.Released()).To(BeTrue())
		Expect(finish(s).Outcome).To(Equal(whole))
	},
		Entry("an unknown wire", fed(stream.Unknown, sse)),
		Entry("audio", fed(stream.Plain, "audio/mpeg")),
		Entry("a stream from a plain call", fed(stream.Plain, sse, "data: {")),
		Entry("a transcript", fed(stream.Plain, "text/plain", "[Music] hello")),
		Entry("words of no stated length", fed(stream.OpenAIChat, "text/plain", "Once upon")),
		Entry("a long text", fed(stream.OpenAIChat, jsonType, "Once", strings.Repeat(" upon", 2000))),
		Entry("another encoding", stream.NewScanner(stream.OpenAIChat, http.Header{"Content-Encoding": {"br"}})),
	)

	It("holds an empty answer until its usage could have come", func() {
		s := fed(stream.OpenAIChat, sse, chatLeadIn, chatEnd)
		Expect(s.Released()).To(BeFalse())
		Expect(s.Failure()).To(BeNil())
		s.Feed([]byte(data(`{"choices":[],"usage":{"prompt_tokens":3,"completion_tokens":0}}`, "[DONE]")))
		Expect(s.Failure()).To(Equal(&stream.Failure{Finish: &stream.Finish{Reason: "stop", Usage: stream.UsageAboveZero}}))
	})

	It("takes Ollama's one document for whole though it is not done, and more than one for a stream", func() {
		Expect(finish(fed(stream.Ollama, jsonType, ollamaOutput)).Outcome).To(Equal(whole))
		Expect(finish(fed(stream.Ollama, jsonType, ollamaOutput, ollamaOutput)).Outcome).To(Equal(lateCut))
	})

	DescribeTable("fails a generation call's body that is not JSON", func(contentType, text, kept string) {
		for i := range len(text) {
			found := finish(fed(stream.OpenAIChat, contentType, text[:i], text[i:])).Failure
			Expect(found).To(And(HaveField("Code", stream.NotJSON), HaveField("AfterOutput", false)))
			Expect(string(found.Body)).To(Equal(kept))
		}
		Expect(finish(fed(stream.Plain, contentType, text)).Outcome).To(Equal(whole))
	},
		Entry("half a document", jsonType, `{"choices":[{"message":{"content":"a`, ""),
		Entry("words in braces", jsonType, "{broken json}", ""),
		Entry("a web page", "text/html", "<html>Bad gateway</html>", ""),
		Entry("a text", jsonType, "even we are busy\n", "even we are busy"),
	)

	It("holds a document to its end, or to 4 MiB", func() {
		s := fed(stream.Plain, jsonType, `{"data":"`, strings.Repeat("a", 4<<20-9))
		Expect(s.Released()).To(BeFalse())
		Expect(s.Streaming()).To(BeFalse())
		s.Feed([]byte(`a","error":"late"}`))
		Expect(s.Released()).To(BeTrue())
		Expect(finish(s).Outcome).To(Equal(whole))
	})

	huge := strings.Repeat("A", 5<<20)
	DescribeTable("reads an event of many MiB in little memory", func(wire stream.Wire, want string, text func() string) {
		raw := []byte(text())
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		s := fed(wire, "")
		for piece := range slices.Chunk(raw, 32<<10) {
			s.Feed(piece)
		}
		runtime.ReadMemStats(&after)
		Expect(finish(s).Outcome).To(Equal(want))
		Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 1<<20))
	},
		Entry("with the end mark after an image", stream.Gemini, whole, func() string {
			return data(`{"candidates":[{"content":{"parts":[{"inlineData":{"data":"` + huge + `"}}]},"finishReason":"STOP"}]}`)
		}),
		Entry("with its type after the instructions", stream.OpenAIResponses, earlyCut, func() string {
			return data(`{"response":{"instructions":"` + huge + `"},"type":"response.created"}`)
		}),
		Entry("that is an error", stream.OpenAIChat, earlyError, func() string { return data(`{"error":"` + huge + `"}`) }),
		Entry("that is nested without end", stream.OpenAIChat, earlyCut, func() string { return `data: {"choices":` + strings.Repeat("[", 2<<20) }),
		Entry("in Converse", stream.Bedrock, lateCut, func() string { return bedrockLeadIn + converse("contentBlockDelta", huge) }),
		Entry("before Claude's end mark in InvokeModel", stream.Bedrock, lateCut, func() string {
			return chunk(`{"type":"message_start","message":{}}`) + chunk(huge)
		}),
		Entry("that follows another, and stops halfway", stream.Bedrock, lateCut, func() string { return chunk(huge) + chunk(huge)[:len(huge)] }),
		Entry("last in InvokeModel", stream.Bedrock, whole, func() string { return chunk(`{"generation":"a"}`) + chunk(huge) }),
	)

	It("allocates nothing for an event of output", func() {
		for _, g := range grammars {
			s, event := fed(g.wire, g.contentType, g.leadIn, g.output), []byte(g.output)
			Expect(testing.AllocsPerRun(100, func() { s.Feed(event) })).To(BeZero(), g.name)
		}
	})

	Describe("of a compressed body", func() {
		It("sees each event as soon as the server has flushed it", func() {
			var wire bytes.Buffer
			w, s := gzip.NewWriter(&wire), gzipScanner(stream.OpenAIChat, sse)
			for _, events := range []string{chatLeadIn, chatOutput} {
				Expect(s.Released()).To(BeFalse())
				Expect(w.Write([]byte(events))).Error().NotTo(HaveOccurred())
				Expect(w.Flush()).To(Succeed())
				s.Feed(wire.Next(wire.Len()))
			}
			Expect(s.Released()).To(BeTrue())
			Expect(finish(s).Outcome).To(Equal(lateCut))
		})

		It("reads one member after another", func() {
			s := gzipScanner(stream.OpenAIChat, sse)
			s.Feed(gzipped(chatOutput))
			Expect(s.Released()).To(BeTrue())
			s.Feed(gzipped(chatEnd))
			Expect(finish(s).Outcome).To(Equal(whole))
		})

		It("stops judging what it cannot decode", func() {
			s := gzipScanner(stream.OpenAIChat, sse)
			s.Feed([]byte(chatLeadIn))
			Expect(s.Released()).To(BeTrue())
			Expect(finish(s).Outcome).To(Equal(whole))
		})

		It("leaves no goroutine once closed", func() {
			before := runtime.NumGoroutine()
			for range 50 {
				s := gzipScanner(stream.OpenAIChat, sse)
				s.Feed(gzipped(chatOutput)[:20])
				s.Close()
				s.Close()
			}
			Expect(runtime.NumGoroutine()).To(BeNumerically("<", before+10))
		})
	})
})

var _ = DescribeTable("The wire of a path", func(want stream.Wire, paths ...string) {
	for _, path := range paths {
		Expect(stream.WireOf(path)).To(Equal(want), path)
	}
},
	Entry("is OpenAI chat", stream.OpenAIChat, "/chat/completions", "/v1/completions", "/openai/deployments/d/chat/completions/"),
	Entry("is Responses", stream.OpenAIResponses, "/responses", "/backend-api/codex/responses"),
	Entry("is Anthropic", stream.Anthropic, "/messages", "/api/anthropic/v1/messages", "/v1/publishers/anthropic/models/c@1:streamRawPredict"),
	Entry("is Gemini", stream.Gemini, "/v1beta/models/m:generateContent", "/v1/models/m:streamGenerateContent",
		"/v1beta/interactions"),
	Entry("is Bedrock", stream.Bedrock, "/model/a.b-v1:0/converse-stream", "/model/arn:aws:bedrock:r:1:profile/p/invoke"),
	Entry("is Ollama", stream.Ollama, "/api/chat", "/api/generate"),
	Entry("is plain", stream.Plain, "/v1/embeddings", "/v1/messages/count_tokens", "/responses/compact", "/model/m/count-tokens",
		"/v1/projects/p/locations/l/endpoints/e:rawPredict"),
	Entry("is unknown where a call may create or change something", stream.Unknown,
		"/v1/threads/t/messages", "/v1/messages/batches", "/v1/chat/completions/id", "/v1/responses/id/cancel",
		"/v1/files", "/model/m/async-invoke", "/tools/t/invoke", "/models/m:predictLongRunning", "/sessions/s/messages", ""),
)
