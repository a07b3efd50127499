package hold

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"time"

	"mulligan.dev/mulligan/internal/proxy/upstream"
)

// chunk is the result of one read into a borrowed buffer.
type chunk struct {
	buffer []byte
	n      int
	err    error
	took   time.Duration
}

// Fill holds the next bytes of a body that has not Ended, and waits for them no later than until.
// It reports whether bytes came or the body ended, and whether the pool has room for more.
func (r *Response) Fill(until time.Time) (came, room bool) {
	if r.pending == nil && r.isSmallDocument() {
		return true, r.keep(r.read(r.Buffers.Get(), r.idleLimit()))
	}
	if r.pending == nil {
		r.pending = make(chan chunk, 1)
		go func(result chan<- chunk, limit time.Duration) {
			// A panic on this goroutine would end every call in the pod, so it only breaks the body.
			c := chunk{buffer: r.Buffers.Get(), err: io.ErrUnexpectedEOF}
			defer func() { _ = recover(); result <- c }()
			c = r.read(c.buffer, limit)
		}(r.pending, r.idleLimit())
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case c := <-r.pending:
		r.pending = nil
		return true, r.keep(c)
	case <-timer.C:
		return false, true
	}
}

// isSmallDocument reports whether the response is of no use to the caller until
// it is whole, and so needs no timer or goroutine to release it early.
func (r *Response) isSmallDocument() bool {
	return r.scanner != nil && r.response.ContentLength >= 0 && r.response.ContentLength <= outsidePoolBytes &&
		strings.HasPrefix(r.response.Header.Get("Content-Type"), "application/json") && !r.scanner.Streaming()
}

// idleLimit is how long the next read may take, or 0 for any time.
func (r *Response) idleLimit() time.Duration {
	if r.Idle == 0 {
		return 0
	}
	return max(r.Idle-r.quiet, 1)
}

// read touches nothing that changes, so it may run on another goroutine.
func (r *Response) read(buffer []byte, limit time.Duration) chunk {
	c := chunk{buffer: buffer}
	if limit == 0 {
		c.n, c.err = r.upstream.Read(buffer)
		return c
	}
	began := time.Now()
	defer upstream.Watch(limit, r.Cancel, upstream.ErrStalled)()
	c.n, c.err = r.upstream.Read(buffer)
	c.took = time.Since(began)
	return c
}

// keep adds a chunk to what is held.
func (r *Response) keep(c chunk) (room bool) {
	defer r.Buffers.Put(c.buffer)
	r.observe(c)
	return r.add(c.buffer[:c.n])
}

// observe shows the scanner each byte once, as it comes from the upstream.
func (r *Response) observe(c chunk) {
	if errors.Is(c.err, io.EOF) {
		r.end = io.EOF
	} else if c.err != nil {
		r.end = upstream.CauseOf(r.Context, c.err)
	}
	if r.scanner == nil {
		return
	}
	outputs := r.scanner.Outputs()
	r.scanner.Feed(c.buffer[:c.n])
	if r.end != nil {
		// A break or a stall after a finished answer lost nothing, and would fail the SDKs that read to the body's end.
		if r.scanner.Finished() {
			r.end = io.EOF
		}
		r.scanner.Close()
	}
	r.halfAnswer = r.Classifier.IsHalfAnswer(r.response.Header, r.scanner.UnusualFinish())
	if r.State() == LeadIn {
		return
	}
	r.leftLeadIn()
	// Once output has begun, keep-alives do not count as progress, or they would hide a stall. Time in which
	// a slow caller keeps the sidecar from reading does not count either.
	if r.quiet += c.took; r.scanner.Outputs() != outputs {
		r.quiet = 0
	}
}

// Read relays the body, starting with what is held. An error other than io.EOF makes ReverseProxy abort the caller's connection.
func (r *Response) Read(p []byte) (int, error) {
	for r.Ready() == 0 && r.end == nil && !r.halfAnswer {
		if r.pending != nil {
			r.keep(<-r.pending)
			r.pending = nil
			continue
		}
		c := r.read(p, r.idleLimit())
		r.observe(c)
		if c.n > 0 && len(r.held) == 0 && r.withheld() == 0 {
			return c.n, nil
		}
		r.add(p[:c.n])
	}
	err := r.CutError()
	if err != nil && r.cutFrame == nil && r.scanner != nil {
		r.held, r.cutFrame = r.held[:r.Ready()], r.scanner.CutFrame(r.UserAgent)
	}
	if r.Ready() > 0 {
		n := copy(p, r.held[:r.Ready()])
		if r.held = r.held[n:]; len(r.held) == 0 {
			r.dropHeld()
		}
		return n, nil
	}
	if r.cutFrame != nil {
		if n, _ := r.cutFrame.Read(p); n > 0 {
			return n, nil
		}
	}
	r.brokeOff = err != nil
	return 0, cmp.Or(err, io.EOF)
}

// Ready is how many of the held bytes the caller may have.
func (r *Response) Ready() int { return max(len(r.held)-r.withheld(), 0) }

// withheld is how many of the last bytes are a part of an event, or would make half an answer look whole.
func (r *Response) withheld() int {
	switch {
	case r.scanner == nil || r.cutFrame != nil:
		return 0
	case r.halfAnswer:
		return r.scanner.AfterUnusualFinish()
	}
	return r.scanner.Unfinished()
}
