package stream

import (
	"net/http"
	"strings"
)

const (
	// maxDocument is how much of a body that is not a stream is judged.
	maxDocument = 4 << 20
	// maxKeepAlive is more than any keep-alive takes, so an unknown event of this size is output before it is whole.
	maxKeepAlive = 1 << 10

	byteOrderMark = "\xef\xbb\xbf"
)

// framing is how a body is divided into events.
type framing uint8

const (
	document framing = iota
	serverSent
	jsonLines
	jsonArray
	binaryFrames
)

// Scanner judges the body of one 200. It is not safe for concurrent use.
type Scanner struct {
	wire Wire
	// framing is the Content-Type's until the bytes show another.
	framing framing
	gzip    *inflater
	encoded bool
	// labelledJSON is set by that Content-Type. wantsJSON is set where a body that is neither JSON nor a stream is a failure.
	labelledJSON, wantsJSON bool

	// mark counts the bytes of a byte order mark that have been skipped.
	mark   int
	begun  bool
	size   int
	text   textReader
	frames *frameReader
	event  event

	// fed counts the body's bytes, and scanned those that were read before the result was settled.
	// unusualFinishAt is what scanned was at the end of the event that gave an unusual finish reason, or 0.
	fed, scanned, unusualFinishAt int

	// seen is the signs of all events so far.
	seen    sign
	notes   notes
	tally   tally
	outputs int
	failure *Failure
	// passed is set when the body is nothing that we can judge, and opaque when not even a usage can be read in it.
	passed, opaque bool
	// ended is set once the very last mark has come, with the line ends that a reader needs in order to act on it.
	ended bool
	// finished is set while a finish reason or a closing usage is the stream's latest word on its answer.
	finished bool
	closed   bool
	cut      bool
}

// NewScanner returns a scanner for the body of a 200 with these headers. The
// caller must Close it.
func NewScanner(wire Wire, header http.Header) *Scanner {
	s := &Scanner{wire: wire, opaque: wire == Unknown}
	s.event.object.tally = &s.tally
	if wire == Bedrock {
		s.tally.readHeaders(header)
	}
	mediaType, _, _ := strings.Cut(strings.ToLower(header.Get("Content-Type")), ";")
	switch strings.TrimSpace(mediaType) {
	case "text/event-stream":
		s.framing = serverSent
	case "application/x-ndjson", "application/ndjson", "application/jsonl":
		s.framing = jsonLines
	case "application/vnd.amazon.eventstream":
		s.framing = binaryFrames
	case "application/json":
		s.labelledJSON, s.wantsJSON = true, wire != Plain
	case "", "text/html":
		s.wantsJSON = wire != Plain
	case "text/plain":
		// Text of no stated length may be a gateway's own stream of words, and InvokeModel answers in any type.
		s.wantsJSON = wire != Plain && wire != Bedrock && header.Get("Content-Length") != ""
	}
	if kind, _, _ := strings.Cut(mediaType, "/"); kind == "audio" || kind == "image" || kind == "video" {
		s.opaque = true
	}
	switch strings.ToLower(strings.TrimSpace(strings.Join(header.Values("Content-Encoding"), ","))) {
	case "", "identity":
	case "gzip", "x-gzip":
		s.encoded = true
	default:
		s.encoded, s.opaque = true, true
	}
	s.passed = s.opaque
	return s
}

// Feed reads the next bytes of the body, as received. It never blocks and does not keep p.
func (s *Scanner) Feed(p []byte) {
	if s.fed += len(p); s.closed || s.failure != nil || len(p) == 0 {
		return
	}
	switch {
	case s.opaque:
	case s.encoded:
		s.inflate(p)
	default:
		s.take(p)
	}
	if s.passed {
		s.outputs++
	}
}

func (s *Scanner) inflate(p []byte) {
	if s.gzip == nil {
		s.gzip = newInflater(func(p []byte) bool { s.take(p); return s.failure == nil && s.tally.unjudged < maxInflated })
	}
	if !s.gzip.write(p) && s.failure == nil {
		s.passed, s.opaque = true, true
	}
}

// take takes decoded bytes.
func (s *Scanner) take(p []byte) {
	if !s.passed {
		s.read(p)
	}
	if s.passed {
		s.tally.keepTail(p)
	}
}

// Close says that the body has ended or is abandoned. It judges what is pending
// and frees everything. Closing again does nothing.
func (s *Scanner) Close() {
	if s.closed {
		return
	}
	s.closed = true
	if s.gzip != nil {
		s.gzip.close()
	}
	if !s.settled() && s.frames == nil {
		s.finishText()
	}
	s.cut = !s.settled() && s.lacksEnd()
	if !s.settled() && !s.cut {
		s.judgeFinish()
	}
	if s.passed {
		s.tally.readTail()
	}
	s.gzip, s.event = nil, event{}
	if s.frames != nil {
		s.frames.free()
	}
}

// Released reports that nothing is left to wait for: a stream's output began before any error, a document has
// ended well, or the body is nothing that we can judge. An empty answer is never released: it ends as a Failure.
func (s *Scanner) Released() bool {
	if s.failure != nil {
		return s.failure.AfterOutput
	}
	return s.passed || s.Streaming() && s.seen.has(output) || s.closed && !s.cut
}

// Outputs is a count that grows whenever output arrives, also in the middle of an event or a document, and never for
// keep-alives or lead-in. In a body that cannot be judged, any byte counts.
func (s *Scanner) Outputs() int { return s.outputs }

