package frame

import (
	"bytes"

	"github.com/busbar-mq/busbar/core/encoding"
)

// What a transaction coordinator can do.
const (
	CapLocalTransactions   = "amqp:local-transactions"
	CapMultiTxnsPerSession = "amqp:multi-txns-per-ssn"
	CapMultiSessionsPerTxn = "amqp:multi-ssns-per-txn"
)

// Coordinator is the target of a link that carries [Declare] and [Discharge].
type Coordinator struct{ Capabilities []string }

func (c *Coordinator) decode(b []byte) error {
	var r reader
	r.open(b, encoding.DescCoordinator, "coordinator")
	c.Capabilities = r.symbols("capabilities")
	return r.err
}

func (c *Coordinator) append(dst []byte) []byte {
	dst, start := beginComposite(dst, encoding.DescCoordinator)
	return encoding.EndList(encoding.AppendSymbols(dst, c.Capabilities), start, 1)
}

// Declare starts a transaction. It is not a frame but the content of a message's
// amqp-value body; [encoding.SplitDescriptor] tells it from a [Discharge].
type Declare struct {
	GlobalID encoding.Value // absent for a local transaction
}

// Decode reads the content of an amqp-value section.
func (d *Declare) Decode(value []byte) error {
	var r reader
	r.open(value, encoding.DescDeclare, "declare")
	d.GlobalID = bytes.Clone(r.next("global-id"))
	return r.err
}

// Append appends the content of an amqp-value section.
func (d *Declare) Append(dst []byte) []byte {
	dst, start := beginComposite(dst, encoding.DescDeclare)
	return encoding.EndList(encoding.AppendValue(dst, d.GlobalID), start, 1)
}

// Discharge commits a transaction, or rolls it back if Fail is set.
type Discharge struct {
	TxnID []byte
	Fail  bool
}

// Decode reads the content of an amqp-value section.
func (d *Discharge) Decode(value []byte) error {
	var r reader
	r.open(value, encoding.DescDischarge, "discharge")
	d.TxnID = bytes.Clone(r.binary(r.required("txn-id")))
	d.Fail = r.flag("fail")
	return r.err
}

// Append appends the content of an amqp-value section.
func (d *Discharge) Append(dst []byte) []byte {
	dst, start := beginComposite(dst, encoding.DescDischarge)
	dst = encoding.AppendBinary(dst, d.TxnID)
	dst = encoding.AppendBool(dst, d.Fail)
	return encoding.EndList(dst, start, 2)
}
