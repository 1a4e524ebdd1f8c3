package bridge

import "github.com/busbar-mq/busbar/core/budget"

const (
	// batchBytes bounds the messages that a bridge holds in memory, unless a single one is larger.
	batchBytes = 4 << 20
	// keptBytes is the largest buffer that outlasts its batch.
	keptBytes = 4 * batchBytes
	// heldCopies is how many times over a batch is in memory: as it arrives, as it waits, and as it is passed on.
	heldCopies = 3
)

// memory charges an attempt's buffers to the broker's budget, which may end the attempt like any connection.
type memory struct {
	tab  budget.Tab
	kept int // the size to which batches have stretched the buffers
}

func newMemory(account *budget.Account) *memory { return &memory{tab: budget.Tab{Account: account}} }

// hold charges for a whole batch. The caller must then try to pass that on even if it is evicted,
// or a message that is too large for the budget would stop the bridge for ever.
func (m *memory) hold(bytes int) {
	if bytes <= keptBytes {
		m.kept = max(m.kept, bytes)
	}
	m.tab.Account.NoteActivity()
	m.tab.Set(heldCopies * int64(max(m.kept, bytes)))
}

// release follows hold once the batch is passed on.
func (m *memory) release() { m.tab.Set(heldCopies * int64(m.kept)) }

// reuse empties a buffer, and lets go of one that a large message has stretched.
func reuse(buffer []byte) []byte {
	if cap(buffer) > keptBytes {
		return nil
	}
	return buffer[:0]
}
