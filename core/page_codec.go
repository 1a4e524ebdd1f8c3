package core

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// storedPage is what stays in memory, and goes into a checkpoint, of a page on
// disk: enough to pass over it, wake for it or drop it without reading it. It never changes.
type storedPage struct {
	location    wal.Location
	last        uint64
	live, ready int
	bytes       int64
	wakeAt      int64
	uses        []segmentUse
}

// segmentUse is how many bytes of a segment a page's messages hold.
type segmentUse struct {
	segment wal.Segment
	bytes   int64
}

// encode appends the page's messages to buf as a restart would find them, held
// by nobody. Fields are differences from the message before, which keeps a
// reference near twelve bytes. The caller fills in the summary's location.
func (p *page) encode(buf []byte) ([]byte, *storedPage) {
	stored := &storedPage{live: p.storable()}
	buf = putUint(buf, stored.live)
	before, lastAmendment := &ref{}, message.Amendment("")
	for i := range p.refs {
		r := &p.refs[i]
		if r.state == gone || r.flags&flagExpress != 0 {
			continue
		}
		buf = putUint(buf, r.seq-before.seq)
		buf = binary.AppendVarint(buf, int64(r.body.Segment-before.body.Segment))
		buf = binary.AppendVarint(buf, int64(r.body.Offset)-int64(before.body.Offset)-int64(before.body.Size))
		buf = putUint(buf, r.body.Size)
		buf = binary.AppendVarint(buf, r.enqueued-before.enqueued)
		buf = binary.AppendVarint(buf, r.expires-before.expires)
		buf = binary.AppendVarint(buf, r.due-before.due)
		buf = putUint(putUint(putUint(putUint(buf, r.group), r.deliveries), r.failures), r.flags)
		if r.flags&flagAmended != 0 {
			amendment := p.amendments[r.seq]
			if amendment == lastAmendment { // written as empty
				amendment = ""
			}
			buf, lastAmendment = putBytes(buf, amendment), cmp.Or(amendment, lastAmendment)
		}
		stored.include(r)
		before = r
	}
	stored.mergeUses()
	return buf, stored
}

// storable returns how many of the page's messages a restart should find.
func (p *page) storable() int { return p.live - p.express }

func (s *storedPage) include(r *ref) {
	s.last = r.seq
	if r.restingState() == ready {
		s.ready++
	}
	s.bytes += int64(r.body.Size)
	s.wakeAt = earlier(s.wakeAt, r.wakeAt())
	if n := len(s.uses); n == 0 || s.uses[n-1].segment != r.body.Segment {
		s.uses = append(s.uses, segmentUse{segment: r.body.Segment})
	}
	s.uses[len(s.uses)-1].bytes += int64(r.body.Span())
}

func (s *storedPage) mergeUses() {
	slices.SortFunc(s.uses, func(a, b segmentUse) int { return cmp.Compare(a.segment, b.segment) })
	merged := s.uses[:0]
	for _, use := range s.uses {
		if n := len(merged); n > 0 && merged[n-1].segment == use.segment {
			merged[n-1].bytes += use.bytes
		} else {
			merged = append(merged, use)
		}
	}
	s.uses = slices.Clone(merged)
}

// summarises reports whether the summary is that of these references, as the broker's counts rest on it.
func (s *storedPage) summarises(refs []ref) bool {
	var actual storedPage
	for i := range refs {
		if refs[i].seq <= actual.last {
			return false
		}
		actual.include(&refs[i])
	}
	actual.mergeUses()
	return len(refs) == s.live && actual.last == s.last && actual.ready == s.ready && actual.bytes == s.bytes && slices.Equal(actual.uses, s.uses)
}

// decodePage appends a page's references to refs.
func decodePage(data []byte, refs []ref) ([]ref, map[uint64]message.Amendment, error) {
	d := decoder{buf: data}
	var amendments map[uint64]message.Amendment
	var amendment message.Amendment
	count := d.count()
	refs = slices.Grow(refs, count)
	var r ref
	for range count {
		r.seq += d.uint()
		r.body.Segment += wal.Segment(d.int())
		r.body.Offset += r.body.Size + uint32(d.int())
		r.body.Size = uint32(d.uint())
		r.enqueued += d.int()
		r.expires += d.int()
		r.due += d.int()
		r.group, r.deliveries, r.failures, r.flags = uint32(d.uint()), uint16(d.uint()), uint16(d.uint()), d.flags()
		r.state = r.restingState()
		if r.flags&flagAmended != 0 {
			if amendments == nil {
				amendments = map[uint64]message.Amendment{}
			}
			amendment = cmp.Or(message.Amendment(d.bytes()), amendment)
			amendments[r.seq] = amendment
		}
		refs = append(refs, r)
	}
	return refs, amendments, d.err
}

func (s *storedPage) appendSummary(buf []byte) []byte {
	buf = putUint(putLocation(buf, s.location), s.last)
	buf = putUint(putUint(putUint(putUint(buf, s.live), s.ready), s.bytes), s.wakeAt)
	buf = putUint(buf, len(s.uses))
	for _, use := range s.uses {
		buf = putUint(putUint(buf, use.segment), use.bytes)
	}
	return buf
}

// maxPageBytes is more than the messages of any page add up to.
const maxPageBytes = 1 << 48

func readSummary(d *decoder) *storedPage {
	s := &storedPage{
		location: d.location(), last: d.uint(),
		live: int(d.uint()), ready: int(d.uint()), bytes: int64(d.uint()), wakeAt: int64(d.uint()),
	}
	s.uses = make([]segmentUse, d.count())
	for i := range s.uses {
		s.uses[i] = segmentUse{segment: wal.Segment(d.uint()), bytes: int64(d.uint())}
		if use := s.uses[i]; use.bytes <= 0 || use.bytes > maxPageBytes || use.segment.Kind() != wal.KindLog && use.segment.Kind() != wal.KindVirtual {
			d.fail()
		}
	}
	if s.live <= 0 || s.live > int(s.location.Size) || s.ready < 0 || s.ready > s.live || len(s.uses) == 0 || s.location.Segment.Kind() != wal.KindPages {
		d.fail()
	}
	return s
}
