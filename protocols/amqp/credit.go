package amqp

import "time"

const (
	// A producer may send about creditBytes ahead, judging by the size of its last
	// messages, and less if they fan out widely. Its credit is topped up when half is used.
	creditBytes          = 8 << 20
	firstCredit          = 64
	minCredit, maxCredit = 8, 2048
	// While the core says that the client is outrunning its consumers, credit is
	// held back and the question asked again, but never for longer than maxHold.
	holdStep = time.Millisecond
	maxHold  = 250 * time.Millisecond
)

// creditor tops up the credit of a connection's producers.
type creditor struct {
	starved []*incoming
	since   time.Time // when holding back began; zero if it has not
	retry   *time.Timer
}

func (in *incoming) checkCredit() {
	if c := in.session.conn; in.credit <= in.granted/2 && !in.starved {
		in.starved = true
		c.credit.starved = append(c.credit.starved, in)
	}
}

func (in *incoming) grant() {
	credit := int64(firstCredit)
	if used := int64(in.granted - in.credit); used > 0 {
		credit = max(min(creditBytes*used/(in.received+1), int64(in.session.conn.client.MaxAhead()), maxCredit), minCredit)
	}
	in.credit = max(in.credit, uint32(credit)) // taking credit back confuses some clients
	in.granted, in.grantedAt, in.received, in.starved = in.credit, time.Now(), 0, false
	in.writeFlow(false)
}

func (c *conn) grantCredit() {
	k := &c.credit
	if len(k.starved) == 0 || c.holdCredit() {
		return
	}
	for _, in := range k.starved {
		if !in.detached {
			in.grant()
		}
	}
	clear(k.starved)
	k.starved, k.since = k.starved[:0], time.Time{}
}

func (c *conn) holdCredit() bool {
	k := &c.credit
	first, pause := k.starved[0], c.client.Outrunning()
	if pause == 0 {
		return false
	}
	if k.since.IsZero() {
		k.since = time.Now()
	}
	// The core's pause is nothing to a slow sender, whose consumers may be slower still. It has half its
	// credit left, so a hold of twice the time that it took over the other half costs a third of its speed.
	hold := max(pause*time.Duration(first.granted), 2*k.since.Sub(first.grantedAt))
	if time.Since(k.since) >= min(hold, maxHold) {
		return false
	}
	if k.retry == nil {
		k.retry = time.AfterFunc(holdStep, c.wire.WakeAndFollowUp)
	} else {
		k.retry.Reset(holdStep)
	}
	return true
}
