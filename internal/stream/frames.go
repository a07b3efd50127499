package stream

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"
)

const (
	// preludeSize covers a frame's length, its headers' length and their checksum.
	preludeSize = 12
	// maxFrame is the largest frame that is decoded. A larger one is output.
	maxFrame = 256 << 10
)

// frameReader cuts Bedrock's binary stream into frames for the AWS library,
// which can only pull.
type frameReader struct {
	frame, chunk []byte
	// headers are those of the last event that was decoded, and name is its type.
	headers []byte
	name    string
	// length is that of the frame being read, once its prelude is in, and read is how much of it has come.
	length, read int
	// skipped is set when the last frame was too large to decode.
	skipped bool
	// endsApart is set on a stream whose end mark has a small frame of its own: Converse's, or one of typed events.
	endsApart bool
}

func (f *frameReader) free() {
	f.frame, f.chunk, f.headers = nil, nil, nil
}

func (s *Scanner) readFrames(p []byte) {
	f := s.frames
	for len(p) > 0 && !s.settled() {
		n := min(len(p), max(f.length, preludeSize)-f.read)
		if f.length <= maxFrame {
			f.frame = append(f.frame, p[:n]...)
		}
		p, f.read = p[n:], f.read+n

		switch {
		case f.length == 0 && f.read == preludeSize:
			f.length = int(binary.BigEndian.Uint32(f.frame))
			s.passed = f.length < preludeSize+crc32.Size || crc32.ChecksumIEEE(f.frame[:8]) != binary.BigEndian.Uint32(f.frame[8:])
		case f.read == f.length:
			if f.skipped = f.length > maxFrame; f.skipped {
				s.record(output)
			} else {
				s.readFrame()
			}
			f.length, f.read = 0, 0
			f.frame, f.chunk = recycle(f.frame), recycle(f.chunk)
		}
		s.advance(n)
	}
}

func (s *Scanner) readFrame() {
	f := s.frames
	content := f.frame[preludeSize : len(f.frame)-crc32.Size]
	headers := content[:min(uint64(binary.BigEndian.Uint32(f.frame[4:])), uint64(len(content)))]
	// Nearly every frame has the headers of the one before, and decoding them is what allocates.
	if len(headers) > 0 && bytes.Equal(headers, f.headers) {
		s.readBedrockEvent(f.name, content[len(headers):])
		return
	}
	message, err := eventstream.NewDecoder().Decode(bytes.NewReader(f.frame), nil)
	if err != nil {
		s.passed = true
		return
	}
	header := func(name string) string {
		value, _ := message.Headers.Get(name).(eventstream.StringValue)
		return string(value)
	}

	switch header(eventstream.MessageTypeHeader) {
	case eventstream.ExceptionMessageType:
		s.fail(message.Payload[:min(len(message.Payload), maxKept)], header(eventstream.ExceptionTypeHeader))
	case eventstream.ErrorMessageType:
		s.fail([]byte(header(eventstream.ErrorMessageHeader)), header(eventstream.ErrorCodeHeader))
	default:
		f.headers, f.name = append(recycle(f.headers), headers...), header(eventstream.EventTypeHeader)
		s.readBedrockEvent(f.name, message.Payload)
	}
}

func (s *Scanner) readBedrockEvent(name string, payload []byte) {
	f := s.frames
	if name != "chunk" {
		f.endsApart = true
		s.readConverseEvent(name, payload)
		return
	}
	// InvokeModel wraps each of the model's own events in base64.
	var err error
	f.chunk, err = base64.StdEncoding.AppendDecode(f.chunk, chunkBytes(payload))
	if err != nil {
		s.passed = true
		return
	}
	s.event.write(f.chunk)
	f.endsApart = f.endsApart || s.event.signs().has(typed)
	s.dispatch()
}

// chunkBytes gives a chunk's "bytes" member, with no copy if it is written as Bedrock writes it.
func chunkBytes(payload []byte) []byte {
	rest, isFirst := bytes.CutPrefix(payload, []byte(`{"bytes":"`))
	encoded, _, _ := bytes.Cut(rest, []byte(`"`))
	if isFirst && bytes.IndexByte(encoded, '\\') < 0 {
		return encoded
	}
	return []byte(gjson.GetBytes(payload, "bytes").Str)
}

func (s *Scanner) readConverseEvent(name string, payload []byte) {
	signs := readType([]byte(name))
	if name == "metadata" {
		signs = leadIn
		if s.seen.has(end) {
			signs |= last
		}
	}
	if !signs.has(leadIn) {
		s.record(signs | output)
		return
	}
	// Only these events have anything to read: the stop reason and the usage.
	s.event.write(payload)
	s.notes.add(&s.event.object.notes)
	s.record(signs | s.event.signs()&(zeroTokens|someTokens))
	s.event.reset()
}
