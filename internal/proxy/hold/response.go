// Package hold reads a provider's response. It holds the first bytes back while the attempt is judged,
// then relays them and the rest, and makes sure that a stream which was cut fails visibly.
package hold

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"mulligan.dev/mulligan/internal/classify"
	"mulligan.dev/mulligan/internal/proxy/body"
	"mulligan.dev/mulligan/internal/proxy/limits"
	"mulligan.dev/mulligan/internal/proxy/upstream"
	"mulligan.dev/mulligan/internal/stream"
)

// State is how far a response has come. It only moves to the right:
//
//	LeadIn ──► Output ──► Complete
//	   │          │
//	   └──────────┴─────► Errored or Cut
//
// Whether the caller has been given any of it is a separate matter. The proxy holds a response in LeadIn, and under
// streams: Whole in Output too, so that it can retry one that turns out Errored or Cut without the caller seeing it.
type State int

// The states.
const (
	// LeadIn is a 200 that has shown only events with no output, or a part of one JSON document.
	LeadIn State = iota
	// Output has something that the caller can use. A body that cannot be judged starts here, as does any other status.
	Output
	// Complete has reached its end.
	Complete
	// Errored is a 200 that reports an error, or that ended with nothing in it. The classifier says what that means.
	Errored
	// Cut stopped early and gave no reason.
	Cut
)

// Source is what a Response needs of its attempt.
type Source struct {
	// Context is the attempt's, and Cancel ends it.
	Context context.Context
	Cancel  context.CancelCauseFunc
	Wire    stream.Wire
	Pool    limits.Pool
	Buffers *body.CopyBuffers
	// StopWatch stops the watch for timeouts.firstOutputMs. It is called when the response leaves LeadIn.
	StopWatch func() bool
	// Idle is timeouts.idleMs.
	Idle       time.Duration
	Classifier *classify.Classifier
	// UserAgent is the caller's.
	UserAgent string
	// Watcher is told of the first output, on the goroutine that reads it.
	Watcher interface{ OutputBegan() }
}

// Response takes the place of a response's body. It is not safe for concurrent use.
type Response struct {
	Source
	response *http.Response
	upstream io.ReadCloser
	// scanner is nil unless the response is a 200 on a known wire.
	scanner *stream.Scanner

	held []byte
	// inPool and outsidePool add up to what is reserved for held, and forDecoder is reserved for the scanner.
	inPool, outsidePool, forDecoder int64
	// pending delivers a read that Fill stopped waiting for.
	pending chan chunk
	// quiet is the time spent waiting for the upstream since its last output.
	quiet time.Duration
	// end is io.EOF, or what broke the body. It is nil while more may come.
	end error
	// told is set once the Watcher has been.
	told bool
	// halfAnswer is set when the provider broke its answer off, and yet ended it as if it were whole.
	halfAnswer bool
	// cutFrame is set once it and held are all that the caller gets before its connection is broken.
	cutFrame io.Reader
	// brokeOff is set once the caller has been given all that came before the body broke.
	brokeOff bool
}

// New makes the Response the body of response.
func New(response *http.Response, source Source) *Response {
	r := &Response{Source: source, response: response, upstream: response.Body}
	if response.StatusCode == http.StatusOK && source.Wire != stream.Unknown {
		r.scanner = stream.NewScanner(source.Wire, response.Header)
		if response.Header["Content-Encoding"] != nil {
			r.forDecoder = decoderBytes
			r.Pool.Limits.Count(decoderBytes)
		}
	}
	if r.State() != LeadIn {
		r.leftLeadIn()
	}
	response.Body = r
	return r
}

// leftLeadIn may be called again at any later time.
func (r *Response) leftLeadIn() {
	r.StopWatch()
	if !r.told && r.response.StatusCode < http.StatusBadRequest && (r.scanner == nil || r.scanner.Released()) {
		r.told = true
		r.Watcher.OutputBegan()
	}
}

// State says how far the response has come.
func (r *Response) State() State {
	switch {
	case r.scanner != nil && r.scanner.Failure() != nil:
		return Errored
	case r.scanner != nil && r.scanner.Ended():
		return Complete
	case r.end != nil && r.CutError() != nil:
		return Cut
	case r.end != nil:
		return Complete
	case r.scanner == nil || r.scanner.Released():
		return Output
	}
	return LeadIn
}

// Scanner is nil unless the response is a 200 on a known wire.
func (r *Response) Scanner() *stream.Scanner { return r.scanner }

// Held returns the bytes that have come and have not been relayed.
func (r *Response) Held() []byte { return r.held }

// Streaming reports whether the response is a stream of events whose end the sidecar would recognise.
func (r *Response) Streaming() bool {
	return r.scanner != nil && r.scanner.Streaming() && r.Wire != stream.Plain
}

// HadOutput reports whether a stream gave output before it was Errored or Cut.
func (r *Response) HadOutput() bool {
	return r.scanner == nil || r.scanner.Streaming() && r.scanner.Released()
}

// Answered reports whether a stream has finished for a usual reason, so that no retry could do better.
func (r *Response) Answered() bool { return r.scanner.Finished() && r.scanner.UnusualFinish() == nil }

// CompleteButEmpty reports whether an Errored response is a whole answer with nothing of use in it, and no error.
func (r *Response) CompleteButEmpty() bool {
	return r.State() == Errored && r.scanner.Failure().Finish != nil && !r.halfAnswer
}

// TakePing removes one of the provider's keep-alive events from what is held, if it may go ahead of the rest.
func (r *Response) TakePing() (ping []byte) {
	ping, r.held = r.scanner.CutPing(r.held)
	return ping
}

// Ended reports whether the upstream has sent all that it will.
func (r *Response) Ended() bool { return r.end != nil }

// BrokeOff reports whether the relay has come to the point at which the body broke.
func (r *Response) BrokeOff() bool { return r.brokeOff }

// ReadError is what broke the body, or nil.
func (r *Response) ReadError() error {
	if errors.Is(r.end, io.EOF) {
		return nil
	}
	return r.end
}

// CutError says why the body is not whole, or is nil if it is or still may be.
func (r *Response) CutError() error {
	if r.halfAnswer || errors.Is(r.end, io.EOF) && r.scanner != nil && r.scanner.Cut() {
		return upstream.ErrNoEndMark
	}
	return r.ReadError()
}

// Delivered reports, after Close, whether the answer reached its end. SDKs hang up at a stream's end mark, before the body ends.
func (r *Response) Delivered() bool {
	if r.Streaming() {
		return !r.scanner.Cut()
	}
	return r.end != nil && r.CutError() == nil
}

// MayBeCut reports whether the body could yet end in a way that its Content-Length would hide.
func (r *Response) MayBeCut() bool {
	if r.scanner == nil {
		return false
	}
	if r.end != nil {
		return r.CutError() != nil || int64(r.Ready()) < r.response.ContentLength
	}
	return r.scanner.Streaming() || (len(r.held) == 0 && !r.scanner.Released())
}

// Close may be called more than once.
func (r *Response) Close() error {
	r.StopWatch()
	if r.pending != nil {
		r.Cancel(nil)
		<-r.pending
		r.pending = nil
	}
	r.dropHeld()
	if r.scanner != nil {
		r.scanner.Close()
	}
	r.Pool.Limits.Give(r.forDecoder)
	r.forDecoder = 0
	return r.upstream.Close()
}
