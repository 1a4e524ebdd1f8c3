package budget

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Account is what one connection holds.
type Account struct {
	budget  *Budget
	onEvict func(cause error)

	activeAt atomic.Int64 // a time.Duration since the budget's start; 0 for never
	cause    atomic.Pointer[Error]
	stalls   atomic.Int32 // its tabs that are stalled

	mu     sync.Mutex
	held   int64
	closed bool
}

// Open starts an account. onEvict must end the connection, and must not block: it is called under any lock.
func (b *Budget) Open(onEvict func(cause error)) *Account {
	if b == nil {
		return nil
	}
	a := &Account{budget: b, onEvict: onEvict}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Close gives back all that is on the account's tabs. Later charges count for nothing.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.mu.Lock()
	a.addLocked(-a.held)
	a.closed = true
	a.mu.Unlock()
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	delete(a.budget.accounts, a)
}

func (a *Account) add(bytes int64) (held int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.addLocked(bytes)
	return a.held
}

func (a *Account) addLocked(bytes int64) {
	if a.closed {
		return
	}
	if a.held += bytes; a.cause.Load() != nil {
		a.budget.leaving.Add(bytes)
	}
	a.budget.held.Add(bytes)
}

// NoteActivity says that the connection has just sent, taken or settled messages.
func (a *Account) NoteActivity() {
	if a != nil {
		a.activeAt.Store(int64(time.Since(a.budget.started)) + 1)
	}
}

func (a *Account) isActive(now time.Duration) bool {
	at := time.Duration(a.activeAt.Load())
	return at != 0 && now-at < activePeriod
}

// weight ranks the account for eviction, unless that would gain nothing.
func (a *Account) weight(now time.Duration) (weight int64, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if weight = a.held; a.isActive(now) {
		weight -= activeAllowance
	} else if a.stalls.Load() == 0 {
		weight -= quietAllowance
	}
	return weight, a.held > 0 && a.cause.Load() == nil
}

func (a *Account) evict() {
	a.mu.Lock()
	cause := &Error{a.budget.limit, fmt.Sprintf("this connection held %d KiB, which is among the most, in "+
		"unread output, unfinished input, unsettled messages, open transactions or links", a.held>>10)}
	a.cause.Store(cause)
	a.budget.leaving.Add(a.held)
	a.mu.Unlock()
	a.budget.evictions.Add(1)
	a.onEvict(cause)
}

// Evicted returns why the connection must end, or nil.
func (a *Account) Evicted() error {
	if a != nil {
		if cause := a.cause.Load(); cause != nil {
			return cause
		}
	}
	return nil
}

// Tight reports whether connections hold so much that they should make do with small buffers.
func (a *Account) Tight() bool {
	return a != nil && 4*a.budget.held.Load() > a.budget.room-a.budget.allLasting()
}

// MustWait reports whether the connection should take no more memory for a WaitStep. That is while evicted
// ones are slow to let go, as others could grow faster than that. One that is moving messages never has to.
func (a *Account) MustWait() bool {
	return a != nil && a.budget.leaving.Load() > a.budget.room/8 && a.Evicted() == nil && !a.isActive(time.Since(a.budget.started))
}

// AwaitRoom waits as MustWait says, but not for ever.
func (a *Account) AwaitRoom() {
	for waited := time.Duration(0); waited < maxWait && a.MustWait(); waited += WaitStep {
		time.Sleep(WaitStep)
	}
}

// Tab is what one part of a connection has charged to its account.
type Tab struct {
	// Account is set before the first charge.
	Account *Account
	bytes   atomic.Int64
	stalled atomic.Bool
}

// SetStalled says whether the part waits for the peer to finish what it sends, or to read what it was sent.
func (t *Tab) SetStalled(stalled bool) {
	if t.Account == nil || t.stalled.Load() == stalled || t.stalled.Swap(stalled) == stalled {
		return
	}
	if stalled {
		t.Account.stalls.Add(1)
	} else {
		t.Account.stalls.Add(-1)
	}
}

// Set says how many bytes the part now holds. Like Add, it may lead to evictions, its own included.
func (t *Tab) Set(bytes int64) {
	if t != nil && t.Account != nil && t.bytes.Load() != bytes {
		t.charge(bytes - t.bytes.Swap(bytes))
	}
}

// Add charges for memory that is already in use, or with a negative number gives some back.
func (t *Tab) Add(bytes int64) {
	if t != nil && t.Account != nil {
		t.bytes.Add(bytes)
		t.charge(bytes)
	}
}

func (t *Tab) charge(bytes int64) {
	if t.Account.add(bytes); bytes > 0 {
		t.Account.budget.enforce()
	}
}

// Take is Add for memory that is yet to be used, by something that can be refused. It evicts only
// heavier accounts. It refuses a little before Add would evict, so that the client lives to hear why.
// A large amount is also refused while the evicted still have their memory.
func (t *Tab) Take(bytes int64, what string) error {
	if t == nil || t.Account == nil {
		return nil
	}
	a, b := t.Account, t.Account.budget
	if err := a.Evicted(); err != nil {
		return err
	}
	held, mark := a.add(bytes), b.room-b.room/16
	if b.staying() > mark && !b.shed(mark, a) {
		a.add(-bytes)
		return b.Refuse("%s would have this connection hold %d KiB, which is more than any other", what, held>>10)
	}
	if bytes > b.room/16 && b.staying()+b.leaving.Load() > b.room {
		a.add(-bytes)
		return b.Refuse("%s must wait until other connections have let go; try again", what)
	}
	t.bytes.Add(bytes)
	return nil
}

type accountKey struct{}

// WithAccount returns the context of a connection that has an account.
func WithAccount(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// AccountOf returns the account of a connection's context, or nil.
func AccountOf(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}
