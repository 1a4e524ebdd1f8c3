package frame

import (
	"github.com/busbar-mq/busbar/core/encoding"
)

// What a terminus keeps when its link is gone.
const (
	DurableNone           uint32 = 0
	DurableUnsettledState uint32 = 2
)

// When a terminus starts to expire.
const (
	ExpiryLinkDetach = "link-detach"
	ExpiryNever      = "never"
)

// Whether a source gives its messages away or shows copies.
const (
	DistributionMove = "move"
	DistributionCopy = "copy"
)

// Source is where a link's messages come from. Empty strings stand for null;
// for ExpiryPolicy that means session-end.
type Source struct {
	Address               string
	Durable               uint32
	ExpiryPolicy          string
	Timeout               uint32 // seconds
	Dynamic               bool
	DynamicNodeProperties Fields
	DistributionMode      string
	Filters               []Filter
	DefaultOutcome        State
	Outcomes              []string
	Capabilities          []string
}

func (s *Source) decode(b []byte) error {
	var r reader
	r.open(b, encoding.DescSource, "source")
	s.Address = r.text("address")
	s.Durable = uint32(r.unsignedOr("durable", uint64(DurableUnsettledState), 0))
	s.ExpiryPolicy = r.text("expiry-policy")
	s.Timeout = r.optional("timeout").Value
	s.Dynamic = r.flag("dynamic")
	s.DynamicNodeProperties = r.fields("dynamic-node-properties")
	s.DistributionMode = r.text("distribution-mode")
	r.entries("filter", func(key string, value encoding.Value) { s.Filters = append(s.Filters, newFilter(key, value)) })
	r.state("default-outcome", &s.DefaultOutcome)
	s.DefaultOutcome = s.DefaultOutcome.Clone()
	s.Outcomes = r.symbols("outcomes")
	s.Capabilities = r.symbols("capabilities")
	return r.err
}

func (s *Source) append(dst []byte) []byte {
	if s == nil {
		return encoding.AppendNull(dst)
	}
	dst, start := beginComposite(dst, encoding.DescSource)
	dst = appendStringOrNull(dst, s.Address)
	dst = encoding.AppendUint(dst, s.Durable)
	dst = appendSymbolOrNull(dst, s.ExpiryPolicy)
	dst = encoding.AppendUint(dst, s.Timeout)
	dst = encoding.AppendBool(dst, s.Dynamic)
	dst = s.DynamicNodeProperties.append(dst)
	dst = appendSymbolOrNull(dst, s.DistributionMode)
	dst = appendFilters(dst, s.Filters)
	dst = s.DefaultOutcome.append(dst)
	dst = encoding.AppendSymbols(dst, s.Outcomes)
	dst = encoding.AppendSymbols(dst, s.Capabilities)
	return encoding.EndList(dst, start, 11)
}

// Target is where a link's messages go. Empty strings stand for null.
type Target struct {
	Address               string
	Durable               uint32
	ExpiryPolicy          string
	Timeout               uint32 // seconds
	Dynamic               bool
	DynamicNodeProperties Fields
	Capabilities          []string
}

func (t *Target) decode(b []byte) error {
	var r reader
	r.open(b, encoding.DescTarget, "target")
	t.Address = r.text("address")
	t.Durable = uint32(r.unsignedOr("durable", uint64(DurableUnsettledState), 0))
	t.ExpiryPolicy = r.text("expiry-policy")
	t.Timeout = r.optional("timeout").Value
	t.Dynamic = r.flag("dynamic")
	t.DynamicNodeProperties = r.fields("dynamic-node-properties")
	t.Capabilities = r.symbols("capabilities")
	return r.err
}

func (t *Target) append(dst []byte) []byte {
	if t == nil {
		return encoding.AppendNull(dst)
	}
	dst, start := beginComposite(dst, encoding.DescTarget)
	dst = appendStringOrNull(dst, t.Address)
	dst = encoding.AppendUint(dst, t.Durable)
	dst = appendSymbolOrNull(dst, t.ExpiryPolicy)
	dst = encoding.AppendUint(dst, t.Timeout)
	dst = encoding.AppendBool(dst, t.Dynamic)
	dst = t.DynamicNodeProperties.append(dst)
	dst = encoding.AppendSymbols(dst, t.Capabilities)
	return encoding.EndList(dst, start, 7)
}

// The descriptors of the two JMS filters, from Apache's registry.
const (
	FilterNoLocalCode    uint64 = 0x0000468C_00000003
	FilterNoLocalSymbol         = "apache.org:no-local-filter:list"
	FilterSelectorCode   uint64 = 0x0000468C_00000004
	FilterSelectorSymbol        = "apache.org:selector-filter:string"
)

// Filter is one entry of a source's filter set. Its descriptor is Symbol or
// Code; with neither, Value is the whole entry, as some clients send it bare.
type Filter struct {
	Key    string
	Code   uint64
	Symbol string
	Value  encoding.Value
}

// Is reports whether the filter's descriptor is either form of the given one.
func (f Filter) Is(code uint64, symbol string) bool { return f.Code == code || f.Symbol == symbol }

func newFilter(key string, entry encoding.Value) Filter {
	descriptor, inner, _ := entry.Described()
	if symbol, _ := descriptor.Symbol(); len(symbol) > 0 {
		return Filter{Key: key, Symbol: string(symbol), Value: inner}
	}
	if code, _ := descriptor.Uint(); code != 0 {
		return Filter{Key: key, Code: code, Value: inner}
	}
	return Filter{Key: key, Value: entry}
}

func appendFilters(dst []byte, filters []Filter) []byte {
	if len(filters) == 0 {
		return encoding.AppendNull(dst)
	}
	dst, start := encoding.Begin(dst)
	for _, f := range filters {
		dst = encoding.AppendSymbol(dst, f.Key)
		if f.Symbol != "" {
			dst = encoding.AppendSymbol(append(dst, encoding.CodeDescribed), f.Symbol)
		} else if f.Code != 0 {
			dst = encoding.AppendDescriptor(dst, encoding.Descriptor(f.Code))
		}
		dst = encoding.AppendValue(dst, f.Value)
	}
	return encoding.EndMap(dst, start, len(filters))
}
