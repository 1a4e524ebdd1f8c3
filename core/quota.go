package core

// A quota counts what an entity holds, what is on its way to the log, and what open transactions have for it.

// arrivingBytes is what a pending batch will add to an entity.
type arrivingBytes struct {
	ticket Ticket
	bytes  int64
}

// size returns the bytes that count towards a queue's or topic's quota.
func (e *Entity) size() int64 {
	size := e.bytes + e.promised
	for _, a := range e.arriving {
		if !e.broker.isCommitted(a.ticket) {
			size += a.bytes
		}
	}
	return size
}

func (e *Entity) noteArriving(ticket Ticket, bytes int64) {
	a := &e.arriving[ticket%2]
	if a.ticket != ticket {
		*a = arrivingBytes{ticket: ticket}
	}
	a.bytes += bytes
}

// promise counts messages of open transactions. They take room, and keep the entity from being removed as idle.
func (q *queue) promise(messages int, bytes int64) {
	q.promised += messages
	q.entity.users += messages
	q.entity.root.promised += bytes
}
