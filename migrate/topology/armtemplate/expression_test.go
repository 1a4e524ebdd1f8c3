package armtemplate

import (
	"fmt"
	"strings"
	"testing"
)

// evaluated spells the value of an expression, in a template with a few variables.
func evaluated(t *testing.T, expression string) string {
	root, err := Parse("t.json", []byte(`{"parameters": {"open": {}, "maybe": {"nullable": true}},
		"variables": {"o": {"B": [1, {"c": "x"}], "a": null}, "self": "[variables('self')]",
		              "made": {"copy": [{"name": "list", "count": 2, "input": "[copyIndex('list', 5)]"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	d := &deployment{budget: 1 << 20}
	switch v := (scope{template: d.newTemplate(root)}).value("[" + expression + "]").(type) {
	case Unknown:
		return strings.ReplaceAll(v.Partial, Gap, "?") + " " + v.Why
	case string, int64, bool:
		return fmt.Sprint(v)
	}
	return "something else"
}

var expressions = map[string]string{
	"concat('it''s', -1, true())":  "it's-1True",
	"format('{{{1}}}{0}', 'a', 2)": "{2}a",
	"VARIABLES( 'O' ).b[ 1 ]['C']": "x",
	"coalesce(variables('o').a, parameters('maybe'), tryGet(variables('o'), 'z'), 'd')":                                                                            "d",
	"if(and(true(), not(or(false(), less(2, 1)))), 'yes', parameters('open'))":                                                                                     "yes",
	"join(map(filter(range(1, 4), lambda('n', equals(mod(lambdaVariables('n'), 2), 0))), lambda('n', 'i', mul(lambdaVariables('n'), lambdaVariables('i')))), '-')": "0-4",
	"last(split(replace(toUpper('a.b'), '.', '/'), '/'))":                                                                                                          "B",
	"concat(substring('héllo', 1, 2), skip('abc', 2), take('abc', 9), padLeft(7, 3, '0'))":                                                                         "élcabc007",
	"union(json('{\"a\": {\"x\": 1}}'), createObject('a', createObject('y', 2))).a.x":                                                                              "1",
	"length(union(createArray(1, 2), array(2), concat(createArray(3), createArray('3'))))":                                                                         "4",
	"and(contains(variables('o'), 'b'), contains('abc', 'b'), startsWith('Ab', 'a'), bool(1))":                                                                     "true",
	"concat(first(items(variables('o'))).key, add(int('2'), div(7, 2)), empty(''))":                                                                                "a5True",
	"join(variables('made').list, ',')":                                                                                                                            "5,6",

	"format('{0}/{1}', parameters('open'), 'q')":  `?/q the parameter "open" has no value`,
	"concat(uniqueString('a'), '/q')":             "?/q it calls uniquestring()",
	"length(parameters('open'))":                  `? the parameter "open" has no value`,
	"equals(createArray(guid()), createArray(1))": " it calls equals() with arguments that do not fit",
	"div(1, 0)":                      " it calls div() with",
	"format('{0:D3}', 1)":            " it calls format() with",
	"variables('self')":              ` "self" is defined by way of itself`,
	"concat('a'":                     " its expression is not valid",
	"length(range(0, 999999999999))": " the template expands",
}

func TestExpressions(t *testing.T) {
	for expression, want := range expressions {
		if got := evaluated(t, expression); got != want && (!strings.Contains(want, " ") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
}

func FuzzExpression(f *testing.F) {
	for expression := range expressions {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		if first, second := evaluated(t, expression), evaluated(t, expression); first != second {
			t.Errorf("%q is %q and then %q", expression, first, second)
		}
	})
}
