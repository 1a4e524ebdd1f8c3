package admin

import (
	"net/http"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/auth"
)

// anyRight asks that the caller may do something with an entity, and so may see it.
const anyRight core.Rights = 0

func (c *call) authenticate() (err error) {
	token := c.request.Header.Get("Authorization")
	user, password, isBasic := c.request.BasicAuth()
	if isBasic {
		c.grant, err = c.Authority.Login(c.request.Context(), user, password)
	} else if token != "" || c.Authority.Open() {
		c.grant, err = c.Authority.Token(token)
	} else {
		err = core.Errorf(core.Unauthorized, "this needs HTTP Basic authentication or a shared access signature")
	}
	if err == nil {
		return nil
	}
	if token != "" { // a browser asks without a login first
		auth.LogRefusal(c.Logger, c.request.RemoteAddr, user, err)
	}
	// A page that says who it is has a login form of its own, which the browser's would cover.
	if c.request.Header.Get("X-Requested-With") == "" {
		c.writer.Header().Set("WWW-Authenticate", `Basic realm="Busbar", charset="UTF-8"`)
	}
	return &refusal{http.StatusUnauthorized, "unauthenticated", err.Error()}
}

func (c *call) check(right core.Rights, path string) error {
	if right != anyRight {
		return c.grant.Check(right, path)
	}
	if c.grant.Check(core.RightSend, path) == nil {
		return nil
	}
	return c.grant.Check(core.RightListen, path)
}

func (c *call) sees(e *core.Entity) bool { return c.check(anyRight, e.Path()) == nil }

func (c *call) checkManager() error { return c.check(core.RightManage, "") }

// forManagers keeps an operation to those who may manage the whole namespace.
func forManagers(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		if err := c.checkManager(); err != nil {
			return err
		}
		return serve(c)
	}
}

func (c *call) record(action, target, detail string) {
	c.Audit.Record(audit.Actor{User: c.grant.Name, Address: c.request.RemoteAddr, Via: audit.API}, action, target, detail)
}
