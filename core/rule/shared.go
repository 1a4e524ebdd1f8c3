package rule

import (
	"runtime"
	"sync"
	"weak"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/sqlfilter"
)

// Parsing SQL is most of what a start, a reload or an explanation costs, and each of them meets
// the same text several times. So an expression that is compiled is shared for as long as anyone holds it.

type messageFilter = sqlfilter.Filter[*message.Message]

// shared has a weak.Pointer to a filter for each expression.
var shared sync.Map

// sharedFilter compiles an expression that has no parameters.
func sharedFilter(expression string) (*messageFilter, error) {
	if known, ok := shared.Load(expression); ok {
		if f := known.(weak.Pointer[messageFilter]).Value(); f != nil {
			return f, nil
		}
	}
	f, err := sqlfilter.CompileSQL(expression, nil, messageSchema, sqlfilter.Limits{})
	if f != nil {
		pointer := weak.Make(f)
		shared.Store(expression, pointer)
		runtime.AddCleanup(f, func(expression string) { shared.CompareAndDelete(expression, pointer) }, expression)
	}
	return f, err
}

// Held keeps rules compiled, so that compiling them again costs next to nothing.
type Held []*messageFilter

// Hold is for rules that will be compiled again soon.
func Hold(rules []Rule) (held Held) {
	for _, r := range rules {
		if r.Filter.isShared() {
			f, _ := sharedFilter(r.Filter.Expression) // a mistake is for Compile to report
			held = append(held, f)
		}
	}
	return held
}

func (f *Filter) isShared() bool { return f.Kind == SQL && len(f.Parameters) == 0 }
