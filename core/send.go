package core

import "github.com/busbar-mq/busbar/core/message"

// Send is one message on its way in, and what became of it.
type Send struct {
	To *Entity
	// Message is the whole message, of any size, or the first chunk of Upload. It is copied.
	Message message.Message
	Upload  *Upload
	Tx      *Tx

	// Ticket must be committed before the sender is told of success.
	Ticket Ticket
	Err    error
}

// Size returns the whole message's, in bytes.
func (s *Send) Size() int64 {
	if s.Upload != nil {
		return s.Upload.size
	}
	return int64(len(s.Message.Raw))
}

// Send routes and stores messages, in order. It waits if the disk is behind.
func (c *Client) Send(sends []Send) {
	c.sending(sends, func() {
		for i := range sends {
			sends[i].Ticket, sends[i].Err = c.sendTogether(sends[i:i+1], false)
		}
	})
}

// SendAll is Send for messages that must all be taken, or none. They must have the same Tx.
func (c *Client) SendAll(sends []Send) (ticket Ticket, err error) {
	c.sending(sends, func() { ticket, err = c.sendTogether(sends, false) })
	return ticket, err
}

// sending calls send under the lock, with what has to come before and after it.
func (c *Client) sending(sends []Send, send func()) {
	b := c.broker
	c.takeUploads(sends)
	b.lock()
	defer b.mu.Unlock()
	b.fetchSlots(sends)
	send()
	c.noteTargets()
}

// noteTargets remembers where the last message went, to pace the client by.
func (c *Client) noteTargets() {
	r := &c.broker.router
	c.account().NoteActivity()
	c.lastTargets = c.lastTargets[:0]
	for _, t := range r.targets[min(r.firstTarget, len(r.targets)):] {
		if t.queue != nil { // else it was a duplicate there
			c.lastTargets = append(c.lastTargets, t.queue)
		}
	}
}

// sendTogether routes all the messages before it publishes any, and leaves their publications in b.publications.
func (c *Client) sendTogether(sends []Send, schedule bool) (ticket Ticket, err error) {
	b := c.broker
	if err = b.admitSend(maxPendingBytes); err == nil && len(sends) > 1 {
		err = b.admitTogether(sends)
	}
	b.router.reset()
	b.router.origin, b.router.moving, b.publications = c.origin, false, b.publications[:0]
	for i := 0; i < len(sends) && err == nil; i++ {
		b.publications = append(b.publications, publication{})
		err = c.route(&b.publications[i], &sends[i], schedule)
	}
	if err == nil {
		c.sent += uint64(len(sends))
	}
	if err == nil && len(sends) > 0 && sends[0].Tx != nil && !schedule {
		if err = sends[0].Tx.add(b.publications); err == nil {
			return 0, nil
		}
	}
	if err != nil {
		for i := range sends {
			sends[i].refuse(b, err)
		}
		return 0, err
	}
	for i := range b.publications {
		ticket = max(ticket, b.publish(&b.publications[i], 0))
		b.publications[i].body = nil
	}
	b.limitExpress()
	c.await(ticket)
	return ticket, nil
}

func (s *Send) refuse(b *Broker, cause error) {
	if s.Upload != nil {
		b.closeParcel(&s.Upload.parcel, 0)
	}
	if s.Tx != nil {
		s.Tx.doomLocked(cause)
	}
}

// persistent reports whether a message must be stored before it is confirmed.
func (c *Client) persistent(m *message.Message) bool {
	return m.Persistent() || c.ServiceBus
}

// route works out what a send would publish. With schedule, it is scheduled even if it is already due.
func (c *Client) route(p *publication, s *Send, schedule bool) error {
	b, m := c.broker, &s.Message
	p.persistent, p.enqueued = c.persistent(m), b.now
	if p.body, p.size = m.Raw, int64(len(m.Raw)); s.Upload != nil {
		if p.body, p.parcel, p.size = nil, s.Upload.parcel, s.Upload.size; s.Upload.err != nil {
			return s.Upload.err
		}
		// How it is stored was settled by its first chunk, and the client may have put a token since.
		p.persistent = p.persistent && (p.parcel.logged || !s.To.spec.Durable())
	}
	t := trip{message: m}
	if schedule && s.Tx != nil {
		t.flags = flagStuck // until the transaction commits
	}
	p.priority = message.DefaultPriority
	switch scheduledFor := b.clock.fromClient(m.ScheduledTime()); {
	case schedule || scheduledFor > b.now:
		schedule, p.due = true, max(scheduledFor, 0)
	case c.ServiceBus:
		t.expires = expiryAfter(m.Header.TTL, b.now)
	case c.LikeServiceBus:
		p.due, t.expires = b.clock.fromClient(m.DeliveryTime()), expiryAfter(m.Header.TTL, b.now)
	default:
		due, err := m.Due(b.clock.toClient(b.now))
		if err != nil {
			return &Error{Code: NotAllowed, Text: err.Error()}
		}
		p.due = b.clock.fromClient(due)
		p.priority, t.amendment = min(m.Header.Priority, priorities-1), m.DelayServed()
		if t.expires = b.clock.fromClient(m.AbsoluteExpiry()); t.expires == 0 {
			t.expires = expiryAfter(m.Header.TTL, b.now)
		} else if t.expires < 0 {
			t.expires = 1
		}
	}
	if t.group = groupOf(m); p.due <= b.now {
		p.due = 0
	}
	err := b.router.route(p, p.size, func() error { return b.router.enter(s.To, t, schedule) })
	if err == nil {
		err = b.admitIndexes(p)
	}
	p.express = s.To.properties.Express && s.Tx == nil && b.space.room > expressRoom && p.mayBeExpress()
	return err
}
