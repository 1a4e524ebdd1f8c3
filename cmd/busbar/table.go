package main

import (
	"cmp"
	"strings"
	"time"

	"github.com/rivo/uniseg"
	"github.com/tidwall/gjson"
)

// maxColumnWidth keeps one long name from padding every row. Such a name is still printed whole.
const maxColumnWidth = 60

type column struct {
	heading string
	cell    func(item gjson.Result) string
	numeric bool
}

func textColumn(heading, field string) column {
	return column{heading: heading, cell: func(item gjson.Result) string { return item.Get(field).String() }}
}

func countColumn(heading, field string) column {
	return column{heading, func(item gjson.Result) string { return cmp.Or(item.Get(field).Raw, "0") }, true}
}

func sizeColumn(heading, field string) column {
	return column{heading, func(item gjson.Result) string { return formatBytes(item.Get(field).Int()) }, true}
}

func timeColumn(heading, field string) column {
	return column{heading: heading, cell: func(item gjson.Result) string {
		if at := item.Get(field).Time(); !at.IsZero() {
			return at.Local().Format(time.DateTime)
		}
		return ""
	}}
}

// abridged is for a column whose whole text another command shows.
func (c column) abridged() column {
	whole := c.cell
	c.cell = func(item gjson.Result) string {
		text := oneLine(whole(item))
		if len(text) < maxColumnWidth && widthOf(text) < maxColumnWidth {
			return text
		}
		for rest, width, state := text, 0, -1; rest != ""; {
			_, after, cells, next := uniseg.FirstGraphemeClusterInString(rest, state)
			if width += cells; width > maxColumnWidth || width == maxColumnWidth && after != "" {
				return strings.TrimSuffix(text, rest) + "…"
			}
			rest, state = after, next
		}
		return text
	}
	return c
}

// widthOf returns how many cells of a terminal text takes.
func widthOf(text string) int {
	if strings.ContainsFunc(text, func(r rune) bool { return !isVisibleASCII(r) }) {
		return uniseg.StringWidth(text)
	}
	return len(text)
}

// table prints a list a page at a time. Its columns widen when a later page needs that.
type table struct {
	*output
	columns []column
	widths  []int // nil until there is a row
}

func (o *output) newTable(columns []column) *table { return &table{output: o, columns: columns} }

func (t *table) print(items []gjson.Result) {
	if t.json {
		for _, item := range items {
			t.jsonLine(item.Raw)
		}
		return
	}
	var rows [][]string
	addRow := func(cell func(column) string) {
		row := make([]string, len(t.columns))
		for i, c := range t.columns {
			row[i] = cmp.Or(oneLine(cell(c)), "-")
			if width := widthOf(row[i]); width <= maxColumnWidth {
				t.widths[i] = max(t.widths[i], width)
			}
		}
		rows = append(rows, row)
	}
	for _, item := range items {
		if t.widths == nil {
			t.widths = make([]int, len(t.columns))
			addRow(func(c column) string { return c.heading })
		}
		addRow(func(c column) string { return c.cell(item) })
	}
	for _, row := range rows {
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, t.widths[i]-widthOf(cell)))
			if t.columns[i].numeric {
				row[i] = padding + cell
			} else if i < len(row)-1 {
				row[i] = cell + padding
			}
		}
		t.line("%s", strings.Join(row, "  "))
	}
}

func (t *table) noteIfEmpty() {
	if t.widths == nil {
		t.note("There are none.")
	}
}
