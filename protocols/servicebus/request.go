package servicebus

import (
	"net/http"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
)

// Request is a message to a node.
type Request struct {
	Node    Node
	message message.Message
}

// ParseRequest checks and copies a request.
func ParseRequest(node Node, raw []byte) (*Request, error) {
	r := &Request{Node: node}
	err := r.message.Parse(slices.Clone(raw))
	if body := r.Body(); err == nil && len(body) > 0 {
		err = body.Validate()
	}
	if err != nil {
		return nil, core.Errorf(core.Invalid, "the request is malformed: %v", err)
	}
	return r, nil
}

// ReplyTo returns the address, or the link name, that the reply is for. It may be empty.
func (r *Request) ReplyTo() string { return text(r.message.Field(message.ReplyTo)) }

// AssociatedLink returns the name of the link on whose behalf the request is made, or "".
func (r *Request) AssociatedLink() string { return r.property("associated-link-name") }

func (r *Request) property(name string) string { return text(r.message.Property(name)) }

// Body returns the value that the request carries.
func (r *Request) Body() encoding.Value {
	for section, content := range r.message.Body() {
		if section == encoding.DescValue {
			return content
		}
	}
	return nil
}

func text(v encoding.Value) string {
	content, _ := v.Text()
	return string(content)
}

// answer is a request's result. The zero one is a success with nothing to tell.
type answer struct {
	status int32
	body   []message.Entry
	// appendBody stands in for a body that is too large to be encoded piece by piece.
	appendBody func([]byte) []byte
}

var noContent = answer{status: http.StatusNoContent}

func answerWith(key string, value encoding.Value) answer {
	return answer{body: []message.Entry{{Key: key, Value: value}}}
}

// reply encodes the answer to the request.
func (r *Request) reply(a answer, err error) []byte {
	names := [...]string{"statusCode", "statusDescription", "errorCondition"}
	if r.Node.TakesTokens() {
		names = [...]string{"status-code", "status-description", "error-condition"}
	}
	if a.status == 0 {
		a.status = http.StatusOK
	}
	description := http.StatusText(int(a.status))
	d := message.Draft{BodyType: encoding.DescValue}
	if err != nil {
		wire := WireError(err)
		a, description = answer{status: failures[core.CodeOf(err)].status}, wire.Description
		d.Properties = append(d.Properties, message.Entry{Key: names[2], Value: encoding.Symbol(wire.Condition)})
	}
	d.Fields[message.CorrelationID] = r.message.Field(message.MessageID)
	d.Properties = append(d.Properties,
		message.Entry{Key: names[0], Value: encoding.AppendInt(nil, a.status)},
		message.Entry{Key: names[1], Value: encoding.String(description)})
	if a.appendBody != nil {
		d.BodyType = 0
		return a.appendBody(encoding.AppendDescriptor(d.Append(nil), encoding.DescValue))
	}
	if len(a.body) > 0 {
		d.Body = mapOf(a.body...)
	}
	return d.Append(nil)
}
