package frame

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

// The limits on what comes before a frame's body.
const (
	MaxHeadSize = 64 << 10
	MaxHeaders  = 1000
)

var (
	errHeaderCount = fmt.Errorf("a frame has more than the limit of %d headers", MaxHeaders)
	errEarlyNUL    = errors.New("a frame has a NUL before the empty line that ends its headers")
)

// Decoder splits a stream into frames. It keeps no body, and looks at each byte a fixed
// number of times however the stream is cut up.
type Decoder struct {
	// Version is what the connection has agreed on.
	Version Version
	// MaxBody is the largest body in bytes.
	MaxBody int64
	// MaxHead, unless 0, stands in for MaxHeadSize.
	MaxHead int

	frame Frame
	// Of an unfinished head: where its last line starts, and how much has been searched.
	line, searched int
	kept           []byte // holds the headers of a frame that comes in parts
}

// Next decodes what input starts with, and returns how many bytes the caller must drop from it.
// The frame is nil if more input is needed first. A frame whose end has not arrived is returned
// in parts, each with all the headers.
//
// Headers are unescaped in place, so the frame is valid only until input changes or Next is
// called again. After an error the stream is lost, and the frame has the headers that could be read.
func (d *Decoder) Next(input []byte) (f *Frame, n int, err error) {
	f = &d.frame
	if f.More {
		if len(input) == 0 {
			return nil, 0, nil
		}
		f.Offset += int64(len(f.Body))
		n, err = d.readBody(input)
		return f, n, err
	}
	clear(f.Headers) // or an idle connection would keep its last read buffer alive
	*f = Frame{Headers: f.Headers[:0]}
	for n < len(input) && (input[n] == '\n' || input[n] == '\r') {
		n++
	}
	size, err := d.findHead(input[n:])
	if err != nil {
		return f, n, err
	}
	if size == 0 {
		return nil, n, nil
	}
	if err := d.readHead(input[n : n+size]); err != nil {
		return f, n, err
	}
	n += size
	size, err = d.readBody(input[n:])
	if f.More {
		d.keepHeaders()
	}
	return f, n + size, err
}

// Bytes returns how much memory the decoder keeps.
func (d *Decoder) Bytes() int { return cap(d.kept) + cap(d.frame.Headers)*int(unsafe.Sizeof(Header{})) }

// findHead returns the size of the command, the headers and the empty line, or 0 if they have not all arrived.
func (d *Decoder) findHead(input []byte) (size int, err error) {
	limit := cmp.Or(d.MaxHead, MaxHeadSize)
	input = input[:min(len(input), limit)]
	from := d.searched
	for size == 0 {
		i := bytes.IndexByte(input[d.searched:], '\n')
		if i < 0 {
			d.searched = len(input)
			break
		}
		end := d.searched + i
		if end == d.line || end == d.line+1 && input[d.line] == '\r' {
			size = end + 1
		}
		d.line, d.searched = end+1, end+1
	}
	switch {
	case bytes.IndexByte(input[from:d.searched], 0) >= 0:
		return 0, errEarlyNUL
	case size > 0:
		d.line, d.searched = 0, 0
	case len(input) == limit:
		return 0, fmt.Errorf("a frame's headers are over the header-size limit of %d bytes", limit)
	}
	return size, nil
}

func cutLine(text []byte) (line, rest []byte) {
	i := bytes.IndexByte(text, '\n')
	return text[:i], text[i+1:]
}

