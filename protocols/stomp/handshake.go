package stomp

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

// Heart-beats are as the client asks, but no faster than this.
const minSendInterval, minReceiveInterval = 100 * time.Millisecond, time.Second

// handshake reads CONNECT, joins the broker and answers.
func (c *conn) handshake(ctx context.Context) error {
	c.wire.SetDeadline(time.Now().Add(c.limits.LoginTimeout))
	for {
		f, n, err := c.decoder.Next(c.wire.In.Bytes())
		c.wire.In.Consume(n)
		switch {
		case err != nil:
			return c.refuse(f, err)
		case f == nil:
			c.charge()
			if err := c.wire.Fill(); errors.Is(err, os.ErrDeadlineExceeded) {
				return errorf("no CONNECT frame came within the login-timeout limit of %v", c.limits.LoginTimeout)
			} else if err != nil {
				return err
			}
		case f.Command != frame.Connect && f.Command != frame.Stomp:
			return c.refuse(f, errorf("the first frame must be CONNECT, not %s", f.Command))
		case !f.More:
			c.wire.SetDeadline(time.Time{})
			return c.connect(ctx, f)
		}
	}
}

func (c *conn) connect(ctx context.Context, f *frame.Frame) error {
	version, err := negotiate(f.Get("accept-version"))
	if err != nil {
		return err
	}
	if version == frame.V10 {
		for i, h := range f.Headers {
			f.Headers[i] = frame.Header{Name: frame.Trim(h.Name), Value: frame.Trim(h.Value)}
		}
	}
	send, receive, err := heartBeats(f.Get("heart-beat"))
	if err != nil {
		return err
	}
	admission := socket.AdmissionOf(ctx)
	if admission.Refusal != nil {
		return errorf("%v", admission.Refusal)
	}
	grant, err := c.login(ctx, f.Get("login"), f.Get("passcode"))
	if err != nil {
		return errorf("the login of %.100q failed: %v", f.Get("login"), err)
	}
	c.session = rand.Text()
	clientID := string(f.Get("client-id"))
	if c.hasClientID = clientID != ""; !c.hasClientID {
		clientID = c.session // by which no-local knows the connection's own messages
	}
	if c.client, err = c.server.options.Provider.Connect(clientID, c.hasClientID, c.wire.Wake); err != nil {
		return errorf("%v: %.300q", err, clientID)
	}
	admission.SetKnown(true)
	c.client.Guard, c.heldBytes = grant.Check, len(clientID)
	c.client.ChargeTo(c.tab.Account)
	peer := jms.Peer{Protocol: "stomp", Address: c.peer.String(), User: fmt.Sprintf("%.256s", grant.Name)}
	c.client.Describe(peer)
	c.version, c.decoder.Version, c.renderer.Version = version, version, version
	if err := c.startWatching(peer, string(f.Get("client-id"))); err != nil {
		return err
	}
	c.opened.Store(true)

	c.writeConnected(send, receive)
	c.wire.StartPulse(socket.Pulse{
		Every: send, Beat: c.writeBeat,
		Limit: 2 * receive, Silent: &refusal{text: fmt.Sprintf("no heart-beat came for %v", 2*receive), lost: true},
	})
	return nil
}

func negotiate(accepted []byte) (best frame.Version, err error) {
	if accepted == nil {
		return frame.V10, nil
	}
	err = &refusal{text: fmt.Sprintf("the STOMP versions are 1.0, 1.1 and 1.2, not %.40q", accepted), headers: []byte("version:1.0,1.1,1.2\n")}
	for item := range strings.SplitSeq(string(accepted), ",") {
		if version, ok := frame.ParseVersion(strings.TrimSpace(item)); ok {
			best, err = max(best, version), nil
		}
	}
	return best, err
}

// heartBeats mirrors the client's offer.
func heartBeats(offer []byte) (send, receive time.Duration, err error) {
	if offer == nil {
		return 0, 0, nil
	}
	interval := func(text []byte, least time.Duration) time.Duration {
		ms, ok := frame.Number(frame.Trim(text))
		if !ok {
			err = errorf("the heart-beat header must be two numbers of milliseconds, not %.40q", offer)
		}
		if ms == 0 {
			return 0
		}
		return max(time.Duration(min(ms, math.MaxInt32))*time.Millisecond, least)
	}
	canSend, wants, _ := bytes.Cut(offer, []byte(","))
	send, receive = interval(wants, minSendInterval), interval(canSend, minReceiveInterval)
	return send, receive, err
}

func (c *conn) login(ctx context.Context, user, password []byte) (*auth.Grant, error) {
	authority := c.server.options.Authority
	grant, err := authority.Login(ctx, string(user), string(password))
	if err == nil || !bytes.Contains(user, []byte(`\`)) && !bytes.Contains(password, []byte(`\`)) {
		return grant, err
	}
	// go-stomp escapes the headers of CONNECT, against the specification.
	user, userErr := frame.Unescape(bytes.Clone(user))
	password, passwordErr := frame.Unescape(bytes.Clone(password))
	if userErr != nil || passwordErr != nil {
		return nil, err
	}
	return authority.Login(ctx, string(user), string(password))
}

func (c *conn) writeConnected(send, receive time.Duration) {
	// Some clients choose their header names by what the server header mentions.
	server := strings.TrimSuffix("Busbar/"+c.server.options.Version, "/") + " (compatible with ActiveMQ)"
	out := frame.AppendCommand(nil, frame.Connected)
	out = frame.AppendHeader(out, frame.V10, "version", c.version.String())
	out = frame.AppendHeader(out, frame.V10, "server", server)
	out = frame.AppendHeader(out, frame.V10, "session", c.session)
	out = fmt.Appendf(out, "heart-beat:%d,%d\n", send.Milliseconds(), receive.Milliseconds())
	c.write(frame.AppendBody(out, ""))
}

func (c *conn) writeBeat() {
	if !c.midFrame() {
		c.write([]byte(frame.HeartBeat))
	}
}
