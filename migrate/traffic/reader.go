package traffic

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/admin/scalar"
)

// maxLine is in bytes. It has room for the default message-size limit even if every character needs an escape.
const maxLine = 1 << 30

// FileError says what is wrong with a line of a message file.
type FileError struct {
	File string
	Line int64
	Err  error
}

func (e *FileError) Error() string { return fmt.Sprintf("%s, line %d: %v", e.File, e.Line, e.Err) }
func (e *FileError) Unwrap() error { return e.Err }

// Reader reads a message file.
type Reader struct {
	name string
	in   *bufio.Reader
	line int64
	long []byte // a line that does not fit the buffer

	entry Entry
	encoder
}

// NewReader returns a reader whose errors call the file by name.
func NewReader(r io.Reader, name string) *Reader {
	return &Reader{name: name, in: bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), bufferSize)}
}

// Line returns the number of the line that was read last.
func (r *Reader) Line() int64 { return r.line }

// Next returns an entry that is valid until the next call, a *FileError, or io.EOF at the end.
func (r *Reader) Next() (*Entry, error) { return r.nextFrom(0) }

// nextFrom passes over the lines before the given one without parsing them.
func (r *Reader) nextFrom(line int64) (*Entry, error) {
	for {
		text, err := r.readLine()
		if text = bytes.TrimSpace(text); err == nil && (len(text) == 0 || r.line < line) {
			continue
		}
		if errors.Is(err, io.EOF) {
			return nil, io.EOF
		}
		if err == nil {
			err = r.parse(text)
		}
		if err != nil {
			return nil, r.blame(err)
		}
		return &r.entry, nil
	}
}

func (r *Reader) blame(err error) error { return &FileError{r.name, r.line, err} }

var errNotObject = errors.New("this is not a JSON object: a message file is JSON Lines, with one whole object on each line")

func (r *Reader) readLine() ([]byte, error) {
	r.line++
	text, err := r.in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		if start := bytes.TrimSpace(text); len(start) > 0 && start[0] != '{' { // some other kind of file need not be read to its end
			return nil, errNotObject
		}
		text, err = r.readLongLine(text)
	}
	if errors.Is(err, io.EOF) && len(text) > 0 {
		err = nil
	}
	return text, err
}

// readLongLine gathers what does not fit in r.long in pieces, so that growing it leaves no garbage but those.
func (r *Reader) readLongLine(text []byte) ([]byte, error) {
	pieces, size, err := [][]byte{r.long[:0]}, 0, bufio.ErrBufferFull
	for {
		if size += len(text); size > maxLine {
			return nil, fmt.Errorf("it is over the limit of %d MiB", maxLine>>20)
		}
		if size <= cap(r.long) {
			pieces[0] = append(pieces[0], text...)
		} else {
			pieces = append(pieces, bytes.Clone(text))
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			break
		}
		text, err = r.in.ReadSlice('\n')
	}
	if r.long = pieces[0]; len(pieces) > 1 {
		r.long = slices.Grow(r.long, size-len(r.long)+bufferSize) // the next line may be a little longer
		for _, piece := range pieces[1:] {
			r.long = append(r.long, piece...)
		}
	}
	return r.long, err
}

// The keys of a line. The sections before the body follow these, in the order of headSections.
const (
	keyQueue = iota
	keyTopic
	keySubscription
	keyState
	keyTime
	keySequenceNumber
	keyDeliveryCount
	keyEncoded
	keyText
	keyBytes
	keyValue
	keySequences
	keyHead
	keyCount = keyHead + len(headSections)
)

var lineKeys = func() []string {
	keys := []string{"queue", "topic", "subscription", "state", "time", "sequenceNumber", "deliveryCount", encodedType, "text", "bytes", "value", "sequences"}
	for _, s := range headSections {
		keys = append(keys, s.name)
	}
	return keys
}()

// members puts each of an object's values where its key stands among the names.
func members(object gjson.Result, names []string, values []gjson.Result) (err error) {
	if !object.IsObject() {
		return errors.New("it must be an object")
	}
	object.ForEach(func(key, value gjson.Result) bool {
		switch i := slices.Index(names, key.Str); {
		case i < 0:
			err = fmt.Errorf("unknown key %.64q (valid here: %s)", key.Str, strings.Join(names, ", "))
		case values[i].Exists():
			err = fmt.Errorf("%q is given twice", key.Str)
		default:
			values[i] = value
		}
		return err == nil
	})
	return err
}

