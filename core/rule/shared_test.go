package rule

import (
	"runtime"
	"testing"

	"github.com/busbar-mq/busbar/core/encoding"
)

func TestAnExpressionIsSharedOnlyWhileItIsHeld(t *testing.T) {
	r := Rule{Filter: Filter{Kind: SQL, Expression: "shared = 1"}}
	held := Hold([]Rule{r})
	runtime.GC()
	if compiled, err := Compile(r); err != nil || compiled.Filter != held[0] {
		t.Fatalf("it was compiled again, with the error %v", err)
	}
	for known := true; known; { // the test's own time limit ends this if it is never forgotten
		runtime.GC()
		_, known = shared.Load(r.Filter.Expression)
	}
}

func TestAnExpressionWithParametersIsNotShared(t *testing.T) {
	with := func(n int64) *messageFilter {
		compiled, err := Compile(Rule{Filter: Filter{Kind: SQL, Expression: "n = @n", Parameters: []Parameter{{"@n", encoding.AppendLong(nil, n)}}}})
		if err != nil {
			t.Fatal(err)
		}
		return compiled.Filter
	}
	if with(1) == with(2) {
		t.Error("two values have one filter")
	}
}
