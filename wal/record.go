package wal

import (
	"encoding/binary"
	"hash/crc32"
)

// A record is a frame and then its data:
//
//	checksum u32 | size of data u32 | kind u8 | data
//
// The checksum covers the rest of the record and is seeded with its location,
// so neither a recycled file's old bytes nor a misdirected read can pass.
const frameSize = 9

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// KindReserved is the kind of the records that replication makes for itself. The log's owner passes over them.
const KindReserved = 255

// Record is one entry of a batch or side file. Data is valid until its buffer is reused.
type Record struct {
	Kind     uint8
	Data     []byte
	Location Location
}

func appendRecord(buf []byte, kind uint8, data []byte) []byte {
	buf = le.AppendUint64(buf, uint64(len(data))<<32)
	return append(append(buf, kind), data...)
}

// recordSpan returns the length of the record at the start of buf, or 0 if it does not fit.
func recordSpan(buf []byte) int {
	if len(buf) < frameSize || uint64(le.Uint32(buf[4:])) > uint64(len(buf)-frameSize) {
		return 0
	}
	return frameSize + int(le.Uint32(buf[4:]))
}

func recordChecksum(record []byte, segment Segment, offset uint32) uint32 {
	const scatter = 0x9e3779b1 // keeps nearby segments and offsets from cancelling out
	return crc32.Update(uint32(segment)*scatter^offset, castagnoli, record[4:])
}

// signRecords fills in the checksums of records about to be written at offset,
// and appends each to sums.
func signRecords(records []byte, segment Segment, offset uint32, sums []byte) []byte {
	for len(records) > 0 {
		span := recordSpan(records)
		sum := recordChecksum(records[:span], segment, offset)
		le.PutUint32(records, sum)
		sums = le.AppendUint32(sums, sum)
		records, offset = records[span:], offset+uint32(span)
	}
	return sums
}

// verifyRecords checks records read from offset, and appends each checksum to sums.
func verifyRecords(records []byte, segment Segment, offset uint32, sums []byte) ([]byte, bool) {
	for len(records) > 0 {
		span := recordSpan(records)
		if span == 0 || le.Uint32(records) != recordChecksum(records[:span], segment, offset) {
			return sums, false
		}
		sums = append(sums, records[:4]...)
		records, offset = records[span:], offset+uint32(span)
	}
	return sums, true
}

// Sheet gathers the records of one pages or scratch segment in memory.
type Sheet struct {
	Segment Segment
	buf     []byte
}

// NewSheet returns an empty sheet with room for capacity bytes.
func NewSheet(segment Segment, capacity int) *Sheet {
	return &Sheet{Segment: segment, buf: make([]byte, 0, capacity)}
}

// Reset empties the sheet for another segment.
func (s *Sheet) Reset(segment Segment) { s.Segment, s.buf = segment, s.buf[:0] }

// Len returns the number of bytes gathered.
func (s *Sheet) Len() int { return len(s.buf) }

// Fits reports whether a record of that size can be added without growing the sheet.
func (s *Sheet) Fits(size int) bool { return len(s.buf)+frameSize+size <= cap(s.buf) }

// Add appends a record.
func (s *Sheet) Add(data []byte) Location {
	at := Location{Segment: s.Segment, Offset: uint32(len(s.buf)), Size: uint32(len(data))}
	s.buf = appendRecord(s.buf, 0, data)
	return at
}

// Data returns the data of a record that Add placed.
func (s *Sheet) Data(at Location) []byte { return s.buf[int(at.Offset)+frameSize:][:at.Size] }
