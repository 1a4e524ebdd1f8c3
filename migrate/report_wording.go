package migrate

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// The wording that the formats of a report share.

const blindSpotsTitle, peaksTitle = "What traffic cannot show", "Peaks against the quotas"

func (r *Report) scope() string {
	t, mode := r.Traffic, "Watched"
	if r.Enforced {
		mode = "Enforced"
	}
	return fmt.Sprintf("%s since %s: %s, %s sent, %d delivered. %d of %d checks found nothing.", mode, t.Since.Format("2006-01-02 15:04:05 MST"),
		plural(t.Connections, "connection"), plural(t.Sent, "message"), t.Delivered, len(r.Passed), len(r.Passed)+len(r.Failed))
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func (f *Failure) label() string {
	if f.Accepted {
		return "accepted"
	}
	return string(f.Severity)
}

// notes returns what is said of a check, each with its heading.
func (c *Check) notes() [][2]string {
	notes := [][2]string{{"On the target", c.Effect}, {"What to change", c.Advice}}
	if c.Unconfirmed != "" {
		notes = append(notes, [2]string{"Unconfirmed", c.Unconfirmed})
	}
	return notes
}

var (
	findingHeadings = []string{"Client", "Destination", "Count", "Example"}
	peakHeadings    = []string{"What", "Peak", "Quota", "Use", "Destination"}
)

func (f *Finding) cells() []string {
	return []string{cmp.Or(f.Client, "-"), cmp.Or(f.Destination, "-"), fmt.Sprint(f.Count), f.Example}
}

func (p *Peak) cells() []string {
	quota, use := "-", "-"
	if p.Quota > 0 {
		quota, use = p.Unit.format(p.Quota), fmt.Sprintf("%.0f%%", 100*float64(p.Value)/float64(p.Quota))
	}
	return []string{p.Title, p.Unit.format(p.Value), quota, use, cmp.Or(p.Destination, "-")}
}

func (u Unit) format(n int64) string {
	switch u {
	case Bytes:
		return FormatBytes(n)
	case Milliseconds:
		d := time.Duration(n) * time.Millisecond
		if d >= time.Minute {
			d = d.Round(time.Second)
		}
		return strings.Replace(d.String(), "m0s", "m", 1)
	}
	return fmt.Sprint(n)
}

// FormatBytes writes a size for people.
func FormatBytes(n int64) string {
	if n < 1<<10 {
		return fmt.Sprintf("%d B", n)
	}
	size, unit := float64(n)/1024, 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}
