//go:build linux

package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// The chart has no background. These colours stand out from both a white and a dark one.
const (
	chartInk  = "#76808c"
	chartRate = "#2f81f7"
	chartCPU  = "#d9730d"
)

const (
	chartWidth, chartRow = 680, 19
	// The plot's edges.
	chartLeft, chartRight, chartTop = 112, 560, 62
)

// chart draws each workload's ratios as SVG, on a scale of powers of two.
func chart(standings []standing) string {
	standings = slices.SortedStableFunc(slices.Values(standings), func(a, b standing) int { return cmp.Compare(b.rateRatio, a.rateRatio) })
	least, greatest := 1.0, 2.0*goal
	for _, s := range standings {
		cpuRatio := cmp.Or(s.cpuRatio, 1)
		least, greatest = min(least, s.rateRatio*1.01, cpuRatio), max(greatest, s.rateRatio, cpuRatio)
	}
	low, high := math.Floor(math.Log2(least)), math.Ceil(math.Log2(greatest))
	x := func(ratio float64) float64 {
		return chartLeft + (math.Log2(ratio)-low)/(high-low)*(chartRight-chartLeft)
	}
	bottom := chartTop + chartRow*len(standings)

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	text := func(x float64, y int, anchor, words string) {
		draw(`<text x="%.0f" y="%d" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(words))
	}
	bar := func(from, to float64, y int) {
		draw(`<rect x="%.1f" y="%d" width="%.1f" height="11" fill="%s"/>`, min(from, to), y-10, max(math.Abs(to-from), 1), chartRate)
	}
	dot := func(x float64, y int) { draw(`<circle cx="%.1f" cy="%d.5" r="4.5" fill="%s"/>`, x, y-5, chartCPU) }

	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="%s" role="img">`,
		chartWidth, bottom+8, chartInk)
	draw(`<title>Busbar beside the best other broker on each workload</title>`)
	bar(chartLeft, chartLeft+18, 18)
	text(chartLeft+24, 18, "start", "times the best peer's rate")
	dot(chartLeft+224, 18)
	text(chartLeft+234, 18, "start", "times less CPU a message")
	text(chartRight+60, chartTop-8, "end", "rate")
	text(chartWidth-6, chartTop-8, "end", "CPU")
	for power := low; power <= high; power++ {
		ratio, style := math.Exp2(power), `opacity="0.3"`
		label := fmt.Sprint(ratio, "×")
		if ratio == goal {
			label, style = "goal: "+label, `stroke-dasharray="4 3"`
		}
		text(x(ratio), chartTop-8, "middle", label)
		draw(`<path d="M%.1f %dV%d" stroke="%s" %s/>`, x(ratio), chartTop-2, bottom+2, chartInk, style)
	}
	for i, s := range standings {
		y := chartTop + chartRow*(i+1) - 4
		text(chartLeft-10, y, "end", s.workload.name)
		bar(x(1), x(s.rateRatio), y)
		text(chartRight+60, y, "end", threeDigits(s.rateRatio)+"×")
		if s.cpuRatio > 0 {
			dot(x(s.cpuRatio), y)
			text(chartWidth-6, y, "end", threeDigits(s.cpuRatio)+"×")
		}
	}
	draw(`</svg>`)
	return svg.String()
}
