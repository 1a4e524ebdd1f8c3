package message

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/busbar-mq/busbar/core/encoding"
)

// How ActiveMQ Classic and Artemis are asked to hold a message back.
const (
	annotationDeliveryDelay = "x-opt-delivery-delay"
	propertyDelay           = "AMQ_SCHEDULED_DELAY"
)

var (
	timeProperties   = [...]string{"AMQ_SCHEDULED_TIME", "_AMQ_SCHED_DELIVERY"}
	repeatProperties = [...]string{"AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_REPEAT", "AMQ_SCHEDULED_CRON"}
)

// isLegacyDelayKey looks at an encoded key, which is quick to rule out.
func isLegacyDelayKey(key []byte) bool {
	return len(key) > len("AMQ_SCHEDULED_TIME") && bytes.Contains(key, []byte("AMQ_SCHED"))
}

var withoutDelay = Amendment("").WithProperty(propertyDelay, nil).WithAnnotation(annotationDeliveryDelay, nil)

// DelayServed returns what keeps a receiver that sends the message on from delaying it again. It is mostly empty.
func (m *Message) DelayServed() Amendment {
	if !m.index.legacyDelay {
		return ""
	}
	return withoutDelay
}

// LegacyDelay names a property or annotation by which the message asks for a delay in a legacy broker's way, or is empty.
func (m *Message) LegacyDelay() string {
	if !m.index.legacyDelay {
		return ""
	}
	for _, names := range [...][]string{{propertyDelay}, timeProperties[:], repeatProperties[:]} {
		for _, name := range names {
			if !m.Property(name).IsNull() {
				return name
			}
		}
	}
	if !m.Annotation(annotationDeliveryDelay).IsNull() {
		return annotationDeliveryDelay
	}
	return ""
}

// Due returns when a message sent now is to be delivered, in epoch milliseconds, or 0 if it does not say.
func (m *Message) Due(now int64) (int64, error) {
	due := m.index.deliveryTime
	if !m.index.legacyDelay {
		return due, nil
	}
	for _, name := range repeatProperties {
		v := m.Property(name)
		text, isText := v.Text()
		if n, isNumber := milliseconds(v); !v.IsNull() && (!isNumber || n != 0) && (!isText || len(text) > 0) {
			return 0, fmt.Errorf("%s is not supported: a message can be delayed, but not repeated", name)
		}
	}
	var err error
	include := func(name string, v encoding.Value, from int64) {
		if n, ok := milliseconds(v); ok {
			due = max(due, from+min(n, math.MaxInt64-from))
		} else if !v.IsNull() {
			err = fmt.Errorf("%s must be a whole number of milliseconds", name)
		}
	}
	include(annotationDeliveryDelay, m.Annotation(annotationDeliveryDelay), now)
	include(propertyDelay, m.Property(propertyDelay), now)
	for _, name := range timeProperties {
		include(name, m.Property(name), 0)
	}
	return due, err
}

// milliseconds reads a time or a duration in any of the forms that clients give it.
func milliseconds(v encoding.Value) (int64, bool) {
	if n, ok := v.Int(); ok {
		return n, true
	}
	if n, ok := v.Timestamp(); ok {
		return n, true
	}
	if n, ok := v.Uint(); ok {
		return int64(min(n, math.MaxInt64)), true
	}
	if f, ok := v.Float(); ok { // JavaScript has no other large numbers
		return int64(f), math.Abs(f) < 1<<62
	}
	text, _ := v.Text()
	n, err := strconv.ParseInt(string(bytes.TrimSpace(text)), 10, 64)
	return n, err == nil
}
