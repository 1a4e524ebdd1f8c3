package server

import "testing"

func TestCheckRefusesWhatStartDoes(t *testing.T) {
	const longFilter = "limits: {filter-length: 8}\ntopics: [{name: t, subscriptions: [{name: s, rules: [{name: r, sql: region = 'north'}]}]}]"
	enforcing := Options{}
	enforcing.Config.Enforce = true
	for name, o := range map[string]Options{
		"enforce without a target": enforcing,
		"a tiny recording":         {RecordSize: 1},
		"a filter over its limit":  {Config: parseConfig(t, longFilter)},
	} {
		s, want := Start(o)
		if want == nil {
			s.Close()
			t.Errorf("a broker started with %s", name)
		} else if got := Check(o); got == nil || got.Error() != want.Error() {
			t.Errorf("with %s, Check says %v, and Start %v", name, got, want)
		}
	}
}
