package frame

import (
	"cmp"
	"math"

	"github.com/busbar-mq/busbar/core/encoding"
)

// Open starts a connection. Decode fills in the standard's defaults.
type Open struct {
	ContainerID         string
	Hostname            string
	MaxFrameSize        uint32 // 0 is written as no limit
	ChannelMax          uint16
	IdleTimeout         uint32 // milliseconds; 0 means none
	OutgoingLocales     []string
	IncomingLocales     []string
	OfferedCapabilities []string
	DesiredCapabilities []string
	Properties          Fields
}

// Decode reads a frame body.
func (o *Open) Decode(body []byte) error {
	var r reader
	r.open(body, encoding.DescOpen, "open")
	o.ContainerID = r.text(r.required("container-id"))
	o.Hostname = r.text("hostname")
	o.MaxFrameSize = r.optional("max-frame-size").Or(math.MaxUint32)
	o.ChannelMax = uint16(r.unsignedOr("channel-max", math.MaxUint16, math.MaxUint16))
	o.IdleTimeout = r.optional("idle-time-out").Value
	o.OutgoingLocales = r.symbols("outgoing-locales")
	o.IncomingLocales = r.symbols("incoming-locales")
	o.OfferedCapabilities = r.symbols("offered-capabilities")
	o.DesiredCapabilities = r.symbols("desired-capabilities")
	o.Properties = r.fields("properties")
	return r.err
}

// Append appends the frame, on channel 0.
func (o *Open) Append(dst []byte) []byte {
	dst, start := beginFrame(dst, TypeAMQP, 0, encoding.DescOpen)
	dst = encoding.AppendString(dst, o.ContainerID)
	dst = appendStringOrNull(dst, o.Hostname)
	dst = encoding.AppendUint(dst, cmp.Or(o.MaxFrameSize, math.MaxUint32))
	dst = encoding.AppendUshort(dst, o.ChannelMax)
	dst = appendUintOrNull(dst, o.IdleTimeout)
	dst = encoding.AppendSymbols(dst, o.OutgoingLocales)
	dst = encoding.AppendSymbols(dst, o.IncomingLocales)
	dst = encoding.AppendSymbols(dst, o.OfferedCapabilities)
	dst = encoding.AppendSymbols(dst, o.DesiredCapabilities)
	dst = o.Properties.append(dst)
	return endFrame(dst, start, 10, 0)
}

// Close ends a connection.
type Close struct{ Error *Error }

// Decode reads a frame body.
func (c *Close) Decode(body []byte) error {
	var r reader
	r.open(body, encoding.DescClose, "close")
	c.Error = composite(&r, "error", (*Error).decode)
	return r.err
}

// Append appends the frame, on channel 0.
func (c *Close) Append(dst []byte) []byte {
	dst, start := beginFrame(dst, TypeAMQP, 0, encoding.DescClose)
	return endFrame(c.Error.append(dst), start, 1, 0)
}
