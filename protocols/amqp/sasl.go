package amqp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
)

const (
	// maxSASLFrame is far above the standard's 512 bytes, which no OAuth token fits.
	maxSASLFrame = 64 << 10

	mechanismPlain     = "PLAIN"
	mechanismAnonymous = "ANONYMOUS"
	// mechanismExternal logs in by the client's TLS certificate.
	mechanismExternal = "EXTERNAL"
	// mechanismCBS is ANONYMOUS under the only name that the .NET SDK knows.
	mechanismCBS = "MSSBCBS"
)

func (c *conn) login() error {
	mechanisms := frame.SASLMechanisms{Mechanisms: []string{mechanismPlain, mechanismAnonymous, mechanismCBS}}
	if authority := c.options.Authority; !authority.Open() && !authority.HasKeys() { // no token could follow
		mechanisms.Mechanisms = mechanisms.Mechanisms[:1]
	}
	if c.options.Authority.HasCertificate(c.stopping) {
		mechanisms.Mechanisms = slices.Insert(mechanisms.Mechanisms, 0, mechanismExternal)
	}
	c.writeHeader(frame.HeaderSASL)
	c.write(mechanisms.Append)

	var init frame.SASLInit
	err := c.readSASL(encoding.DescSASLInit, init.Decode)
	if err == nil && init.Mechanism == mechanismPlain && len(init.InitialResponse) == 0 {
		var response frame.SASLResponse
		c.write((&frame.SASLChallenge{Challenge: []byte{}}).Append)
		err = c.readSASL(encoding.DescSASLResponse, response.Decode)
		init.InitialResponse = response.Response
	}
	if err != nil {
		c.log("a login did not finish", "error", err)
		return errRefused
	}
	outcome := frame.SASLOutcome{Code: frame.SASLOK}
	if user, refusal := c.checkLogin(&init, mechanisms.Mechanisms); refusal != nil {
		c.log("refused a login", "mechanism", clip(init.Mechanism), "user", clip(user), "error", refusal)
		outcome.Code, err = frame.SASLAuth, errRefused
	}
	c.write(outcome.Append)
	return err
}

func (c *conn) readSASL(want encoding.Descriptor, decode func([]byte) error) error {
	f, err := c.readFrame(maxSASLFrame)
	if err != nil {
		return err
	}
	if f.Type != frame.TypeSASL || f.Performative() != want {
		return errors.New("the client sent something other than the next SASL frame")
	}
	return decode(f.Body)
}

func (c *conn) checkLogin(init *frame.SASLInit, offered []string) (user string, err error) {
	if !slices.Contains(offered, init.Mechanism) {
		return "", errors.New("the mechanism is not among those offered")
	}
	if init.Mechanism == mechanismExternal { // the response, if any, says whom to act as
		c.access.Login, err = c.options.Authority.Login(c.stopping, string(init.InitialResponse), "")
		return string(init.InitialResponse), err
	}
	if c.usesMSSBCBS = init.Mechanism == mechanismCBS; init.Mechanism != mechanismPlain || c.options.Authority.Open() {
		return "", nil
	}
	// PLAIN is: whom to act as, NUL, user, NUL, password. Nobody may act as another.
	parts := strings.SplitN(string(init.InitialResponse), "\x00", 3)
	if len(parts) != 3 || parts[0] != "" && parts[0] != parts[1] {
		return "", errors.New("the response is malformed, or asks to act as another user")
	}
	// A login that is still queued when its time is up is not worth checking.
	ctx, cancel := context.WithTimeout(c.stopping, c.options.Limits.LoginTimeout)
	defer cancel()
	c.access.Login, err = c.options.Authority.Login(ctx, parts[1], servicebus.Password(parts[2]))
	return parts[1], err
}
