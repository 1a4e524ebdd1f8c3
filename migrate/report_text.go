package migrate

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

func (r *Report) writeText(w io.Writer) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n%s\n", r.Verdict, r.scope())
	for _, f := range r.Failed {
		fmt.Fprintf(&text, "\n%s  %s: %s\n%s", strings.ToUpper(f.label()), f.ID, f.Title, f.text())
	}
	fmt.Fprintf(&text, "\n%s\n%s\n%s\n", peaksTitle, r.peaksText(), r.blindSpotsText())
	_, err := io.WriteString(w, text.String())
	return err
}

func (f *Failure) text() string {
	rows := [][]string{findingHeadings}
	for _, finding := range f.Findings {
		rows = append(rows, finding.cells())
	}
	var notes [][]string
	for _, note := range f.notes() {
		notes = append(notes, []string{note[0] + ":", note[1]})
	}
	return columns(rows) + columns(append(notes, []string{"Source:", f.Source}))
}

func (r *Report) peaksText() string {
	rows := [][]string{peakHeadings}
	for _, peak := range r.Peaks {
		rows = append(rows, peak.cells())
	}
	return columns(rows)
}

func (r *Report) blindSpotsText() string {
	lines := []string{blindSpotsTitle}
	for _, spot := range r.BlindSpots {
		lines = append(lines, "  "+spot.Title+": "+spot.Advice)
	}
	return strings.Join(lines, "\n")
}

func columns(rows [][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintf(table, "  %s\n", strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder does not fail
	return text.String()
}