func (r *Reader) parse(text []byte) error {
	switch {
	case text[0] != '{' || len(text) == 1:
		return errNotObject
	case !utf8.Valid(text):
		return errors.New("it is not UTF-8")
	case !isJSON(text):
		return fmt.Errorf("it is not one whole JSON object: %w", json.Unmarshal(text, new(struct{})))
	}
	// The values are views of the line, so that a large body is not copied. None outlives this call.
	var line [keyCount]gjson.Result
	if err := members(gjson.Parse(unsafe.String(&text[0], len(text))), lineKeys, line[:]); err != nil {
		return err
	}
	if err := r.parseFacts(&line); err != nil {
		return err
	}
	r.out = r.out[:0]
	err := r.encodeMessage(&line)
	if r.entry.Message = r.out; err == nil && len(r.out) == 0 {
		return errors.New("it holds no message: give a body, as text, bytes, value or sequences")
	}
	return err
}

// isJSON leaves to the slower library the lines that may be nested deeply, as only that one has a limit.
func isJSON(text []byte) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) > 1000 {
		return json.Valid(text)
	}
	return gjson.ValidBytes(text)
}

func (r *Reader) parseFacts(line *[keyCount]gjson.Result) (err error) {
	text := func(key int) string {
		if kind := line[key].Type; kind != gjson.String && kind != gjson.Null {
			err = fmt.Errorf("%s must be a string", lineKeys[key])
		}
		return line[key].Str
	}
	number := func(key, bits int) uint64 {
		n, failure := strconv.ParseUint(line[key].Raw, 10, bits)
		if failure != nil && line[key].Type != gjson.Null {
			err = fmt.Errorf("%s must be a whole number that is neither negative nor too large", lineKeys[key])
		}
		return n
	}
	e := &r.entry
	queue, topic, state, at := text(keyQueue), text(keyTopic), text(keyState), text(keyTime)
	place := Place{Name: queue + topic, Topic: topic != "", Subscription: text(keySubscription)}
	e.SequenceNumber, e.DeliveryCount = number(keySequenceNumber, 64), uint32(number(keyDeliveryCount, 32))
	states := []State{Active, Scheduled, Deferred, DeadLetter}
	switch {
	case err != nil:
		return err
	case (queue == "") == (topic == ""):
		return errors.New("it must name either a queue or a topic")
	case place.Subscription != "" && !place.Topic:
		return errors.New("a subscription needs its topic")
	case !slices.Contains(states, State(state)):
		return fmt.Errorf("state must be left out, or be one of %q", states[1:])
	}
	if e.State, e.Time = states[slices.Index(states, State(state))], 0; place != e.Place {
		e.Place = Place{strings.Clone(place.Name), place.Topic, strings.Clone(place.Subscription)}
	}
	if at == "" {
		return nil
	}
	return within("time", (*scalar.Instant)(&e.Time).UnmarshalText([]byte(at)))
}

// within says where in a line an error is.
func within(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%.100s: %w", name, err)
}

func (r *Reader) encodeMessage(line *[keyCount]gjson.Result) error {
	body := 0
	for key := keyEncoded; key < keyCount; key++ {
		if isAbsent := line[key].Type == gjson.Null && (key != keyValue || !line[key].Exists()); isAbsent {
			continue
		}
		switch {
		case body == keyEncoded || body != 0 && key < keyHead:
			return fmt.Errorf("a message cannot have both %s and %s", lineKeys[body], lineKeys[key])
		case key < keyHead:
			body = key
		default:
			if err := r.section(&headSections[key-keyHead], line[key]); err != nil {
				return within(lineKeys[key], err)
			}
		}
	}
	if body == 0 {
		return nil
	}
	return within(lineKeys[body], r.body(body, line[body]))
}

func (r *Reader) body(key int, given gjson.Result) error {
	add := func(descriptor encoding.Descriptor, encode func(gjson.Result) error) func(gjson.Result) error {
		return func(content gjson.Result) error {
			r.out = encoding.AppendDescriptor(r.out, descriptor)
			return encode(content)
		}
	}
	var err error
	switch {
	case key == keyEncoded:
		return r.decodeBase64(given)
	case key == keyText && given.Type != gjson.String:
		return errNotString
	case key == keyText:
		r.out = encoding.AppendBinary(encoding.AppendDescriptor(r.out, encoding.DescData), given.Str)
	case key == keyValue:
		return add(encoding.DescValue, r.value)(given)
	case key == keySequences:
		_, err = each(given, add(encoding.DescSequence, r.list))
	case given.IsArray():
		_, err = each(given, add(encoding.DescData, r.binary))
	default:
		return add(encoding.DescData, r.binary)(given)
	}
	return err
}
