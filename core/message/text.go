package message

import (
	"bytes"
	"slices"
)

// HoldsText reports whether the message's data sections are text.
func (m *Message) HoldsText() bool {
	if stated, ok := m.Annotation(AnnotationJMSMessageType).Int(); ok {
		return stated == int64(JMSTextMessage)
	}
	contentType, _ := m.Field(ContentType).Text()
	return IsTextType(contentType)
}

var textSubtypes = []string{"json", "xml", "javascript"}

// IsTextType reports whether a content type stands for UTF-8 text.
func IsTextType(contentType []byte) bool {
	media, parameters, _ := bytes.Cut(contentType, []byte(";"))
	for parameter := range bytes.SplitSeq(parameters, []byte(";")) {
		name, value, _ := bytes.Cut(parameter, []byte("="))
		if value = bytes.Trim(value, `" `); IsWord(name, "charset") && !IsWord(value, "utf-8") && !IsWord(value, "us-ascii") {
			return false
		}
	}
	kind, subtype, _ := bytes.Cut(media, []byte("/"))
	subtype = subtype[bytes.LastIndexByte(subtype, '+')+1:]
	return IsWord(kind, "text") ||
		IsWord(kind, "application") && slices.ContainsFunc(textSubtypes, func(s string) bool { return IsWord(subtype, s) })
}

// IsWord reports whether a header's text is a word, in any letter case and with any space around it.
func IsWord(text []byte, word string) bool {
	return bytes.EqualFold(bytes.TrimSpace(text), []byte(word))
}
