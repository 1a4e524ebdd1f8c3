package core

import (
	"container/heap"
	"math"
	"time"
)

const (
	// The alarm never sleeps longer than this, so that it notices a jump of the wall clock.
	maxSleep = time.Second
	// Expired messages are never delivered, so clearing them out can wait and be done together.
	expiryGrain = 1000
	// One alarm attends to only so many pages.
	maxSweeps       = 16
	retryUnreadable = time.Minute
)

// timers wakes the broker for delayed and expiring messages. It tracks pages, not
// messages, so those that wait cost no memory or time. The price is a pass over
// its page, and perhaps a read, when one falls due at a time of its own.
type timers struct {
	pages pageHeap
	alarm alarm
	at    int64 // when the alarm rings
}

// earlier returns the earlier of two times, of which 0 is never.
func earlier(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func (r *ref) wakeAt() int64 {
	if r.flags&flagDeferred != 0 { // it expires only when it is asked for
		return 0
	}
	if r.flags&flagStuck != 0 && r.due != 0 { // see isOrphan
		return 1
	}
	if r.expires == 0 {
		return r.due
	}
	return earlier(r.due, (min(r.expires, math.MaxInt64-expiryGrain)/expiryGrain+1)*expiryGrain)
}

// wakeFor makes sure that a page is swept in time for one of its messages.
func (b *Broker) wakeFor(p *page, r *ref) {
	if r.due != 0 || r.expires != 0 {
		b.setWake(p, earlier(p.wakeAt, r.wakeAt()))
	}
}

func (b *Broker) setWake(p *page, at int64) {
	before := p.wakeAt
	if at == before {
		return
	}
	p.wakeAt, p.wakeOrder = at, p.last
	switch {
	case at == 0:
		heap.Remove(&b.timers.pages, p.heapIndex)
	case before == 0:
		heap.Push(&b.timers.pages, p)
	default:
		heap.Fix(&b.timers.pages, p.heapIndex)
	}
	b.armTimer()
}

// inTurn returns the page to sweep before a given one, or else that one. The pages of a
// lane that are due go in their order, so that their messages keep theirs however late the sweep is.
func (b *Broker) inTurn(p *page) *page {
	if p.isDue(b.now) {
		for _, other := range p.lane.pages {
			if other.isDue(b.now) {
				return other
			}
		}
	}
	return p
}

func (p *page) isDue(now int64) bool { return p.wakeAt != 0 && p.wakeAt <= now }

func (b *Broker) armTimer() {
	t := &b.timers
	if len(t.pages) == 0 || b.recovering || b.inTurn(t.pages[0]).loading { // the end of a read arms it
		return
	}
	at := min(t.pages[0].wakeAt, b.now+maxSleep.Milliseconds())
	if b.paging.refs > 2*b.paging.limit {
		at = max(at, b.now+10)
	}
	if !t.alarm.armed || at < t.at {
		t.at = at
		t.alarm.set(b, time.Duration(at-b.now)*time.Millisecond, (*Broker).sweepDue)
	}
}

func (b *Broker) sweepDue() {
	for range maxSweeps {
		if len(b.timers.pages) == 0 || !b.timers.pages[0].isDue(b.now) {
			break
		}
		p := b.inTurn(b.timers.pages[0])
		// Later pages wait for one that must be read, or their messages would overtake its.
		if !p.resident() && (b.paging.refs > 2*b.paging.limit || !b.loadPage(p)) {
			break
		}
		b.sweep(p)
	}
	b.armTimer()
}

// sweep readies a page's messages that are due, and removes those that have expired.
func (b *Broker) sweep(p *page) {
	if p.lane.queue.entity.ended != nil {
		b.setWake(p, 0)
		return
	}
	var next int64
	p.pins++
	for i := range p.refs {
		at, r := spot{p, int32(i)}, &p.refs[i]
		switch {
		case r.state != ready && r.state != delayed: // one that is held is looked at when it returns
			continue
		case r.flags&flagStuck != 0:
			if at.isOrphan() {
				b.discard(at)
			}
			continue
		case r.expired(b.now):
			b.expire(at)
			continue
		case r.state == delayed && r.due <= b.now:
			at.restWith(comeback{deliveries: r.deliveries, failures: r.failures, flags: r.flags})
		}
		next = earlier(next, r.wakeAt())
	}
	b.setWake(p, next)
	p.pins--
	p.tidy()
}

// pageHeap orders pages by wakeAt.
type pageHeap []*page

func (h pageHeap) Len() int { return len(h) }

func (h pageHeap) Less(i, j int) bool {
	return h[i].wakeAt < h[j].wakeAt || h[i].wakeAt == h[j].wakeAt && h[i].wakeOrder < h[j].wakeOrder
}

func (h pageHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *pageHeap) Push(item any) {
	p := item.(*page)
	p.heapIndex, *h = len(*h), append(*h, p)
}

func (h *pageHeap) Pop() any {
	last := len(*h) - 1
	p := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return p
}