func (d *Decoder) readHead(head []byte) (err error) {
	f := &d.frame
	command, head := cutLine(head)
	command, crlf := bytes.CutSuffix(command, []byte("\r"))
	if i := slices.IndexFunc(commands[:], func(known string) bool { return known == string(command) }); i >= 0 {
		f.Command = commands[i]
	} else {
		err = fmt.Errorf("%.40q is not a STOMP command", command)
	}
	// These frames come before a version is agreed, and are taken as they are.
	literal := f.Command == Connect || f.Command == Stomp || f.Command == Connected
	escaped := d.Version > V10 && !literal && bytes.IndexByte(head, '\\') >= 0
	for line, head := cutLine(head); len(head) > 0; line, head = cutLine(head) {
		if len(f.Headers) == MaxHeaders {
			return errHeaderCount
		}
		if crlf || literal || d.Version == V12 {
			line = bytes.TrimSuffix(line, []byte("\r"))
		}
		h, headerErr := readHeader(line, len(f.Headers)+1, d.Version == V10 && !literal, escaped)
		if headerErr == nil {
			f.Headers = append(f.Headers, h)
		} else if err == nil { // go on, to find the receipt that an ERROR should name
			err = headerErr
		}
	}
	if err != nil {
		return err
	}
	return d.readLength()
}

func readHeader(line []byte, number int, padded, escaped bool) (h Header, err error) {
	colon := bytes.IndexByte(line, ':')
	if colon <= 0 { // it is not quoted, as it may hold a password
		return h, fmt.Errorf("header line %d is not of the form name:value", number)
	}
	h = Header{line[:colon], line[colon+1:]}
	if padded {
		h = Header{Trim(h.Name), Trim(h.Value)}
	}
	if escaped {
		if h.Name, err = Unescape(h.Name); err == nil {
			h.Value, err = Unescape(h.Value)
		}
	}
	return h, err
}

// Trim removes the padding that STOMP 1.0 clients put around names and values. Only nil gives nil.
func Trim(text []byte) []byte {
	if trimmed := bytes.Trim(text, " \t\r"); len(trimmed) > 0 {
		return trimmed
	}
	return text[:0]
}

// Unescape decodes a header's name or value in place.
func Unescape(text []byte) ([]byte, error) {
	out := text[:0]
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '\\' {
			switch escape := text[i:min(i+2, len(text))]; string(escape) {
			case `\n`:
				b = '\n'
			case `\r`:
				b = '\r'
			case `\c`:
				b = ':'
			case `\\`:
			default:
				return nil, fmt.Errorf("a header has the unknown escape %#q; write a backslash twice", escape)
			}
			i++
		}
		out = append(out, b)
	}
	return out, nil
}

func (d *Decoder) readLength() error {
	f := &d.frame
	text := f.Get("content-length")
	if text == nil {
		f.Length = -1
		return nil
	}
	var ok bool
	if f.Length, ok = Number(Trim(text)); !ok {
		return fmt.Errorf("the content-length %.40q is not a number of bytes", text)
	}
	return d.checkSize(f.Length)
}

func (d *Decoder) checkSize(size int64) error {
	if size > d.MaxBody {
		return fmt.Errorf("a frame's body is larger than the message-size limit of %d bytes", d.MaxBody)
	}
	return nil
}

func (d *Decoder) readBody(input []byte) (n int, err error) {
	f := &d.frame
	end := -1
	if f.Length < 0 {
		end = bytes.IndexByte(input, 0)
	} else if left := f.Length - f.Offset; left < int64(len(input)) {
		if end = int(left); input[end] != 0 {
			return 0, fmt.Errorf("no NUL follows the %d bytes that the content-length gives; it counts bytes, not characters", f.Length)
		}
	}
	if f.More = end < 0; f.More {
		f.Body, n = input, len(input)
	} else {
		f.Body, n = input[:end], end+1
	}
	return n, d.checkSize(f.Offset + int64(len(f.Body)))
}

// keepHeaders moves the headers out of the caller's input.
func (d *Decoder) keepHeaders() {
	size := 1 // so that an empty value is not nil
	for _, h := range d.frame.Headers {
		size += len(h.Name) + len(h.Value)
	}
	d.kept = slices.Grow(d.kept[:0], size)
	keep := func(text []byte) []byte {
		d.kept = append(d.kept, text...)
		return d.kept[len(d.kept)-len(text):]
	}
	for i, h := range d.frame.Headers {
		d.frame.Headers[i] = Header{keep(h.Name), keep(h.Value)}
	}
}
