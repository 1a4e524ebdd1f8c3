package admin

import (
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/protocols/admin/typo"
	"github.com/busbar-mq/busbar/protocols/auth"
)

const defaultPageSize, maxPageSize = 100, 1000

// call is one request under way.
type call struct {
	*Options
	api     *API
	writer  http.ResponseWriter
	request *http.Request
	grant   *auth.Grant
	query   url.Values
	tab     budget.Tab // for what the reply is made from
}

func invalid(format string, args ...any) error { return core.Errorf(core.Invalid, format, args...) }

func (c *call) readQuery(known []string) (err error) {
	if c.query, err = url.ParseQuery(c.request.URL.RawQuery); err != nil {
		return invalid("the query cannot be read: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(c.query)) {
		if !slices.Contains(known, name) {
			return unknown("query parameter", name, known)
		}
	}
	return nil
}

// unknown is the error for a name that is not among the valid ones.
func unknown(what, typed string, valid []string) error {
	if len(valid) == 0 {
		return invalid("unknown %s %.64q; there are none here", what, typed)
	}
	nearest, _ := typo.Nearest(typed, valid)
	return invalid("unknown %s %.64q; the nearest valid one is %q (valid here: %s)", what, typed, nearest, strings.Join(valid, ", "))
}

// number reads a query parameter.
func number[T int | uint64](c *call, name string, otherwise, least, most T) (T, error) {
	if !c.query.Has(name) {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(c.query.Get(name), 10, 64)
	if err != nil || n < uint64(least) || n > uint64(most) {
		return 0, invalid("%s must be a whole number from %d to %d", name, least, most)
	}
	return T(n), nil
}

// page is part of a list.
type page[T any] struct {
	Total int `json:"total"`
	Items []T `json:"items"`
}

// pageOf shows the part of a list that the query asks for.
func pageOf[T, Shown any](c *call, all []T, show func(T) Shown) (page[Shown], error) {
	skip, err := number(c, "skip", 0, 0, math.MaxInt32)
	if err != nil {
		return page[Shown]{}, err
	}
	limit, err := number(c, "limit", defaultPageSize, 0, maxPageSize)
	rest := all[min(skip, len(all)):]
	return page[Shown]{len(all), showAll(rest[:min(limit, len(rest))], show)}, err
}

// showAll never returns nil, which JSON would have as null.
func showAll[T, Shown any](all []T, show func(T) Shown) []Shown {
	shown := make([]Shown, len(all))
	for i, each := range all {
		shown[i] = show(each)
	}
	return shown
}

// search returns a test of whether any of some texts has what the query looks for.
func (c *call) search() func(texts ...string) bool {
	wanted := strings.ToLower(c.query.Get("search"))
	return func(texts ...string) bool {
		return wanted == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) })
	}
}
