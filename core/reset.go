package core

import (
	"maps"
	"slices"
)

// Reset deletes every entity with all that it holds, and makes those of the last Declare afresh, in one
// step. It also takes the wall clock back to the real time. Consumers are ended with the given reason.
// It needs Options.Resettable. Any goroutine may call it.
func (b *Broker) Reset(why error) error {
	return b.change(func() (Ticket, error) {
		if !b.options.Resettable {
			return 0, Errorf(NotAllowed, "the broker cannot be reset")
		}
		definitions := b.entities.declared
		rules, err := b.compileDefinitions(definitions)
		if err != nil {
			return 0, err
		}
		for _, e := range slices.Collect(maps.Values(b.entities.byName)) {
			b.delete(e, why)
		}
		clear(b.locks.messages)
		b.now -= b.clock.ahead.Swap(0)
		b.totals = Totals{}
		_, err = b.declareAll(definitions, rules)
		return b.pendingTicket(), err
	})
}
