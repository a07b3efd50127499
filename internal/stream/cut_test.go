package stream_test

import (
	"io"
	"strings"

	"github.com/aws/smithy-go/eventstream"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"mulligan.dev/mulligan/internal/stream"
)

var _ = Describe("A stream that is cut", func() {
	const awsGo = "aws-sdk-go-v2/1.51.2 ua/2.1 os/linux lang/go#1.26"

	It("gets one exception on Bedrock, for the AWS SDK for Go", func() {
		added := fed(stream.Bedrock, frames, bedrockOutput, bedrockEnd[:20]).CutFrame(awsGo)
		exception, err := eventstream.NewDecoder().Decode(added, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(exception.Headers.Get(":message-type").String()).To(Equal("exception"))
		Expect(io.ReadAll(added)).To(BeEmpty())
	})

	It("gets an error for genai's and Ollama's Go clients, whose older versions miss a break", func() {
		added, _ := io.ReadAll(fed(stream.Gemini, sse, data(geminiPart)).CutFrame("google-genai-sdk/1.60.0 gl-go/go1.26.0"))
		Expect(finish(fed(stream.Gemini, sse, data(geminiPart), string(added))).Outcome).To(Equal(lateError))
		added, _ = io.ReadAll(fed(stream.Ollama, ndjson, ollamaOutput).CutFrame("ollama/0.0.0 (amd64 linux) Go/go1.26.0"))
		Expect(finish(fed(stream.Ollama, ndjson, ollamaOutput, string(added))).Outcome).To(Equal(lateError))
	})

	It("gets nothing for any other caller, or on any other wire", func() {
		Expect(io.ReadAll(fed(stream.Gemini, sse, data(geminiPart)).CutFrame("google-genai-sdk/2.32.0 gl-node/v24"))).To(BeEmpty())
		Expect(io.ReadAll(fed(stream.Bedrock, frames, bedrockOutput).CutFrame("Boto3/1.43"))).To(BeEmpty())
		Expect(io.ReadAll(fed(stream.OpenAIChat, sse, chatOutput).CutFrame(awsGo))).To(BeEmpty())
	})
})

var _ = DescribeTable("An answer needs nothing more of its body", func(wire stream.Wire, text string, want bool) {
	Expect(fed(wire, "", text).Finished()).To(Equal(want))
},
	Entry("after its finish reason", stream.OpenAIChat, chatOutput+chatEnd, true),
	Entry("after a closing usage", stream.OpenAIChat, chatOutput+chatUsage, true),
	Entry("after Anthropic's stop reason", stream.Anthropic, anthropicOutput+anthropicStopReason, true),
	Entry("after Gemini's", stream.Gemini, data(geminiPart, geminiLast), true),
	Entry("after Converse's", stream.Bedrock, bedrockOutput+bedrockEnd, true),
	Entry("after a vendor's own event that follows one", stream.OpenAIChat, chatOutput+chatEnd+data(`{"cost":1}`), true),
	Entry("but not before SDKs would act on it", stream.OpenAIChat, chatOutput+strings.TrimSuffix(chatEnd, "\n"), false),
	Entry("nor in an array that is still open", stream.Gemini, "["+geminiPart+","+geminiLast, false),
	Entry("nor when it is empty", stream.OpenAIChat, chatEnd, false),
	Entry("nor while another choice may go on", stream.OpenAIChat,
		data(`{"choices":[{"index":1,"delta":{"content":"a"}}]}`)+chatOutput+chatEnd, false),
	Entry("nor from a server that puts a reason in every event", stream.OpenAIChat,
		strings.Repeat(data(`{"choices":[{"delta":{"content":"a"},"finish_reason":"null"}]}`), 2), false),
)

var _ = It("counts what follows an unusual finish, however the stream is split", func() {
	rest := chatUsage + data("[DONE]") + ": bye\n"
	text := "\n" + chatOutput + data(`{"choices":[{"finish_reason":"abort"}]}`) + rest
	for i := range len(text) {
		s := fed(stream.OpenAIChat, sse, text[:i], text[i:])
		Expect(s.UnusualFinish()).To(HaveField("Reason", "abort"))
		Expect(s.AfterUnusualFinish()).To(Equal(len(rest)))
	}
})

var _ = DescribeTable("Of a stream that goes on, the caller must wait for", func(contentType, ready, kept string) {
	Expect(fed(stream.OpenAIChat, contentType, ready+kept).Unfinished()).To(Equal(len(kept)))
},
	Entry("half a field's name", sse, chatOutput, "da"),
	Entry("half an event's name", sse, chatOutput, "event: err"),
	Entry("half its data", sse, chatOutput+"event: a\n", `data: {"choices":[`),
	Entry("half a JSON line", ndjson, ollamaOutput, `{"mess`),
	Entry("nothing of a whole event", sse, chatOutput, ""),
	Entry("nothing of whole data, even with no line end", sse, strings.TrimSpace(chatOutput), ""),
	Entry("nothing of a line that has ended", sse, "data: some words\n", ""),
	Entry("nothing of a comment", sse, chatOutput+": still th", ""),
	Entry("nothing of a huge event", sse, `data: {"image":"`+strings.Repeat("A", 64<<10), ""),
	Entry("half the event after a huge one", sse, data(`{"image":"`+strings.Repeat("A", 64<<10)+`"}`), "data: {"),
	Entry("nothing of a line that began before the body was known to be a stream", jsonType, `data: {"choices":[`, ""),
	Entry("nothing of a document", sse, `{"choices":[`, ""),
)
