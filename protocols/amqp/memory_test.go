package amqp

import (
	"testing"

	"github.com/busbar-mq/busbar/core/budget"
)

func TestAReplyIsPaidForUntilItIsDropped(t *testing.T) {
	all, c := budget.New(0), &conn{}
	c.tab.Account = all.Open(func(error) {})
	reply, to := make([]byte, 1<<20), &outgoing{link: &link{}, replies: &replyLink{}}
	wantPaid := func(when string, want int64) {
		t.Helper()
		equal(t, "the MiB charged "+when, all.Usage().Held>>20, want)
	}

	c.requests.finish(finishedRequest{to: to, reply: reply, tab: &budget.Tab{Account: c.tab.Account}})
	wantPaid("before the pump has run", 1)
	c.collectReplies()
	wantPaid("while the link has no credit", 1)

	c.requests.finish(finishedRequest{to: to, reply: reply, tab: &budget.Tab{Account: c.tab.Account}})
	to.detached = true
	c.requests.closeReplyLink(to)
	c.collectReplies()
	wantPaid("once the link has gone", 0)
}
