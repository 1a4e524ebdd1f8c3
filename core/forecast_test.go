package core

import (
	"maps"
	"slices"
	"testing"
	"time"
)

func TestAForecastFollowsForwardsAndChangesNothing(t *testing.T) {
	withRig(t, Options{Feed: feedAfterEquals}, func(r *rig) {
		end, fed := r.queue("end"), r.queue("fed=t")
		relay := r.queueWith("relay", Properties{ForwardTo: "end"})
		r.queueWith("closed", Properties{SendDisabled: true})
		onward := r.ruled("t", "onward", Properties{ForwardTo: "relay"})
		stopped := r.ruled("t", "stopped", Properties{ForwardTo: "closed"})
		r.ruled("t", "lenient", Properties{IgnoreRuleErrors: true}, sqlRule("fails", "colour > 1", ""))
		topic, m := r.topic("t"), r.sendsOf(nil, draft{name: "m", colour: "red"})[0].Message
		r.sleep(time.Second)
		before := []Info{topic.Info(), relay.Info(), end.Info()}

		want := map[*Entity][]Copy{
			onward:  {{{Source: Source{end, Main}}}},
			stopped: {{{Source{stopped, DeadLetters}, Cause{reasonForwardFailed, `queue "closed" is disabled for sending`}}}},
			fed:     {{{Source: Source{fed, Main}}}},
		}
		got := topic.Forecast(&m)
		if got.Refusal != nil || !maps.EqualFunc(got.Takers, want, func(x, y []Copy) bool { return slices.EqualFunc(x, y, slices.Equal) }) {
			r.Errorf("the forecast is %v, want %v", got, want)
		}
		if after := []Info{topic.Info(), relay.Info(), end.Info()}; !slices.Equal(before, after) {
			r.Errorf("the forecast changed %v to %v", before, after)
		}

		r.must(fed.Update(Properties{MaxMessageSize: 1}))
		if got = topic.Forecast(&m); CodeOf(got.Refusal) != TooLarge || got.RefusedBy != fed || len(got.Takers) > 0 {
			r.Errorf("the forecast is %v, want a refusal by %s", got, fed)
		}
	})
}
