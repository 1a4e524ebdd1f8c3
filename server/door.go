package server

import (
	"container/list"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core/budget"
)

const (
	// What a connection costs by being open, in bytes: any, and on top of that one in TLS and one that begins as HTTP.
	connectionBytes, tlsBytes, httpBytes = 16 << 10, 22 << 10, 24 << 10
	// handshakeBytes is what crypto/tls may gather of a handshake that has not ended.
	handshakeBytes = 96 << 10
	// Past a limit, maxRefused connections at a time are kept for refusalTime, to be told why.
	maxRefused, refusalTime = 16, 2 * time.Second
	// A client that has not logged in after so long makes way for a new one, if there is no other room.
	strangerGrace = time.Second
	// A quarter of the process's file descriptors, within these bounds, is kept for storage, listeners, bridges and refusals.
	minKeptFiles, maxKeptFiles = 96, 2048
)

// door keeps the connections of all listeners within their number, the file descriptors and the memory budget.
type door struct {
	most   int
	full   error // why there is no room for more than that
	budget *budget.Budget

	mu              sync.Mutex
	seated, refused int
	strangers       list.List // of *seat, longest waiting first
}

// seat is a connection's place.
type seat struct {
	door *door
	conn net.Conn
	// These are set for one that is only there to be refused.
	refusal error
	cutOff  *time.Timer

	// The door's lock guards the rest.
	bytes    int64
	stranger *list.Element // nil once it has logged in
	since    time.Time
	left     bool
}

// newDoor takes the number of descriptors that one connection can need.
func newDoor(most, filesEach int, memory *budget.Budget, logger *slog.Logger) *door {
	d := &door{most: most, budget: memory, full: fmt.Errorf("the broker has reached its limit of %d connections (limits.connections)", most)}
	files := openFileLimit()
	if spare := max((files-min(max(files/4, minKeptFiles), maxKeptFiles))/filesEach, 1); spare < most {
		d.most, d.full = spare, fmt.Errorf("the broker has reached the %d connections that its limit of %d open files allows (ulimit -n)", spare, files)
		logger.Debug("the limit on open files allows fewer connections than limits.connections", "connections", spare, "open-files", files)
	}
	return d
}

// enter seats a new connection. With a refusal, the seat is only for saying so, and is nil if there is not even room for that.
func (d *door) enter(conn net.Conn) (s *seat, refusal error) {
	// An ousted connection is closed without the lock, but before the next is accepted, as its descriptor is needed.
	for {
		s, ousted, refusal := d.tryEnter(conn)
		if ousted == nil {
			return s, refusal
		}
		ousted.Close()
	}
}

func (d *door) tryEnter(conn net.Conn) (s *seat, ousted net.Conn, refusal error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	s = &seat{door: d, conn: conn}
	if d.seated < d.most && d.budget.Admits(budget.Connections, math.MaxInt64) {
		d.seated++
		s.stranger, s.since = d.strangers.PushBack(s), time.Now()
		s.addBytesLocked(connectionBytes)
		return s, nil, nil
	}
	if first := d.strangers.Front(); first != nil && time.Since(first.Value.(*seat).since) >= strangerGrace {
		oldest := first.Value.(*seat)
		oldest.leaveLocked()
		return nil, oldest.conn, nil
	}
	if refusal = d.full; d.seated < d.most {
		refusal = d.budget.Refuse("its %d connections leave no room for another", d.seated)
	}
	if d.refused >= maxRefused {
		return nil, nil, refusal
	}
	d.refused++
	s.refusal, s.cutOff = refusal, time.AfterFunc(refusalTime, func() { conn.Close() })
	return s, nil, refusal
}

func (s *seat) addBytes(bytes int64) {
	s.door.mu.Lock()
	defer s.door.mu.Unlock()
	s.addBytesLocked(bytes)
}

func (s *seat) addBytesLocked(bytes int64) {
	if !s.left {
		s.bytes += bytes
		s.door.budget.Add(budget.Connections, bytes)
	}
}

// setKnown is socket.Admission's.
func (s *seat) setKnown(known bool) {
	s.door.mu.Lock()
	defer s.door.mu.Unlock()
	s.forgetStranger()
	if !known && !s.left && s.cutOff == nil {
		s.stranger, s.since = s.door.strangers.PushBack(s), time.Now()
	}
}

func (s *seat) forgetStranger() {
	if s.stranger != nil {
		s.door.strangers.Remove(s.stranger)
		s.stranger = nil
	}
}

func (s *seat) leave() {
	s.door.mu.Lock()
	defer s.door.mu.Unlock()
	s.leaveLocked()
}

func (s *seat) leaveLocked() {
	if s.left {
		return
	}
	s.forgetStranger()
	s.addBytesLocked(-s.bytes)
	if s.left = true; s.cutOff == nil {
		s.door.seated--
	} else {
		s.cutOff.Stop()
		s.door.refused--
	}
}
