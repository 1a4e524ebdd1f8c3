package config

import (
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin/typo"
	"github.com/busbar-mq/busbar/protocols/servicebus/isoduration"
)

// anyText returns a scalar as it was typed, so that a name such as 007 or no stays itself.
func anyText(n node) (string, error) {
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", n.errorf("expected a single value; put it in quotes if it has brackets or a colon")
	case n.isNull():
		return "", n.errorf("the value is missing")
	}
	return n.Value, nil
}

// filledText is any text but a blank one.
func filledText(n node) (string, error) {
	value, err := anyText(n)
	if err == nil && strings.TrimSpace(value) == "" {
		return "", n.errorf("the value is missing")
	}
	return value, err
}

// text is one line, with nothing invisible at its ends.
func text(n node) (string, error) {
	switch _, err := filledText(n); {
	case err != nil:
		return "", err
	case strings.ContainsFunc(n.Value, unicode.IsControl):
		return "", n.errorf("the value has a line break or another control character")
	case strings.TrimSpace(n.Value) != n.Value:
		return "", n.errorf("the value starts or ends with a space")
	}
	return n.Value, nil
}

// ExpandName returns the name that a typed one stands for, in which ~ may take the place of /.
func ExpandName(typed string) string { return strings.ReplaceAll(typed, "~", "/") }

// entityName reads a name or pattern.
func entityName(n node) (string, error) {
	name, err := text(n)
	return ExpandName(name), err
}

// declaredName reads the name of an entity to create, which must not shadow one of the broker's own paths.
func declaredName(n node) (string, error) {
	name, err := entityName(n)
	if err == nil && jms.IsReserved(name) {
		return "", n.errorf("names with /Subscriptions/, or with a part that starts with $, are the broker's own")
	}
	return name, err
}

func subscriptionName(n node) (string, error) {
	name, err := declaredName(n)
	if strings.Contains(name, "/") {
		return "", n.errorf("the name of a subscription cannot have / or ~")
	}
	return name, err
}

// target reads the name of an entity to forward to, which is "" for none.
func target(n node) (string, error) {
	if name, err := anyText(n); name == "" {
		return "", err
	}
	return declaredName(n)
}

// filePath takes a relative path as starting from the folder of the configuration.
func filePath(n node) (string, error) {
	path, err := text(n)
	if err != nil || filepath.IsAbs(path) {
		return path, err
	}
	return filepath.Join(filepath.Dir(n.file), path), nil
}

// oneOf reads one of the names of choices, in any letter case.
func oneOf[T any](choices map[string]T) func(node) (T, error) {
	names := slices.Sorted(maps.Keys(choices))
	return func(n node) (none T, err error) {
		typed, err := text(n)
		if err != nil {
			return none, err
		}
		closest, _ := typo.Nearest(typed, names)
		switch valid := strings.Join(names, ", "); {
		case strings.EqualFold(typed, closest):
			return choices[closest], nil
		case n.json:
			return none, n.errorf("unknown value %.64q; the nearest valid value is %q (valid here: %s)", typed, closest, valid)
		default:
			return none, n.errorf("expected one of: %s", valid)
		}
	}
}

// orNone makes read take the word "none" as zero, so that an entity can lift a limit that a default sets.
func orNone[T any](read func(node) (T, error)) func(node) (T, error) {
	return func(n node) (zero T, err error) {
		if strings.EqualFold(n.Value, "none") {
			return zero, nil
		}
		return read(n)
	}
}

func boolean(n node) (bool, error) {
	switch strings.ToLower(n.Value) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, n.errorf("expected true or false")
}

// countUpTo refuses zero, which could be meant as "none" or as "no limit".
func countUpTo(most int) func(node) (int, error) {
	return func(n node) (int, error) {
		count, err := strconv.Atoi(strings.ReplaceAll(n.Value, "_", ""))
		if err != nil || count < 1 || count > most {
			return 0, n.errorf("expected a whole number from 1 to %d", most)
		}
		return count, nil
	}
}

func multiplier(n node) (float64, error) {
	factor, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || factor < 1 || math.IsInf(factor, 0) || math.IsNaN(factor) {
		return 0, n.errorf("expected a number of at least 1, such as 2 or 1.5")
	}
	return factor, nil
}

func delay(n node) (time.Duration, error) {
	return durationFrom(n, 0)
}

// timeout refuses less than a millisecond, the unit in which AMQP tells peers of it.
func timeout(n node) (time.Duration, error) {
	return durationFrom(n, time.Millisecond)
}

func durationFrom(n node, least time.Duration) (time.Duration, error) {
	// AMQP carries times as 32 bits of milliseconds, which is a little more than this.
	const mostHours = 1000
	d, err := parseDuration(n)
	if err != nil || d < least || d > mostHours*time.Hour {
		return 0, n.errorf("expected a duration from %v to %dh %s", least, mostHours, durationExamples(n))
	}
	return d, nil
}

// lifetime reads a duration of any length. It returns 0 for one that never ends.
func lifetime(n node) (time.Duration, error) {
	switch d, err := parseDuration(n); {
	case err != nil || d < time.Millisecond:
		return 0, n.errorf("expected a duration of at least 1ms %s", durationExamples(n))
	case d == isoduration.Never:
		return 0, nil
	default:
		return d, nil
	}
}

func parseDuration(n node) (time.Duration, error) {
	if n.json {
		return isoduration.Parse(strings.ToUpper(n.Value))
	}
	if days, ok := strings.CutSuffix(n.Value, "d"); ok {
		return isoduration.Parse("P" + days + "D")
	}
	return time.ParseDuration(n.Value)
}

func durationExamples(n node) string {
	return n.pick("with its unit, such as 500ms, 1m30s, 2h or 7d", "in ISO 8601 form, such as PT30S, PT1H or P7D")
}

// sizeIn reads a whole number of units as bytes.
func sizeIn(unit int64) func(node) (int64, error) {
	return func(n node) (int64, error) {
		count, err := countUpTo(maxCount)(n)
		return int64(count) * unit, err
	}
}

var (
	sizeForm  = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([A-Za-z]*)$`)
	sizeUnits = map[string]float64{
		"": 1, "b": 1,
		"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
)

func size(n node) (int64, error) {
	// Far above any disk, and low enough that sums of sizes cannot overflow.
	const most = 1 << 60
	if parts := sizeForm.FindStringSubmatch(n.Value); parts != nil {
		number, err := strconv.ParseFloat(parts[1], 64)
		unit := sizeUnits[strings.ToLower(parts[2])]
		partOfByte := unit == 1 && strings.Contains(parts[1], ".")
		if bytes := number * unit; err == nil && !partOfByte && bytes >= 1 && bytes <= most {
			return int64(bytes), nil
		}
	}
	return 0, n.errorf("expected a size above zero, such as 100MiB (units: B, KiB, MiB, GiB, TiB, KB, MB, GB, TB)")
}

// messageSize leaves room for headers in the 32 bits that hold a stored message's size.
func messageSize(n node) (int64, error) {
	const mostMiB = message.MaxBodySize >> 20
	bytes, err := size(n)
	if bytes > mostMiB<<20 {
		return 0, n.errorf("expected at most %dMiB", mostMiB)
	}
	return bytes, err
}

func sizeFrom(least, most int64) func(node) (int64, error) {
	return func(n node) (int64, error) {
		switch bytes, err := size(n); {
		case err == nil && bytes < least:
			return 0, n.errorf("expected at least %s", formatSize(least))
		case bytes > most:
			return 0, n.errorf("expected at most %s", formatSize(most))
		default:
			return bytes, err
		}
	}
}
