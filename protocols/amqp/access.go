package amqp

import (
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

// accessReviewPeriod is how long a link can outlive its token.
const accessReviewPeriod = 5 * time.Second

// claim is a right that a link was attached under, and needs for as long as it stays.
type claim struct {
	right core.Rights
	path  string
}

// guard checks a right, and notes it against the link that is being attached, if one is.
func (c *conn) guard(right core.Rights, path string) error {
	err := c.access.Check(right, path)
	if l := c.attaching; l != nil && err == nil && !c.access.Authority.Open() && c.access.Login.Check(right, path) != nil {
		l.claims = append(l.claims, claim{right, path})
	}
	return err
}

// watchAccess starts to look after a connection that depends on tokens, or is yet to put one.
func (c *conn) watchAccess() {
	if c.accessReview != nil || c.access.Authority.Open() {
		return
	}
	deadline := time.Now().Add(c.options.Limits.LoginTimeout)
	c.accessReview = time.AfterFunc(min(accessReviewPeriod, c.options.Limits.LoginTimeout), func() {
		defer c.wire.Contain()
		if c.access.Anonymous() && !time.Now().Before(deadline) {
			c.wire.Interrupt(frame.Errorf(frame.CondUnauthorizedAccess,
				"the connection gave no login, and no valid token within the login-timeout limit of %v", c.options.Limits.LoginTimeout))
			return
		}
		c.reviewDue.Store(true)
		c.wire.WakeAndFollowUp()
	})
}

// reviewAccess detaches the links whose tokens have expired without being replaced.
func (c *conn) reviewAccess() {
	c.reviewDue.Store(false)
	c.accessReview.Reset(accessReviewPeriod)
	if !c.access.DropExpired() {
		return
	}
	for _, s := range c.sessions {
		for _, l := range s.links {
			for _, needed := range l.claims {
				if c.access.Check(needed.right, needed.path) != nil {
					l.revoke(core.Errorf(core.Unauthorized, "the token for %q has expired", needed.path))
				}
			}
		}
	}
}

// revoke is fail for a pump, which must not wait for the disk: sends that are still owed their answers get them after the detach.
func (l *link) revoke(cause error) {
	if !l.detached {
		l.closeWith(cause)
	}
}
