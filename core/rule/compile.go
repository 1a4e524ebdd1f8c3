package rule

import (
	"fmt"
	"slices"

	"github.com/busbar-mq/busbar/core/filtervalue"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// Compiled is a rule that is ready to run. It is immutable, but evaluation may write to a message's
// scratch buffer, so two goroutines must not use the same Message at once.
type Compiled struct {
	Filter *sqlfilter.Filter[*message.Message] // nil takes everything
	Action *CompiledAction                     // nil for none
}

var falseFilter = sqlfilter.Never[*message.Message]()

// Compile compiles a rule of any Kind but Selector. The error says what is wrong and where.
func Compile(r Rule) (Compiled, error) {
	filter, err := compileFilter(r.Filter)
	if err != nil {
		return Compiled{}, err
	}
	action, err := compileAction(r.Name, r.Action)
	if err != nil {
		return Compiled{}, err
	}
	return Compiled{filter, action}, nil
}

func compileFilter(f Filter) (*sqlfilter.Filter[*message.Message], error) {
	switch f.Kind {
	case True:
		return nil, nil
	case False:
		return falseFilter, nil
	case SQL:
		if f.isShared() {
			return sharedFilter(f.Expression)
		}
		parameters, err := readParameters(f.Parameters)
		if err != nil {
			return nil, fmt.Errorf("invalid SQL filter: %w", err)
		}
		return sqlfilter.CompileSQL(f.Expression, parameters, messageSchema, sqlfilter.Limits{})
	case Correlation:
		return compileCorrelation(f.Match)
	default:
		return nil, fmt.Errorf("a filter of kind %d is not a Service Bus filter", f.Kind)
	}
}

func compileCorrelation(w WantedValues) (*sqlfilter.Filter[*message.Message], error) {
	wanted, err := w.list()
	if len(wanted) == 0 {
		return nil, err
	}
	return sqlfilter.Correlate(wanted, messageSchema), nil
}

func (w WantedValues) list() ([]sqlfilter.Wanted, error) {
	var wanted []sqlfilter.Wanted
	for _, field := range [...]struct{ name, text string }{
		{"CorrelationId", w.CorrelationID}, {"MessageId", w.MessageID}, {"To", w.To}, {"ReplyTo", w.ReplyTo}, {"Label", w.Label},
		{"SessionId", w.SessionID}, {"ReplyToSessionId", w.ReplyToSessionID}, {"ContentType", w.ContentType},
	} {
		if field.text != "" {
			wanted = append(wanted, sqlfilter.Wanted{Name: field.name, System: true, Value: sqlfilter.String(field.text)})
		}
	}
	for _, p := range w.Properties {
		v, err := p.read()
		if err == nil && p.Value.IsNull() {
			err = fmt.Errorf("%.40q is null, which equals nothing", p.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("invalid correlation filter: the property %w", err)
		}
		wanted = append(wanted, sqlfilter.Wanted{Name: p.Name, Value: v})
	}
	return wanted, nil
}

func readParameters(parameters []Parameter) (sqlfilter.Parameters, error) {
	values := make(sqlfilter.Parameters, len(parameters))
	for _, p := range parameters {
		v, err := p.read()
		if _, repeated := values[p.Name]; repeated {
			err = fmt.Errorf("%.40q is given twice", p.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("the parameter %w", err)
		}
		values[p.Name] = v
	}
	return values, nil
}

// read returns a Value that shares no memory with p.
func (p Parameter) read() (sqlfilter.Value, error) {
	if err := p.Value.Validate(); err != nil && len(p.Value) > 0 {
		return sqlfilter.Value{}, fmt.Errorf("%.40q is malformed: %w", p.Name, err)
	}
	v := filtervalue.Of(new(message.Message), slices.Clone(p.Value))
	if v == sqlfilter.Opaque() {
		return v, fmt.Errorf("%.40q is of the AMQP type %s, which rules cannot examine", p.Name, p.Value.Kind())
	}
	return v, nil
}
