package jms

import (
	"bytes"
	"encoding/hex"
	"strconv"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/filtervalue"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// How Qpid JMS marks an ID that is not a string of the usual form on the wire.
const (
	idPrefix       = "ID:"
	idTagNoPrefix  = "ID:AMQP_NO_PREFIX:"
	idTagString    = "ID:AMQP_STRING:"
	idTagUUID      = "ID:AMQP_UUID:"
	idTagUlong     = "ID:AMQP_ULONG:"
	idTagBinary    = "ID:AMQP_BINARY:"
	upperHexDigits = "0123456789ABCDEF"
)

// IsTypedID reports whether a message or correlation ID is a UUID, a number or binary, which JMS must spell as a string.
func IsTypedID(id encoding.Value) bool {
	kind := id.Kind()
	return kind == encoding.KindUUID || kind == encoding.KindUlong || kind == encoding.KindBinary
}

// AppendTypedID appends the spelling of such an ID.
func AppendTypedID(dst []byte, id encoding.Value) []byte {
	if n, ok := id.Uint(); ok {
		return strconv.AppendUint(append(dst, idTagUlong...), n, 10)
	}
	if data, ok := id.Binary(); ok {
		return appendUpperHex(append(dst, idTagBinary...), data)
	}
	return filtervalue.AppendUUID(append(dst, idTagUUID...), id)
}

// AppendEncodedID encodes an ID that is given as text. One that spells a typed ID gets
// its type back, so that a reply's correlation ID equals the request's message ID.
func AppendEncodedID(dst, id []byte) []byte {
	if text, ok := bytes.CutPrefix(id, []byte(idTagUUID)); ok {
		if uuid, ok := sqlfilter.ParseUUID(string(text)); ok {
			return encoding.AppendUUID(dst, uuid)
		}
	} else if text, ok := bytes.CutPrefix(id, []byte(idTagUlong)); ok {
		if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
			return encoding.AppendUlong(dst, n)
		}
	} else if text, ok := bytes.CutPrefix(id, []byte(idTagBinary)); ok {
		if data, err := hex.AppendDecode(nil, text); err == nil {
			return encoding.AppendBinary(dst, data)
		}
	}
	return encoding.AppendString(dst, id)
}

// stringIDTag returns what goes in front of an ID that is a string on the wire, which is mostly nothing.
func stringIDTag(id []byte, field message.Field) string {
	if !bytes.HasPrefix(id, []byte(idPrefix)) {
		if field == message.MessageID {
			return idTagNoPrefix
		}
		return ""
	}
	for _, tag := range [...]string{idTagNoPrefix, idTagString, idTagUUID, idTagUlong, idTagBinary} {
		if len(id) >= len(tag) && string(id[:len(tag)]) == tag {
			return idTagString
		}
	}
	return ""
}

func appendUpperHex(dst, data []byte) []byte {
	for _, b := range data {
		dst = append(dst, upperHexDigits[b>>4], upperHexDigits[b&0xf])
	}
	return dst
}
