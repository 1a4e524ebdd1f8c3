package amqp

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

// The SDKs' ordinary ways are tested with the SDKs themselves. These are the cases that need a script or a fake clock.

const tokenRequests, tokenReplies = 90, 91

func withKeys() setup {
	return setup{
		authority: auth.New(auth.Options{Keys: []core.Key{{Name: "app", Primary: "secret", Rights: core.RightManage}, {Name: "reader", Primary: "other", Rights: core.RightListen}}}),
		limits:    Limits{IdleTimeout: 24 * time.Hour},
	}
}

func sharedAccessToken(path string, lasts time.Duration) string {
	resource, expiry := url.QueryEscape("sb://localhost/"+path), time.Now().Add(lasts).Unix()
	mac := hmac.New(sha256.New, []byte("secret"))
	fmt.Fprintf(mac, "%s\n%d", resource, expiry)
	signature := url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return fmt.Sprintf("SharedAccessSignature sr=%s&sig=%s&se=%d&skn=app", resource, signature, expiry)
}

// connectSDK returns a peer with links to $cbs, which has put no token yet.
func (b *testBroker) connectSDK() *peer { return b.connectSDKAs(mechanismAnonymous, "") }

func (b *testBroker) connectSDKAs(mechanism, response string) *peer {
	p := b.dial()
	equal(b.t, "the login", p.login(mechanism, response), frame.SASLOK)
	p.open(plainOpen())
	p = p.begin(0)
	p.sender(tokenRequests, "$cbs")
	p.receiver(tokenReplies, "$cbs")
	return p
}

func tokenRequest(path, token string) []byte {
	d := draft(token)
	d.Properties = []message.Entry{{Key: "operation", Value: encoding.String("put-token")}, {Key: "name", Value: encoding.String("sb://localhost/" + path)}}
	return d.Append(nil)
}

func (p *peer) putToken(path, token string, want int64) {
	p.t.Helper()
	p.send(p.crediting(tokenReplies, 1, false), p.delivery(tokenRequests, tokenRequest(path, token)).presettled())
	status, _ := p.gather(expect[frame.Transfer](p)).Property("status-code").Int()
	equal(p.t, "the status", status, want)
}

func (b *testBroker) define(name string, p core.Properties) *core.Entity {
	e, err := b.server.options.Provider.Broker().Create(core.Definition{Name: name, Properties: p})
	must(b.t, err)
	return e
}

func TestAConnectionWithoutATokenGetsNothingAndIsDropped(t *testing.T) {
	withFakeClock(t, withKeys(), func(_ *testing.T, b *testBroker) {
		b.define("q", core.Properties{})
		p := b.connectSDK()
		p.putToken("q", sharedAccessToken("q", -time.Second), 401)
		p.wantRefused(sending(0, &frame.Target{Address: "q"}), frame.CondUnauthorizedAccess)
		p.wantRefused(sending(0, &frame.Target{Address: "q/$management"}), frame.CondUnauthorizedAccess)
		p.wantRefused(receiving(0, &frame.Source{Dynamic: true}), frame.CondUnauthorizedAccess)
		p.send(p.delivery(tokenRequests, make([]byte, maxTokenRequest+1)))
		p.wantDetach(tokenRequests, frame.CondMessageSizeExceeded)
		time.Sleep(29 * time.Second)
		p.wantClose(frame.CondUnauthorizedAccess)
	})
}

func TestALinkEndsWithItsTokenUnlessThatIsReplaced(t *testing.T) {
	for mechanism, response := range map[string]string{mechanismAnonymous: "", mechanismPlain: "\x00reader\x00other"} {
		withFakeClock(t, withKeys(), func(_ *testing.T, b *testBroker) {
			p := b.connectSDKAs(mechanism, response)
			for handle, name := range []string{"renewed", "lapses"} {
				b.define(name, core.Properties{})
				p.putToken(name, sharedAccessToken(name, time.Minute), 202)
				p.sender(uint32(handle), name)
			}
			time.Sleep(59 * time.Second)
			p.putToken("renewed", sharedAccessToken("renewed", time.Hour), 202)
			p.wantDetach(1, frame.CondUnauthorizedAccess)
			p.put(0, "a")
		})
	}
}

func acceptingSession(handle uint32) *frame.Attach {
	return receiving(handle, &frame.Source{Address: "q", Filters: []frame.Filter{{Key: servicebus.FilterSession}}})
}

