package core

import (
	"iter"
	"slices"
)

// This file is for those who watch sends, and need more of one than the core does.

// KeepWhole reads back a message that has come as an upload, for Whole, and waits for the disk to do so. It comes
// before the send is made, and DropWhole after. If there is no memory to spare, the send goes on without.
func (s *Send) KeepWhole() {
	u := s.Upload
	if u == nil || u.whole != nil || u.err != nil {
		return
	}
	b := u.client.broker
	if b.sync(u.parcel.ticket) != nil { // the send will fail too
		return
	}
	u.wholeTab.Account = u.client.account()
	err := u.wholeTab.Take(u.size, "reading back a large message")
	if err == nil {
		b.lock()
		defer b.mu.Unlock()
		u.whole, err = b.fetchBlobs(make([]byte, 0, u.size), slices.Clone(b.segment(u.parcel.id).chunks))
	}
	if err != nil {
		b.options.Logger.Warn("cannot read back a large message", "error", err)
		u.dropWhole()
	}
}

// DropWhole gives back the memory that KeepWhole took, as aborting the upload does too.
func (s *Send) DropWhole() {
	if s.Upload != nil {
		s.Upload.dropWhole()
	}
}

func (u *Upload) dropWhole() {
	u.whole = nil
	u.wholeTab.Set(0)
}

// Whole returns all of the message, or nil if it came as an upload that has not been read back.
func (s *Send) Whole() []byte {
	if s.Upload == nil || s.Upload.size == int64(len(s.Message.Raw)) {
		return s.Message.Raw
	}
	return s.Upload.whole
}

// Destinations yields the members of a composite, or else the entity itself.
func (e *Entity) Destinations() iter.Seq[*Entity] {
	return func(yield func(*Entity) bool) {
		if e.members == nil {
			yield(e)
		}
		for _, member := range e.members {
			if !yield(member) {
				return
			}
		}
	}
}
