package main

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

// pageSize is the most that the API gives at once.
const pageSize = 1000

// listing is a list that the API gives in pages.
type listing struct {
	api.Request
	// cursor is the parameter that takes a page's "next". Without one, pages are counted off with "skip".
	cursor string
	limit  int // 0 is all
}

// pages passes each page to use. If the limit cuts the list short, it returns where the rest starts.
func (c *call) pages(l listing, use func(page gjson.Result, items []gjson.Result)) (rest string, err error) {
	for seen := 0; ; {
		size := pageSize
		if l.limit > 0 {
			size = min(size, l.limit-seen)
		}
		l.Query.Set("limit", strconv.Itoa(size))
		page, err := c.do(l.Request)
		if err != nil {
			return "", err
		}
		items := page.Get("items").Array()
		use(page, items)
		if err := c.flush(); err != nil {
			return "", err
		}
		seen += len(items)
		if l.cursor != "" {
			rest = page.Get("next").String()
			l.Query.Set(l.cursor, rest)
		} else if rest = ""; len(items) > 0 && int64(seen) < page.Get("total").Int() {
			rest = strconv.Itoa(seen)
			l.Query.Set("skip", rest)
		}
		if rest == "" || l.limit > 0 && seen >= l.limit {
			return rest, nil
		}
	}
}

func addLimit(cmd *cobra.Command, limit uint) {
	cmd.Flags().UintP("limit", "n", limit, "show at most `N`; 0 is all")
}

// list prints a listing, up to the command's --limit.
func (c *call) list(l listing, columns []column) (err error) {
	if l.limit, err = strconv.Atoi(c.text("limit")); err != nil {
		return usagef("--limit is too large; 0 shows all")
	}
	t := c.newTable(columns)
	rest, err := c.pages(l, func(_ gjson.Result, items []gjson.Result) { t.print(items) })
	switch {
	case err != nil:
	case rest != "" && l.cursor != "":
		c.note("More may follow: add --%s %s, or --limit 0 for all.", l.cursor, rest)
	case rest != "":
		c.note("More follow: --limit 0 shows all.")
	default:
		t.noteIfEmpty()
	}
	return err
}

// listWhole prints a list that the API gives all at once.
func (c *call) listWhole(path []string, columns []column) error {
	page, err := c.do(api.Request{Path: path})
	if err == nil {
		t := c.newTable(columns)
		t.print(itemsOf(page))
		t.noteIfEmpty()
	}
	return err
}

// itemsOf returns the items of any collection's page.
func itemsOf(page gjson.Result) []gjson.Result {
	return slices.Concat(page.Get("items").Array(), page.Get(bridges.collection).Array())
}
