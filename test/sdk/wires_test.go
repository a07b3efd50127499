package sdk

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mulligan.dev/mulligan/internal/policy"
	"mulligan.dev/mulligan/internal/stub"
	"mulligan.dev/mulligan/test/rig"
)

var everyGoSDK = append(
	[]client{openAIChat, openAIResponses, anthropicMessages, anthropic2Messages, gemini, bedrock}, olderOpenAI...,
)

var _ = Describe("A stream that is cut at any byte before its finish", func() {
	for _, c := range append([]client{bedrockInvoke, anthropicOnBedrock, ollamaChat}, everyGoSDK...) {
		It("is an error to "+c.name, func(ctx SpecContext) {
			upstream := provider()
			followRecipes(start(nil, rig.Route(c.route, upstream.URL, "provider: "+c.route)))
			sent := c.leadIn + c.output + c.output
			for length := len(c.leadIn + c.output); length <= len(sent); length++ {
				for _, ending := range []http.HandlerFunc{stub.Then(), stub.Drop} {
					upstream.Play(stub.Then(c.streams(sent[:length]), ending))
					text, err := c.stream(ctx)
					Expect(err).To(HaveOccurred(), "cut after %q", sent[:length])
					Expect(text).To(HavePrefix("hi"))
					Expect(upstream.Calls()).To(HaveLen(1))
				}
			}
		})
	}
})

var _ = Describe("A Bedrock stream that is cut inside a frame too large to be kept back", func() {
	word := strings.Repeat("A", 600<<10)
	for c, large := range map[*client]string{&bedrock: converseSample(word).output, &bedrockInvoke: invokeSample(word).output} {
		It("is an error to "+c.name, func(ctx SpecContext) {
			upstream := provider()
			followRecipes(start(nil, rig.Route(c.route, upstream.URL, "provider: "+c.route)))
			// The cuts are after the prelude, in the headers, around the most that is kept back, and before and in the checksum.
			for _, length := range []int{12, 30, 256 << 10, 256<<10 + 1, len(large) - 4, len(large) - 1} {
				for _, ending := range []http.HandlerFunc{stub.Then(), stub.Drop} {
					upstream.Play(stub.Then(c.streams(c.leadIn+c.output+large[:length]), ending))
					text, err := c.stream(ctx)
					Expect(err).To(HaveOccurred(), "cut after %d bytes of the frame", length)
					Expect(text).To(Equal("hi"))
				}
			}
			for cut, sent := range map[string]string{
				"with no small frame to show what the stream is": large + large[:len(large)/2],
				"just after the frame":                           c.leadIn + large,
			} {
				upstream.Play(c.streams(sent))
				_, err := c.stream(ctx)
				Expect(err).To(HaveOccurred(), cut)
			}
		})
	}
})

var _ = Describe("A chat stream that the provider aborts, and ends with [DONE],", func() {
	for _, c := range []client{openAIChat, openAI1Chat, goOpenAI} {
		It("is an error to "+c.name, func(ctx SpecContext) {
			upstream := provider()
			upstream.Play(c.streams(c.leadIn + c.output + strings.Replace(c.end, `"stop"`, `"abort"`, 1)))
			followRecipes(start(nil, rig.Route(c.route, upstream.URL, "provider: vllm")))
			text, err := c.stream(ctx)
			Expect(err).To(MatchError(io.ErrUnexpectedEOF))
			Expect(text).To(Equal("hi"))
		})
	}
})

var _ = Describe("Through the sidecar", func() {
	maxRetries := policy.Default().MaxRetries
	for _, c := range everyGoSDK {
		Describe(c.name, Ordered, ContinueOnFailure, func() {
			var upstream *stub.Provider
			var config []byte
			BeforeAll(func() {
				upstream = provider()
				config = render(rig.Route(c.route, upstream.URL, "provider: "+c.route), rig.Policy("p", shortBackoff))
			})
			// Every spec sends the same bytes, so a sidecar that had seen one would take the next for its retry.
			BeforeEach(func() { followRecipes(startOn(config)) })

			It("gets an answer after a 400 that passes next time, on its own key", func(ctx SpecContext) {
				upstream.Play(stub.Reply(400, stub.InjectedParameter), stub.Reply(200, c.document))
				Expect(c.ask(ctx)).To(Equal("hi"))
				Expect(fmt.Sprint(upstream.Calls()[1].Header)).To(ContainSubstring("callers-key"))
			})

			It("never sees an early error in a stream, or an empty stream", func(ctx SpecContext) {
				upstream.Play(c.streams(c.leadIn, c.errorSent), c.streams(c.leadIn), c.wholeStream())
				Expect(c.stream(ctx)).To(Equal("hi"))
				Expect(upstream.Calls()).To(HaveLen(3))
			})

			It("gets the provider's error when every stream fails", func(ctx SpecContext) {
				upstream.Play(c.streams(c.leadIn, c.errorSent))
				Expect(c.stream(ctx)).Error().To(MatchError(ContainSubstring("Something broke.")))
				Expect(upstream.Calls()).To(HaveLen(maxRetries + 1))
			})

			It("raises an error that names the cause when every stream is empty", func(ctx SpecContext) {
				upstream.Play(c.streams(c.leadIn))
				Expect(shown(c.stream(ctx))).To(ContainSubstring("stopped before its answer was complete"))
			})

			It("shares maxRetries between the SDK's tries of a request that keeps failing", func(ctx SpecContext) {
				upstream.Play(stub.Reply(500, `{"error":{"message":"down"}}`, "x-should-retry", "true"))
				Expect(c.ask(ctx)).Error().To(HaveOccurred())
				Expect(upstream.Calls()).To(HaveLen(maxRetries + c.tries))
			})
		})
	}
})
