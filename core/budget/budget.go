// Package budget keeps what clients make the broker hold within one limit on memory.
//
// Memory is of two sorts. What a connection holds is charged to its Account, and can be had back
// by closing it: when the budget runs out, the heaviest accounts go. What closing a greedy
// connection would not free, such as entities, is counted by its Kind, and is refused before it is made.
//
// Charges are estimates, made for a read or a batch and never for each message. A nil Budget,
// Account or Tab has no limit. Every method may be called by any goroutine, and under any lock.
package budget

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The default limit, and the lowest that a broker can work in.
const (
	Default = 1 << 30
	Least   = 128 << 20
)

const (
	// reserved is for the program itself, and for the batches on their way to the log.
	reserved = 48 << 20
	// An account that has moved messages within activePeriod weighs activeAllowance less, which is what the buffers
	// of a busy connection come to. A quiet one weighs quietAllowance less, for a consumer's prefetch, unless it is
	// stalled. So both outlast any number of stalled ones that hold less.
	activePeriod                    = 2 * time.Second
	activeAllowance, quietAllowance = 4 << 20, 512 << 10
	// WaitStep is how soon to ask MustWait again.
	WaitStep = 20 * time.Millisecond
	maxWait  = 5 * time.Second
)

// Kind is a sort of memory that is refused ahead, since it is not taken back.
type Kind uint8

// The kinds.
const (
	// Connections is what any connection costs by being open.
	Connections Kind = iota
	// Entities includes their rules.
	Entities
	// Indexes are those of sessions, and duplicate histories.
	Indexes
	kinds
)

// Budget is the memory of one broker.
type Budget struct {
	limit int64
	// room is what may be charged. The rest is for caches, and for the collector to work in.
	room    int64
	started time.Time

	lasting [kinds]atomic.Int64
	// held is over all accounts, and leaving over those that are evicted and not yet closed.
	held, leaving       atomic.Int64
	evictions, refusals atomic.Int64

	mu       sync.Mutex
	accounts map[*Account]struct{}
}

// New returns a budget of so many bytes, or the default for 0.
func New(limit int64) *Budget {
	limit = max(cmp.Or(limit, Default), Least)
	return &Budget{limit: limit, room: (limit - reserved) / 3 * 2, started: time.Now(), accounts: map[*Account]struct{}{}}
}

// Error is a refusal for want of memory, or the reason for an eviction.
type Error struct {
	Limit int64
	// Why says what has taken the memory.
	Why string
}

func (e *Error) Error() string {
	return fmt.Sprintf("the broker has reached its memory limit of %d MiB: %s", e.Limit>>20, e.Why)
}

// Refuse counts and returns a refusal.
func (b *Budget) Refuse(format string, args ...any) error {
	b.refusals.Add(1)
	return &Error{b.limit, fmt.Sprintf(format, args...)}
}

// Room returns how many bytes may be charged in all.
func (b *Budget) Room() int64 { return b.room }

// Limit returns the size of the budget.
func (b *Budget) Limit() int64 { return b.limit }

// Add counts memory of a kind, or with a negative number its end.
func (b *Budget) Add(kind Kind, bytes int64) {
	if b != nil && b.lasting[kind].Add(bytes) > 0 && bytes > 0 {
		b.enforce()
	}
}

// Admits reports whether a user who has own bytes of a kind may have more. The kinds share five
// eighths of the room. Past that, a kind that has little and a user who has little can still
// grow, so that one greedy user stops nobody else. An eighth always remains for accounts.
func (b *Budget) Admits(kind Kind, own int64) bool {
	if b == nil {
		return true
	}
	all := b.allLasting()
	return all < b.room/8*5 || b.lasting[kind].Load() < b.room/16 || own < b.room/256 && all < b.room/4*3
}

func (b *Budget) allLasting() (bytes int64) {
	for kind := range b.lasting {
		bytes += b.lasting[kind].Load()
	}
	return bytes
}

// staying is what is charged and not about to be given back. What was stored under a larger budget, or is scheduled
// or forwarded, can pass Admits by. It must not take the accounts' eighth, or no client could stay to consume or delete it.
func (b *Budget) staying() int64 {
	return min(b.allLasting(), b.room/8*7) + b.held.Load() - b.leaving.Load()
}

func (b *Budget) enforce() {
	if b.staying() > b.room {
		b.shed(b.room, nil)
	}
}

// shed evicts the heaviest accounts if more than mark is charged, and then some more, so that it is
// not due again at once. It stops short of the asker, and reports whether the charges are now within mark.
func (b *Budget) shed(mark int64, asker *Account) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.staying() <= mark { // another has seen to it
		return true
	}
	type candidate struct {
		account *Account
		weight  int64
	}
	candidates, now := make([]candidate, 0, len(b.accounts)), time.Since(b.started)
	for a := range b.accounts {
		if weight, ok := a.weight(now); ok {
			candidates = append(candidates, candidate{a, weight})
		}
	}
	slices.SortFunc(candidates, func(x, y candidate) int { return cmp.Compare(y.weight, x.weight) })
	for _, c := range candidates {
		if c.account == asker || b.staying() <= mark-b.room/16 {
			break
		}
		c.account.evict()
	}
	return b.staying() <= mark
}

// Usage is the state of a budget, in bytes.
type Usage struct {
	Limit, Room int64
	// Held is what connections hold beyond their own cost.
	Held, Connections, Entities, Indexes int64
	// Evictions counts the connections that were closed for memory, and Refusals what was turned down.
	Evictions, Refusals int64
}

// Usage returns the budget's state.
func (b *Budget) Usage() Usage {
	if b == nil {
		return Usage{}
	}
	return Usage{
		Limit: b.limit, Room: b.room, Held: b.held.Load(),
		Connections: b.lasting[Connections].Load(), Entities: b.lasting[Entities].Load(), Indexes: b.lasting[Indexes].Load(),
		Evictions: b.evictions.Load(), Refusals: b.refusals.Load(),
	}
}
