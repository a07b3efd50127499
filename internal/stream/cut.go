package stream

import (
	"bytes"
	"io"
	"math"
	"regexp"
	"slices"

	"github.com/aws/smithy-go/eventstream"
)

// Unfinished is how many of the last bytes belong to an event or a binary frame that is not whole. They must be kept
// back, and dropped if the rest never comes. Half a frame would hide the CutFrame, and half an event after the finish
// reason would fail a whole answer with bad JSON. Of a huge event or frame only the start is kept back.
func (s *Scanner) Unfinished() int {
	switch {
	case s.encoded, s.settled(), s.closed && !s.cut && !s.finished:
		return 0
	case s.frames == nil:
		return s.text.unfinished
	case s.frames.read > maxFrame:
		return 0
	}
	return s.frames.read
}

// AfterUnusualFinish is how many of the last bytes came after the UnusualFinish. They hold the end mark, at which SDKs
// stop reading and so would miss a break. No part of a document or a compressed body can be told apart, so there it is
// all of them.
func (s *Scanner) AfterUnusualFinish() int {
	switch {
	case s.encoded, !s.Streaming():
		return math.MaxInt
	case s.unusualFinishAt == 0:
		return 0
	}
	return s.fed - s.unusualFinishAt
}

// advance counts the bytes that have just been scanned.
func (s *Scanner) advance(n int) {
	if s.scanned += n; s.unusualFinishAt == 0 && s.hasUnusualFinish() {
		s.unusualFinishAt = s.scanned
	}
}

const cutMessage = `"mulligan: the provider's response stopped before its end"`

type missesBreak struct {
	userAgent *regexp.Regexp
	wire      Wire
	framing   framing
	frame     []byte
}

// missBreaks are the SDKs that take a broken connection for the end of the answer, each with an error that it does
// raise. They are all for Go: the AWS SDK, genai before 1.76, and Ollama's client up to at least 0.20.
var missBreaks = []missesBreak{
	{regexp.MustCompile(`aws-sdk-go`), Bedrock, binaryFrames, exceptionFrame(`{"message":` + cutMessage + `}`)},
	{
		regexp.MustCompile(`google-genai-sdk/\S+ gl-go/`), Gemini, serverSent,
		[]byte(`{"error":{"code":502,"message":` + cutMessage + `,"status":"UNAVAILABLE"}}` + "\n\n"),
	},
	{regexp.MustCompile(`ollama/.* Go/`), Ollama, jsonLines, []byte(`{"error":` + cutMessage + "}\n")},
}

// CutFrame returns an error to send before a stream is broken off, if the caller with this User-Agent would miss the
// break. For other clients it is empty: they see the break, and handle it better than words that they do not know.
func (s *Scanner) CutFrame(userAgent string) io.Reader {
	for _, sdk := range missBreaks {
		if !s.encoded && !s.passed && sdk.framing == s.framing && sdk.userAgent.MatchString(userAgent) {
			return io.MultiReader(bytes.NewReader(s.filling()), bytes.NewReader(sdk.frame))
		}
	}
	return bytes.NewReader(nil)
}

// zeros is longer than any frame that the format allows. Nothing writes to it, so it takes no memory.
var zeros [32 << 20]byte

// filling completes a huge frame of which the caller has a part, its headers included. The AWS SDK for Go takes a body
// that stops inside a frame for one that has ended, but it does report a frame whose checksum is wrong.
func (s *Scanner) filling() []byte {
	if s.frames == nil || s.frames.read <= maxFrame {
		return nil
	}
	return zeros[:min(s.frames.length-s.frames.read, len(zeros))]
}

// MayBeCompressed reports whether a caller could still be shown a cut in a compressed response. One that needs a
// CutFrame could not, since nothing can be added to such a body.
func MayBeCompressed(wire Wire, userAgent string) bool {
	return !slices.ContainsFunc(missBreaks, func(sdk missesBreak) bool {
		return sdk.wire == wire && sdk.userAgent.MatchString(userAgent)
	})
}

func exceptionFrame(payload string) []byte {
	exception := eventstream.Message{Payload: []byte(payload)}
	exception.Headers.Set(eventstream.MessageTypeHeader, eventstream.StringValue(eventstream.ExceptionMessageType))
	exception.Headers.Set(eventstream.ExceptionTypeHeader, eventstream.StringValue("internalServerException"))
	exception.Headers.Set(eventstream.ContentTypeHeader, eventstream.StringValue("application/json"))
	var frame bytes.Buffer
	_ = eventstream.NewEncoder().Encode(&frame, exception) // Short strings always encode.
	return frame.Bytes()
}
