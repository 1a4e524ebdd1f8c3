package message

import "github.com/busbar-mq/busbar/core/encoding"

// ResentHeader returns the header that the message starts a new life with, on this broker or another.
func (m *Message) ResentHeader() Header {
	h := m.Header
	h.Durable, h.DeliveryCount = m.Persistent(), 0 // other brokers go by the flag alone
	return h
}

// AppendResent appends the message with that header, and with annotations as a [Stamp] has them.
// The bare message is copied as it is.
func (m *Message) AppendResent(dst []byte, annotations []Entry) []byte {
	header := m.ResentHeader()
	_, rest := cutSection(m.Raw, encoding.DescHeader)
	_, rest = cutSection(rest, encoding.DescDeliveryAnnotations)
	dst, rest = mergeSection(header.append(dst), rest, encoding.DescMessageAnnotations, annotations)
	return append(dst, rest...)
}
