package config

import (
	"fmt"
	"strings"
	"time"
)

// Writing durations and sizes so that values.go reads them back.

func formatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > 0 && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// formatSize uses the largest unit that loses nothing.
func formatSize(bytes int64) string {
	for _, name := range []string{"TiB", "TB", "GiB", "GB", "MiB", "MB", "KiB", "KB"} {
		if unit := int64(sizeUnits[strings.ToLower(name)]); bytes%unit == 0 {
			return fmt.Sprintf("%d%s", bytes/unit, name)
		}
	}
	return fmt.Sprintf("%dB", bytes)
}

func showOrNone[T ~int64](value T, format func(T) string) string {
	if value == 0 {
		return "none"
	}
	return format(value)
}