// Ended reports that the stream's very last mark has come, so that nothing can make it a failure any more. Gemini's
// server-sent events have no such mark, and some chat servers leave out [DONE]: those streams end with their body.
// So does a stream whose last mark lacks its line ends: it is whole if the body ends cleanly, and not if it breaks.
func (s *Scanner) Ended() bool { return s.ended }

// hasLastMark is like Ended, but does not wait for the line ends.
func (s *Scanner) hasLastMark() bool { return s.Streaming() && s.seen.has(last) }

// Finished reports that a stream's answer has all come, so that it does not matter whether the rest of the body does.
// An empty answer needs its very last mark, since only its usage tells whether it is a failure.
func (s *Scanner) Finished() bool {
	return s.ended || s.finished && s.seen.has(output) && s.failure == nil
}

// Failure returns the first error in the body, or a finish that may be a failure, or nil. A finish is reported once
// the very last mark has come, or by Close.
func (s *Scanner) Failure() *Failure { return s.failure }

// Streaming reports whether the body is a stream of events, not one document.
func (s *Scanner) Streaming() bool { return s.framing != document }

// Cut reports, after Close, that a generation call's body was empty, or that
// its stream stopped with neither an end mark nor an error.
func (s *Scanner) Cut() bool { return s.cut }

// settled reports that no further byte can change the result.
func (s *Scanner) settled() bool { return s.passed || s.failure != nil }

func (s *Scanner) lacksEnd() bool {
	switch {
	case s.wire == Plain:
		return false
	case !s.begun:
		return true
	case !s.Streaming(), s.seen.has(end), s.finished:
		return false
	case s.frames != nil && s.frames.read > 0:
		return true
	case s.frames != nil && s.frames.skipped && !s.frames.endsApart:
		// The frame that was too large to read may have held the end mark.
		return false
	}
	// Output in a grammar that we do not know may have ended in a way that we do not know.
	return s.seen.has(known) || !s.seen.has(output)
}

// read judges decoded bytes.
func (s *Scanner) read(p []byte) {
	if !s.begun {
		rest := s.begin(p)
		s.advance(len(p) - len(rest))
		if p = rest; !s.begun {
			return
		}
	}
	if s.frames != nil {
		s.readFrames(p)
		if s.frames.length > maxKeepAlive {
			s.outputs++
		}
		return
	}
	size := s.event.size
	// The limit falls on the same byte however the body is split.
	if room := maxDocument - s.size; room >= 0 {
		head := p[:min(len(p), room+1)]
		s.size += len(head)
		s.readText(head)
		if s.size > maxDocument && !s.Streaming() && s.failure == nil {
			s.passed = true
		}
		p = p[len(head):]
	}
	s.readText(p)
	if s.event.size != size && s.event.hasData() && (!s.Streaming() || s.event.showsOutput()) {
		s.outputs++
	}
}

// begin skips a byte order mark and white space, which some servers send to keep a connection open.
func (s *Scanner) begin(p []byte) []byte {
	for i, c := range p {
		switch {
		case s.mark < len(byteOrderMark) && c == byteOrderMark[s.mark]:
			s.mark++
		case isSpace(c):
		default:
			s.begun = true
			// A frame starts with its length, which is under 32 MiB.
			if c <= 1 && s.wire != Plain {
				s.framing, s.frames = binaryFrames, &frameReader{}
			}
			return p[i:]
		}
	}
	return nil
}

// dispatch judges the event that has been gathered.
func (s *Scanner) dispatch() {
	e := &s.event
	switch {
	case e.isError(s.wire, !s.Streaming()):
		s.fail(e.body(), "")
	case !s.Streaming() && s.wantsJSON && e.isObject && e.object.isMalformed():
		// What it holds may be the model's output, so it is not kept as an error's text.
		s.fail(nil, NotJSON)
	default:
		signs := e.signs()
		closingUsage := s.isClosingUsage(signs)
		if signs.has(text) || s.Streaming() && signs.has(members) && !signs.has(leadIn) && !closingUsage {
			signs |= output
		}
		s.notes.add(&e.object.notes)
		s.record(signs)
		s.finished = s.finished || closingUsage && s.framing == serverSent && s.wire == OpenAIChat
	}
	e.reset()
}

// isClosingUsage reports whether an event is the usage that follows an answer. Where no finish reason came before it,
// it must be the first to count tokens, because some servers put a running count in every event.
func (s *Scanner) isClosingUsage(signs sign) bool {
	counted := signs & (zeroTokens | someTokens)
	if counted == 0 || signs.has(output|text) {
		return false
	}
	return s.seen.has(end) || s.seen.has(output) && !s.seen.has(someTokens|counted) && !signs.has(typed)
}

// record adds what a whole event showed.
func (s *Scanner) record(signs sign) {
	ends := signs.has(last) && !s.seen.has(last)
	if signs.has(output) && signs.has(known) && (s.finished || s.seen.has(end)) {
		signs |= endIsUnsure
	}
	s.seen |= signs
	if signs.has(end | endIsUnsure) {
		// An array needs its bracket and a JSON line its line end, which are their very last marks.
		s.finished = !s.seen.has(endIsUnsure) && (s.framing == serverSent || s.framing == binaryFrames)
	}
	if signs.has(output) || !s.Streaming() {
		s.outputs++
	}
	if ends && s.Streaming() {
		// A JSON line has yet to get its line end, which startLine looks for.
		s.ended = s.framing != jsonLines && !s.text.wholeData
		s.judgeFinish()
	}
}