func TestAWaitForASessionHoldsUpNothingElse(t *testing.T) {
	withFakeClock(t, setup{limits: Limits{IdleTimeout: time.Hour}}, func(t *testing.T, b *testBroker) {
		b.define("q", core.Properties{RequiresSession: true})
		p := b.connectSDK()
		p.putToken("absent", "anything", 404)
		p.putToken("q", "anything", 202)
		brief := acceptingSession(1)
		brief.Properties = frame.Fields{servicebus.PropertyTimeout: encoding.AppendUint(nil, 1000)}
		p.send(acceptingSession(0), brief, acceptingSession(2))
		p.ping()

		p.send(&frame.Detach{Handle: 0, Closed: true}) // the peer gives up, and is still owed an attach
		equal(t, "whether there is a source", expect[frame.Attach](p).Source != nil, false)
		p.wantDetach(0, "")
		equal(t, "the link that timed out", expect[frame.Attach](p).Handle, 1)
		p.wantDetach(1, "com.microsoft:timeout")

		sender, d := b.connect(), draft("a")
		d.Fields[message.GroupID] = encoding.String("s")
		sender.sender(0, "q")
		sender.send(sender.delivery(0, d.Append(nil)))
		sender.wantAccepted()
		id, _ := expect[frame.Attach](p).Source.Filters[0].Value.Text()
		equal(t, "the session", string(id), "s")
		p.wantDrained(2, "a")
	})
}

func TestDeliveriesWhoseLocksExpiredAreForgotten(t *testing.T) {
	withFakeClock(t, setup{limits: Limits{IdleTimeout: 24 * time.Hour}}, func(t *testing.T, b *testBroker) {
		b.define("q", core.Properties{LockDuration: time.Second, MaxDeliveryCount: 1 << 15})
		b.fill("q", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p")
		near, far := b.socketPair()
		c := b.server.newConn(far, nil)
		b.serving.Go(func() { c.serve(); close(near.served) })
		defer near.hangUp()
		near.login(mechanismCBS, "")
		near.open(plainOpen())
		p := near.begin(0)
		p.receiver(0, "/q")
		for range minPrune/16 + 2 {
			p.drain(0)
			time.Sleep(2 * time.Second)
		}
		synctest.Wait()
		if u := c.sessions[0].unsettled; len(u.entries)-u.holes > 64 {
			t.Errorf("%d deliveries are remembered", len(u.entries)-u.holes)
		}
		for _, id := range []uint32{0, minPrune + 20} { // one is forgotten, and the other not yet
			p.send(&frame.Disposition{Role: frame.RoleReceiver, First: id, State: accepted})
			equal(t, "the condition", conditionOf(expect[frame.Disposition](p).State.Error), "com.microsoft:message-lock-lost")
		}
	})
}

func TestASenderFindsAnEntityThatWasMadeAgain(t *testing.T) {
	b := start(t, setup{})
	q, p := b.define("q", core.Properties{}), b.connectSDK()
	p.putToken("q", "anything", 202)
	attach := sending(0, &frame.Target{Address: "amqps://localhost/Q"})
	attach.ReceiverSettleMode = frame.ReceiverSecond // as the Python SDK does, which yet needs its sends settled
	p.attach(attach)
	must(t, q.Delete())
	p.send(p.delivery(0, body("lost")))
	p.wantOutcome(frame.StateRejected, frame.CondNotFound)
	b.define("q", core.Properties{})
	p.put(0, "a")
	b.wantQueue("q", "a")
}

func TestRepliesThatAreNeverReadAreBounded(t *testing.T) {
	p := start(t, setup{}).connectSDK()
	for range maxRequestBytes / requestOverhead {
		p.send(p.delivery(tokenRequests, tokenRequest("q", "anything")))
		f := p.readFrame()
		if f.Performative() == encoding.DescFlow {
			f = p.readFrame()
		}
		if conditionOf(decode[frame.Disposition](p, f).State.Error) == servicebus.CondServerBusy {
			return
		}
	}
	t.Error("no request was refused")
}

func TestAnAnonymousLoginDoesNotStopTheClock(t *testing.T) {
	s := withKeys()
	s.limits.LoginTimeout = time.Second
	withFakeClock(t, s, func(t *testing.T, b *testBroker) {
		p, began := b.dial(), time.Now()
		equal(t, "the login", p.login(mechanismAnonymous, ""), frame.SASLOK)
		p.wantEOF()
		equal(t, "the time that it was kept", time.Since(began), b.server.options.Limits.LoginTimeout)
	})
}

func TestASessionTakesOnlyItsOwnReplyLinksWithIt(t *testing.T) {
	b := start(t, withKeys())
	b.define("q", core.Properties{})
	for others := range uint32(3) {
		p := b.connectSDK()
		for handle := range others {
			p.begin(uint16(2+handle)).receiver(handle, "$cbs")
		}
		ending := p.begin(1)
		ending.receiver(others, "$cbs")
		ending.end()
		p.putToken("q", sharedAccessToken("q", time.Hour), 202)
	}
}
