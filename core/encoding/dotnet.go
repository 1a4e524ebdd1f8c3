package encoding

import "time"

// Service Bus clients send .NET's types as described values. Their times count ticks of 100 ns.
const (
	symbolTimeSpan       = "com.microsoft:timespan"
	symbolDateTimeOffset = "com.microsoft:datetime-offset"
	symbolURI            = "com.microsoft:uri"

	// TicksPerMillisecond converts them.
	TicksPerMillisecond = int64(time.Millisecond / 100)
	// unixEpochTicks is 1970 counted from the year 1.
	unixEpochTicks = 621355968000000000
)

// Ticks turns epoch milliseconds into a .NET instant.
func Ticks(ms int64) int64 { return ms*TicksPerMillisecond + unixEpochTicks }

// AppendTimeSpan appends a .NET duration of so many ticks.
func AppendTimeSpan(dst []byte, ticks int64) []byte {
	return AppendLong(AppendSymbol(append(dst, CodeDescribed), symbolTimeSpan), ticks)
}

// TimeSpan returns the ticks of a .NET duration.
func (v Value) TimeSpan() (ticks int64, ok bool) { return v.describedAs(symbolTimeSpan).Int() }

// DateTimeOffset returns a .NET instant in epoch milliseconds.
func (v Value) DateTimeOffset() (ms int64, ok bool) {
	ticks, ok := v.describedAs(symbolDateTimeOffset).Int()
	return (ticks - unixEpochTicks) / TicksPerMillisecond, ok
}

// URI returns the text of a .NET URI.
func (v Value) URI() ([]byte, bool) { return v.describedAs(symbolURI).Text() }

func (v Value) describedAs(symbol string) Value {
	descriptor, inner, _ := v.Described()
	if name, _ := descriptor.Symbol(); string(name) != symbol {
		return nil
	}
	return inner
}
