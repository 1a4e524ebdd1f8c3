package traffic

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/wal/journal"
)

// Span returns where the recording starts and ends, in the positions that Save takes, or why it has stopped.
func (r *Recorder) Span() (first, next uint64, err error) { return r.journal.Span() }

// Save writes the messages from one position up to another as a message file. From 0 is the oldest that is
// kept. With patterns, it takes only those sent to a name that fits one. It returns how many gaps there
// were: messages that were too large to record, or runs of them that are damaged or were pushed out unread.
func (r *Recorder) Save(ctx context.Context, to io.Writer, from, end uint64, patterns []string) (gaps int, err error) {
	p := &playback{journal: r.journal, out: NewWriter(to), end: end, patterns: patterns, begun: from != 0}
	var record []byte
	for from < end && err == nil {
		if record, from, err = p.read(record, from); len(record) > 0 {
			err = p.play(record)
		}
		if err == nil {
			err = ctx.Err()
		}
	}
	if err != nil {
		return 0, err
	}
	return p.gaps, p.out.Flush()
}

type playback struct {
	journal  *journal.Stream
	out      *Writer
	end      uint64
	patterns []string
	// begun says that what is missing from here on is a gap, and not just older than the recording.
	begun  bool
	gaps   int
	staged []byte
}

// read returns an empty record for one that is missing.
func (p *playback) read(buffer []byte, number uint64) (record []byte, next uint64, err error) {
	record, next, err = p.journal.Read(buffer[:0], number, p.end)
	if errors.Is(err, journal.ErrMissing) {
		if first, _, _ := p.journal.Span(); p.begun || number >= first {
			p.gaps++
		}
	} else if !errors.Is(err, io.EOF) {
		return record, next, err
	}
	return record, next, nil
}

var errRecord = errors.New("the recording holds something that this version cannot read")

func (p *playback) play(record []byte) (err error) {
	if len(record) < recordHeader {
		return errRecord
	}
	switch at := int64(binary.LittleEndian.Uint64(record[1:])); record[0] {
	case recordSent, recordMissed:
		return p.write(record, at)
	case recordCommit:
		for numbers := record[recordHeader:]; len(numbers) >= 8 && err == nil; numbers = numbers[8:] {
			if p.staged, _, err = p.read(p.staged, binary.LittleEndian.Uint64(numbers)); len(p.staged) > 0 {
				err = p.write(p.staged, at)
			}
		}
	}
	return err
}

func (p *playback) write(record []byte, at int64) error {
	const nameStart = recordHeader + 3
	if len(record) < nameStart {
		return errRecord
	}
	nameEnd := nameStart + int(binary.LittleEndian.Uint16(record[recordHeader+1:]))
	if len(record) < nameEnd {
		return errRecord
	}
	p.begun = true
	to := Place{Name: string(record[nameStart:nameEnd]), Topic: record[recordHeader] == 1}
	switch {
	case len(p.patterns) > 0 && !slices.ContainsFunc(p.patterns, func(pattern string) bool { return auth.MatchFold(pattern, to.Name) }):
		return nil
	case record[0] == recordMissed:
		p.gaps++
		return nil
	}
	return p.out.Write(&Entry{Place: to, Time: at, Message: record[nameEnd:]})
}
