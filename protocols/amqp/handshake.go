package amqp

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/amqp/frame"
	"github.com/busbar-mq/busbar/protocols/servicebus"
	"github.com/busbar-mq/busbar/protocols/socket"
)

const capSoleConnection = "sole-connection-for-container"

var offeredCapabilities = []string{capSoleConnection, "ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS"}

var errRefused = errors.New("refused before the connection was open")

// negotiate exchanges protocol headers, with the login between them.
func (c *conn) negotiate() error {
	c.wire.SetDeadline(time.Now().Add(c.options.Limits.LoginTimeout))
	header, err := c.readHeader()
	switch {
	case err != nil:
		return err
	case header == frame.HeaderSASL:
		if err := c.login(); err != nil {
			return err
		}
	case header != frame.HeaderAMQP || !c.options.Authority.Open():
		c.writeHeader(frame.HeaderSASL)
		c.log("refused a connection that did not start with the AMQP 1.0 SASL header", "header", header)
		return errRefused
	}
	// Qpid JMS now stays silent until the application first uses the connection, however long that takes.
	if !c.access.Anonymous() {
		c.wire.SetDeadline(time.Time{})
		socket.AdmissionOf(c.stopping).SetKnown(true)
	}
	if header == frame.HeaderSASL {
		if header, err = c.readHeader(); err != nil {
			return err
		}
	}
	if c.writeHeader(frame.HeaderAMQP); header != frame.HeaderAMQP {
		return errRefused
	}
	return nil
}

// readHeader returns the next protocol header, or as much of the input as shows that it is none.
func (c *conn) readHeader() (string, error) {
	for {
		header := string(c.wire.In.Bytes()[:min(len(c.wire.In.Bytes()), frame.HeaderSize)])
		if len(header) == frame.HeaderSize || !strings.HasPrefix("AMQP", header[:min(len(header), 4)]) {
			c.wire.In.Consume(len(header))
			return header, nil
		}
		if err := c.awaitInput(); err != nil {
			return "", err
		}
	}
}

func (c *conn) writeHeader(header string) {
	buf := c.wire.Out.Buffer()
	*buf = append(*buf, header...)
}

// readFrame returns the next frame of the handshake.
func (c *conn) readFrame(maxSize uint32) (frame.Frame, error) {
	for {
		f, size, err := frame.Split(c.wire.In.Bytes(), maxSize)
		if err == nil {
			c.wire.In.Consume(size)
		}
		if !errors.Is(err, frame.ErrIncomplete) {
			return f, err
		}
		if err := c.awaitInput(); err != nil {
			return f, err
		}
	}
}

func (c *conn) awaitInput() error {
	c.wire.Out.Finish()
	err := c.wire.Fill()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return frame.Errorf(frame.CondResourceLimitExceeded, "the connection did not log in within the login-timeout limit of %v", c.options.Limits.LoginTimeout)
	}
	return err
}

// clip bounds a peer's text for the log.
func clip(text string) string { return text[:min(len(text), 256)] }

// open reads the peer's open and joins the broker.
func (c *conn) open() error {
	f, err := c.readFrame(c.options.Limits.FrameSize)
	for err == nil && f.Type == frame.TypeAMQP && len(f.Body) == 0 {
		f, err = c.readFrame(c.options.Limits.FrameSize)
	}
	if err != nil {
		return err
	}
	if f.Type != frame.TypeAMQP || f.Performative() != encoding.DescOpen {
		return frame.Errorf(frame.CondIllegalState, "the first frame must be an open")
	}
	var open frame.Open
	if err := open.Decode(f.Body); err != nil {
		return wireError(err)
	}
	if open.MaxFrameSize < frame.MinMaxFrameSize {
		return frame.Errorf(frame.CondInvalidField, "max-frame-size is %d, and must be at least %d", open.MaxFrameSize, frame.MinMaxFrameSize)
	}
	if refusal := socket.AdmissionOf(c.stopping).Refusal; refusal != nil {
		return frame.Errorf(frame.CondResourceLimitExceeded, "%v", refusal)
	}
	if err := c.checkNesting(f.Body); err != nil {
		return err
	}
	c.wire.SetDeadline(time.Time{})
	c.maxFrameSize = min(open.MaxFrameSize, 2*maxFrameSize) // a whole chunk and its header fit one frame
	c.isQpidJMS = open.Properties.Text("product") == "QpidJMS"

	client, err := c.options.Provider.Connect(open.ContainerID, slices.Contains(open.DesiredCapabilities, capSoleConnection), c.wire.Wake)
	if err != nil {
		refusal := frame.Errorf(frame.CondInvalidField, "%v: %q", err, clip(open.ContainerID))
		refusal.Info = frame.Fields{"invalid-field": encoding.Symbol("container-id")}
		return refusal
	}
	c.client, client.Guard, client.ServiceBus = client, c.guard, c.usesMSSBCBS
	client.ChargeTo(c.tab.Account)
	c.heldBytes += len(open.ContainerID)
	peer := jms.Peer{Protocol: "amqp", Address: c.peer.String(), Product: clip(open.Properties.Text("product"))}
	if c.access.Login != nil {
		peer.User = c.access.Login.Name
	}
	client.Describe(peer)
	for kind, property := range servicebus.AutoDeleteProperties {
		seconds, _ := servicebus.Integer(open.Properties[property])
		client.AutoDeleteOnIdle[kind] = time.Duration(min(max(seconds, 0), 1<<32)) * time.Second
	}
	c.sessions, c.named, c.transactions = map[uint16]*session{}, map[linkName]*link{}, map[uint64]*transaction{}
	err = c.startWatching(&open, peer)
	if c.writeOpen(open.Hostname, err != nil); err != nil {
		return wireError(err)
	}
	c.startPulse(time.Duration(open.IdleTimeout) * time.Millisecond)
	c.opened.Store(true)
	if c.access.Anonymous() {
		c.watchAccess()
	}
	return nil
}

// writeOpen answers the peer's open. A refusal needs one too, before its close.
func (c *conn) writeOpen(host string, refusing bool) {
	open := frame.Open{
		ContainerID: "busbar", MaxFrameSize: c.options.Limits.FrameSize, ChannelMax: uint16(c.options.Limits.Sessions - 1),
		IdleTimeout:         uint32(min(c.options.Limits.IdleTimeout.Milliseconds()/2, 1<<31-1)),
		OfferedCapabilities: offeredCapabilities,
		Properties:          frame.Fields{"product": encoding.String("Busbar"), "version": encoding.String(c.options.Version)},
	}
	if c.isQpidJMS && !refusing && c.options.Failover != nil {
		if addresses := c.options.Failover(host); len(addresses) > 0 {
			open.Properties["failover-server-list"] = failoverList(addresses)
		}
	}
	if refusing {
		open.Properties["amqp:connection-establishment-failed"] = encoding.Bool(true)
	}
	c.write(open.Append)
}
