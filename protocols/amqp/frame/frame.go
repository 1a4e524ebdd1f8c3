// Package frame is the AMQP 1.0 wire codec: protocol headers, frames,
// performatives and the types inside them. It does no I/O.
//
// A frame is laid out as
//
//	size (4 bytes, of the whole frame) | data offset (1, in 4-byte words) | type (1) | channel (2)
//	extended header (ignored) | performative | payload (transfers only)
//
// [Split] finds a frame, [Frame.Performative] says what it holds, and that
// type's Decode method reads [Frame.Body], overwriting every field. [Transfer],
// [Disposition] and [Flow] point into the input and do not allocate; every other
// type owns its memory. Append methods write one whole frame, with every field
// present, because some clients read fields by index.
package frame

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/busbar-mq/busbar/core/encoding"
)

// The protocol headers that open each layer of a connection.
const (
	HeaderAMQP = "AMQP\x00\x01\x00\x00"
	HeaderTLS  = "AMQP\x02\x01\x00\x00"
	HeaderSASL = "AMQP\x03\x01\x00\x00"
)

const (
	// HeaderSize is the length of a protocol header, and of a frame's fixed header.
	HeaderSize = 8
	// MinMaxFrameSize is the least max-frame-size that a peer may announce.
	MinMaxFrameSize = 512
)

// Type tells the layer that a frame belongs to.
type Type uint8

// The frame types.
const (
	TypeAMQP Type = 0
	TypeSASL Type = 1
)

// ErrIncomplete means that more bytes are needed. It is not a fault of the peer.
var ErrIncomplete = errors.New("incomplete frame")

// Frame is a view of one frame. An empty Body makes it a heartbeat.
type Frame struct {
	Type    Type
	Channel uint16
	Body    []byte
}

// Split returns the frame that buf starts with, and its size. If buf is too
// short, the error is exactly [ErrIncomplete] and size is how long buf must be
// before trying again, never more than maxSize. Any other error is an [*Error]
// with the condition [CondFramingError].
func Split(buf []byte, maxSize uint32) (f Frame, size int, err error) {
	if len(buf) < HeaderSize {
		return Frame{}, HeaderSize, ErrIncomplete
	}
	n, offset := binary.BigEndian.Uint32(buf), 4*uint32(buf[4])
	if n > maxSize || offset < HeaderSize || offset > n || Type(buf[5]) > TypeSASL {
		return Frame{}, 0, framingError(n, maxSize, offset, buf[5])
	}
	if uint64(n) > uint64(len(buf)) {
		return Frame{}, int(n), ErrIncomplete
	}
	return Frame{Type(buf[5]), binary.BigEndian.Uint16(buf[6:]), buf[offset:n:n]}, int(n), nil
}

func framingError(size, maxSize, offset uint32, frameType byte) error {
	switch {
	case size > maxSize:
		return Errorf(CondFramingError, "a frame of %d bytes exceeds the max-frame-size of %d (limits.frame-size)", size, maxSize)
	case Type(frameType) > TypeSASL:
		return Errorf(CondFramingError, "unknown frame type %d", frameType)
	}
	return Errorf(CondFramingError, "a frame of %d bytes cannot have its body at offset %d", size, offset)
}

// Performative returns the descriptor that the body starts with, such as
// [encoding.DescTransfer], or 0 if it has none or an unknown symbolic one.
func (f Frame) Performative() encoding.Descriptor {
	d, _, _ := encoding.SplitDescriptor(f.Body)
	return d
}

// AppendHeartbeat appends an empty frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(dst, 0, 0, 0, HeaderSize, HeaderSize/4, byte(TypeAMQP), 0, 0)
}

// performativeStart is the length of a frame header and a short descriptor.
const performativeStart = HeaderSize + 3

// beginFrame starts a frame and the field list of its performative.
func beginFrame(dst []byte, t Type, channel uint16, d encoding.Descriptor) (out []byte, start int) {
	out, _ = encoding.Begin(append(dst, 0, 0, 0, 0, HeaderSize/4, byte(t), byte(channel>>8), byte(channel),
		encoding.CodeDescribed, encoding.CodeSmallUlong, byte(d)))
	return out, len(dst)
}

// endFrame completes a frame that has so many fields, and that payload bytes will follow.
func endFrame(dst []byte, start, fields, payload int) []byte {
	dst = encoding.EndList(dst, start+performativeStart, fields)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start+payload))
	return dst
}

// beginComposite starts a described list inside a performative.
func beginComposite(dst []byte, d encoding.Descriptor) (out []byte, start int) {
	return encoding.Begin(encoding.AppendDescriptor(dst, d))
}

// DecodeError says which field of which type could not be read.
type DecodeError struct {
	Type  string
	Field string // empty if the fault is in the type as a whole
	Err   error
}

// ErrMissing is the cause of a [DecodeError] for a mandatory field that is null or absent.
var ErrMissing = errors.New("it is mandatory but missing")

func (e *DecodeError) Error() string {
	if e.Field == "" {
		return fmt.Sprintf("malformed %s: %v", e.Type, e.Err)
	}
	return fmt.Sprintf("%s field %s: %v", e.Type, e.Field, e.Err)
}

func (e *DecodeError) Unwrap() error { return e.Err }
