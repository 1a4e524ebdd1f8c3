// Package upload takes in a message that arrives in parts, for any protocol, in bounded memory.
package upload

import (
	"sync"

	"github.com/busbar-mq/busbar/core"
)

var chunks = sync.Pool{New: func() any { return new([]byte) }}

// Message gathers up to a chunk in memory. Past that it streams to the core, and keeps
// only its first chunk, to route by. Its zero value is empty, and so is one that is freed.
type Message struct {
	first, next *[]byte
	upload      *core.Upload
}

// Write adds the next part, and waits if the disk is behind. When the message outgrows
// its first chunk, start is asked for an upload; if that fails, the message must be freed.
func (m *Message) Write(part []byte, start func(first []byte) (*core.Upload, error)) (err error) {
	if m.first == nil {
		m.first = chunks.Get().(*[]byte)
	}
	if part = fill(m.first, part); len(part) > 0 && m.upload == nil {
		if m.upload, err = start(*m.first); err != nil {
			return err
		}
		m.next = chunks.Get().(*[]byte)
		m.upload.Write(*m.first)
	}
	for len(part) > 0 {
		if len(*m.next) == core.ChunkSize {
			m.upload.Write(*m.next)
			*m.next = (*m.next)[:0]
		}
		part = fill(m.next, part)
	}
	return nil
}

// fill appends to a chunk until it is full, and returns what did not fit.
func fill(chunk *[]byte, data []byte) []byte {
	n := min(len(data), core.ChunkSize-len(*chunk))
	*chunk = append(*chunk, data[:n]...)
	return data[n:]
}

// Capacity returns the size of the buffers that the message holds.
func (m *Message) Capacity() (bytes int) {
	for _, chunk := range [...]*[]byte{m.first, m.next} {
		if chunk != nil {
			bytes += cap(*chunk)
		}
	}
	return bytes
}

// Finish follows the last Write. It returns the whole message, or else its first chunk and
// an upload that the caller must send or abort. The bytes are valid until Free.
func (m *Message) Finish() (first []byte, upload *core.Upload) {
	if upload, m.upload = m.upload, nil; upload != nil {
		upload.Write(*m.next)
	}
	return *m.first, upload
}

// Free gives back the buffers, and aborts the upload of a message that was not finished.
func (m *Message) Free() {
	if m.upload != nil {
		m.upload.Abort()
	}
	for _, chunk := range [...]*[]byte{m.first, m.next} {
		if chunk != nil {
			*chunk = (*chunk)[:0]
			chunks.Put(chunk)
		}
	}
	*m = Message{}
}
