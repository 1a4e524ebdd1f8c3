package migrate

import (
	_ "embed" // for the style
	"fmt"
	"html"
	"io"
	"strings"
)

//go:embed report.css
var reportStyle string

// page builds HTML. html/template would do, but its use of reflection keeps the linker from dropping unused methods.
type page struct{ strings.Builder }

// add writes markup of our own, with each text escaped in place of a %s.
func (p *page) add(markup string, texts ...string) {
	escaped := make([]any, len(texts))
	for i, text := range texts {
		escaped[i] = html.EscapeString(text)
	}
	fmt.Fprintf(p, markup+"\n", escaped...)
}

func (p *page) row(tag, class string, cells []string) {
	p.add(`<tr class="%s">`, class)
	for _, cell := range cells {
		p.add("<%s>%s</%s>", tag, cell, tag)
	}
	p.add("</tr>")
}

func (r *Report) writeHTML(w io.Writer) error {
	var p page
	p.add(`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">`)
	p.add(`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">`)
	p.add("<title>Moving to %s</title>", r.Title)
	p.WriteString("<style>" + reportStyle + "</style>\n")
	tone := "fine"
	if r.Fails {
		tone = string(Breaks)
	}
	p.add(`<h1>Moving to %s</h1><p class="verdict %s">%s</p><p class="muted">%s</p>`, r.Title, tone, r.Verdict, r.scope())
	for _, f := range r.Failed {
		p.add(`<section id="%s"><h2><span class="badge %s">%s</span> %s <code>%s</code></h2><table>`, f.ID, f.label(), f.label(), f.Title, f.ID)
		p.row("th", "", findingHeadings)
		for _, finding := range f.Findings {
			p.row("td", "", finding.cells())
		}
		p.add("</table><dl>")
		for _, note := range f.notes() {
			p.add("<dt>%s</dt><dd>%s</dd>", note[0], note[1])
		}
		p.add(`<dt>Source</dt><dd><a href="%s">%s</a></dd></dl></section>`, f.Source, f.Source)
	}
	p.add("<section><h2>%s</h2><table>", peaksTitle)
	p.row("th", "", peakHeadings)
	for _, peak := range r.Peaks {
		class := ""
		if peak.Quota > 0 && peak.Value > peak.Quota {
			class = string(Breaks)
		}
		p.row("td", class, peak.cells())
	}
	p.add("</table></section><section><h2>%s</h2><dl>", blindSpotsTitle)
	for _, spot := range r.BlindSpots {
		p.add("<dt>%s</dt><dd>%s</dd>", spot.Title, spot.Advice)
	}
	p.add("</dl></section></html>")
	_, err := io.WriteString(w, p.String())
	return err
}
