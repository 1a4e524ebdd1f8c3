package admin

import "net/http"

// An Exporter writes the broker's entities in a format, and returns the reply. An error is the caller's mistake.
type Exporter func(format string, secrets bool) (any, error)

func (c *call) export() error {
	secrets := c.query.Get("secrets")
	if secrets != "" && secrets != "true" && secrets != "false" {
		return invalid("secrets must be true or false")
	}
	if c.Export == nil {
		return &refusal{http.StatusNotFound, "not-found", "this broker exports nothing"}
	}
	result, err := c.Export(c.query.Get("format"), secrets == "true")
	if err != nil {
		return invalid("%v", err)
	}
	if secrets == "true" {
		c.record("export with keys", "", "")
	}
	return c.reply(http.StatusOK, result)
}
