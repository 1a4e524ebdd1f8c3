package core

import (
	"slices"

	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/wal"
)

// parcel is a body being stored ahead of its publication. Nothing refers to it
// yet, so a crash, an abort or a rollback needs no record to undo it.
type parcel struct {
	id     wal.Segment
	logged bool
	ticket Ticket // of its last chunk
}

func (p *parcel) blob() blob { return blob{Location: wal.Location{Segment: p.id}} }

func (b *Broker) newParcel(logged bool) parcel {
	b.bodies.lastParcel = b.bodies.lastParcel.Next()
	p := parcel{id: b.bodies.lastParcel, logged: logged}
	b.hold(p.blob().Location)
	return p
}

func (b *Broker) stage(p *parcel, chunk []byte) {
	if !p.logged {
		b.addChunk(p.id, blob{Location: b.addScratch(chunk)})
		return
	}
	b.emit(recordBody, chunk)
	b.record = putUint(b.record[:0], p.id)
	p.ticket = b.emit(recordStage, b.record)
}

func (b *Broker) applyStage(d *decoder) {
	id, body := wal.Segment(d.uint()), b.commits.lastBody
	if id.Kind() != wal.KindVirtual || body.Kind != recordBody {
		d.fail()
		return
	}
	chunk := blob{Location: body.Location}
	if s := b.segment(id); !b.recovering && !s.unawaited && len(s.chunks) < b.bodies.cache.maxChunks() {
		chunk.cached = b.bodies.cache.put(body.Data)
	}
	b.addChunk(id, chunk)
}

func (b *Broker) addChunk(id wal.Segment, chunk blob) {
	b.bodies.lastParcel = max(b.bodies.lastParcel, id)
	s := b.segment(id)
	s.chunks = append(s.chunks, chunk)
	b.hold(chunk.Location)
}

// closeParcel gives up the maker's hold on a parcel, once the records up to a ticket no longer need it.
func (b *Broker) closeParcel(p *parcel, after Ticket) {
	if after = max(after, p.ticket); !b.isCommitted(after) {
		b.later(effect{after: after, entry: entry{ref: ref{body: p.blob()}}})
	}
	b.release(p.blob().Location)
	if b.replicated && p.logged { // a follower has no end of recovery at which to drop it
		b.record = putUint(b.record[:0], p.id)
		b.emit(recordParcelClosed, b.record)
	}
}

func (b *Broker) applyParcelClosed(d *decoder) {
	id := wal.Segment(d.uint())
	if s := b.bodies.segments[id]; b.recovering && s != nil && s.live == 0 {
		b.retire(id, s)
	}
}

// dropUnpublishedParcels is for when whoever could have published them is gone.
func (b *Broker) dropUnpublishedParcels() {
	for id, s := range b.bodies.segments {
		if s.live == 0 {
			b.retire(id, s)
		}
	}
}

// Upload takes in a message larger than ChunkSize a chunk at a time, between other
// work. It ends by being passed to Send, or with Abort.
type Upload struct {
	client *Client
	parcel parcel
	size   int64
	err    error

	whole    []byte // see Send.KeepWhole
	wholeTab budget.Tab
}

// NewUpload starts the upload of a message whose first chunk has been parsed.
func (c *Client) NewUpload(to *Entity, head *message.Message) *Upload {
	c.broker.lock()
	defer c.broker.mu.Unlock()
	u := &Upload{client: c, parcel: c.broker.newParcel(c.persistent(head) && to.spec.Durable())}
	c.broker.segment(u.parcel.id).unawaited = to.queue != nil && !to.queue.readsSoon(0)
	include(&c.uploads, u)
	return u
}

// Write stores the next chunk, of at most ChunkSize bytes. A refusal comes from Send.
func (u *Upload) Write(chunk []byte) {
	b := u.client.broker
	b.lock()
	defer b.mu.Unlock()
	if u.err == nil {
		u.err = b.admitSend(maxPendingUpload)
	}
	if u.err == nil {
		b.stage(&u.parcel, chunk)
		u.size += int64(len(chunk))
		u.client.account().NoteActivity()
	}
}

// takeUploads leaves the uploads of sends to them, and makes those that are missing. It is called without the lock.
func (c *Client) takeUploads(sends []Send) {
	for i := range sends {
		if c.uploadWhole(&sends[i]); sends[i].Upload != nil {
			delete(c.uploads, sends[i].Upload)
		}
	}
}

// uploadWhole gives a send an upload if it holds a whole message that needs one. It is called without the lock.
func (c *Client) uploadWhole(s *Send) {
	if s.Upload != nil || len(s.Message.Raw) <= ChunkSize {
		return
	}
	s.Upload = c.NewUpload(s.To, &s.Message)
	if err := new(message.Message).ParseHead(s.Message.Raw[:ChunkSize]); err != nil || len(s.Message.Head()) >= ChunkSize {
		s.Upload.err = Errorf(TooLarge, "the sections before the message's body are over the limit of %d bytes", ChunkSize)
	}
	for chunk := range slices.Chunk(s.Message.Raw, ChunkSize) {
		s.Upload.Write(chunk)
	}
}

// Abort discards the upload.
func (u *Upload) Abort() {
	b := u.client.broker
	b.lock()
	defer b.mu.Unlock()
	delete(u.client.uploads, u)
	b.closeParcel(&u.parcel, 0)
	u.dropWhole()
}
