package sqlfilter

import (
	"strings"
	"testing"
)

func TestALongSelectorDoesNotWaitForAHugeOne(t *testing.T) {
	parsingHuge.Lock()
	defer parsingHuge.Unlock()
	bind := func(string) func(int) Value { return func(int) Value { return Value{} } }
	if _, err := CompileSelector("a = '"+strings.Repeat("x", 2*longText)+"'", bind, Limits{}); err != nil {
		t.Error(err)
	}
}
