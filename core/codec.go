package core

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/busbar-mq/busbar/wal"
)

// Records, pages and checkpoints are runs of varints and counted strings.

func putUint[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](buf []byte, value T) []byte {
	return binary.AppendUvarint(buf, uint64(value))
}

func putBytes[T ~string | ~[]byte](buf []byte, text T) []byte {
	return append(putUint(buf, len(text)), text...)
}

func putLocation(buf []byte, at wal.Location) []byte {
	return putUint(putUint(putUint(buf, at.Segment), at.Offset), at.Size)
}

// errMalformed means a fault in the broker, since checksums catch a disk's.
var errMalformed = errors.New(reasonMalformed + "; " + wal.RepairAdvice)

const reasonMalformed = "stored data does not have the expected form"

// decoder reads fields in turn. After a failure it yields zeros, so callers check err once.
type decoder struct {
	buf []byte
	err error
}

func (d *decoder) more() bool { return len(d.buf) > 0 }

func (d *decoder) fail() { d.abort(errMalformed) }

// abort stops decoding if err is set. The first cause is kept.
func (d *decoder) abort(err error) {
	if err != nil {
		d.buf, d.err = nil, cmp.Or(d.err, err)
	}
}

func (d *decoder) uint() uint64 {
	// This is binary.Uvarint, which with its checks took an eighth of the core's time.
	var value uint64
	for i, digit := range d.buf {
		if value |= uint64(digit&0x7f) << (7 * uint(i) & 63); digit < 0x80 {
			d.buf = d.buf[i+1:]
			return value
		}
	}
	d.fail()
	return 0
}

func (d *decoder) int() int64 {
	zigzag := d.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// count reads the number of items that follow, each of at least a byte.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.buf)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	text := d.buf[:n]
	d.buf = d.buf[n:]
	return text
}

// below reads a number that must be less than limit.
func (d *decoder) below(limit uint8) uint8 {
	n := d.uint()
	if n >= uint64(limit) {
		d.fail()
		return 0
	}
	return uint8(n)
}

func (d *decoder) location() wal.Location {
	return wal.Location{Segment: wal.Segment(d.uint()), Offset: uint32(d.uint()), Size: uint32(d.uint())}
}

func (d *decoder) flags() refFlags { return refFlags(d.below(uint8(storedFlags) + 1)) }
