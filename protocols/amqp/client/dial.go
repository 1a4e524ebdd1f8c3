package client

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/protocols/amqp/frame"
)

const (
	maxFrameSize = 1 << 20
	// patience is how long a broker may stay silent. Half of it is announced as the idle timeout.
	patience = time.Minute
)

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

var (
	// ErrURL is returned for a URL that cannot be used. It never quotes the URL,
	// where a password could be anywhere.
	ErrURL = errors.New("the broker's URL must look like amqp[s]://[user:password@]host[:port], with special characters percent-encoded")
	// ErrLogin is returned when the broker does not accept the credentials, or their absence.
	ErrLogin = errors.New("the broker refused the login")
	// ErrTLSOnly is returned when the broker answers a plain connection by asking for TLS.
	ErrTLSOnly = errors.New("the broker refuses plaintext; connect with amqps://")

	errNotAMQP = errors.New("it does not speak AMQP 1.0 with SASL")
)

// Dialer holds what a URL cannot say about connecting. The zero value is ready to use.
type Dialer struct {
	// TLS applies to amqps:// URLs. If it is nil, the system's authorities are trusted.
	TLS *tls.Config
	// ClientID owns the connection's durable subscriptions. The default is a random one.
	ClientID string
	// Hostname is what the broker is addressed as. Service Bus needs it; others take it for a virtual host.
	Hostname string
	// OnPanic, unless nil, is given a panic of the goroutine that reads. The connection then ends with the error that it returns.
	OnPanic func(value any) error
}

// Dial connects with the zero Dialer.
func Dial(ctx context.Context, rawURL string) (*Conn, error) {
	return Dialer{}.Dial(ctx, rawURL)
}

// Dial connects to the broker at amqp[s]://[user:password@]host[:port] and logs in,
// with SASL PLAIN if there is a user and otherwise ANONYMOUS. ctx covers only that.
func (d Dialer) Dial(ctx context.Context, rawURL string) (*Conn, error) {
	u, err := url.Parse(rawURL)
	// A path, query or fragment is most likely the rest of an unescaped password.
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || strings.TrimPrefix(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, ErrURL
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	tcp := &net.Dialer{Timeout: patience}
	dial := tcp.DialContext
	if u.Scheme == "amqps" {
		dial = (&tls.Dialer{NetDialer: tcp, Config: d.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, in: bufio.NewReaderSize(socket, maxFrameSize)}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	if err = c.logIn(u.User); err == nil {
		err = c.open(d)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	c.start(d.OnPanic)
	return c, nil
}

func (c *Conn) logIn(user *url.Userinfo) error {
	var offer frame.SASLMechanisms
	if err := c.exchange([]byte(frame.HeaderSASL), frame.HeaderSASL, offer.Decode); err != nil {
		return err
	}
	choice := frame.SASLInit{Mechanism: "ANONYMOUS", InitialResponse: []byte{}}
	if user != nil {
		password, _ := user.Password()
		choice = frame.SASLInit{Mechanism: "PLAIN", InitialResponse: []byte("\x00" + user.Username() + "\x00" + password)}
	}
	if !slices.Contains(offer.Mechanisms, choice.Mechanism) {
		return fmt.Errorf("%w: it offers %q but not %s", ErrLogin, offer.Mechanisms, choice.Mechanism)
	}
	var outcome frame.SASLOutcome
	if err := c.exchange(choice.Append(nil), "", outcome.Decode); err != nil {
		return err
	}
	switch outcome.Code {
	case frame.SASLOK:
		return nil
	case frame.SASLAuth:
		return ErrLogin
	}
	return fmt.Errorf("the broker could not check the login (SASL code %d)", outcome.Code)
}

func (c *Conn) open(d Dialer) error {
	open := frame.Open{
		ContainerID:  cmp.Or(d.ClientID, "busbar-"+rand.Text()),
		Hostname:     d.Hostname,
		MaxFrameSize: maxFrameSize,
		ChannelMax:   math.MaxUint16,
		IdleTimeout:  uint32(patience.Milliseconds() / 2),
	}
	if err := c.exchange(open.Append([]byte(frame.HeaderAMQP)), frame.HeaderAMQP, c.peer.Decode); err != nil {
		return err
	}
	if c.peer.MaxFrameSize < frame.MinMaxFrameSize {
		return fmt.Errorf("its max-frame-size of %d is below the standard's least", c.peer.MaxFrameSize)
	}
	return nil
}

// exchange is one step of the handshake: it writes request, then reads the
// protocol header, if one is expected, and a frame.
func (c *Conn) exchange(request []byte, header string, decode func([]byte) error) error {
	if err := c.socket.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if _, err := c.socket.Write(request); err != nil {
		return err
	}
	got := make([]byte, len(header))
	if _, err := io.ReadFull(c.in, got); err != nil {
		return err
	}
	if string(got) == frame.HeaderTLS {
		return ErrTLSOnly
	}
	if string(got) != header {
		return errNotAMQP
	}
	for need := frame.HeaderSize; ; {
		buf, err := c.in.Peek(need)
		if err != nil {
			return err
		}
		var f frame.Frame
		if f, need, err = frame.Split(buf, maxFrameSize); errors.Is(err, frame.ErrIncomplete) {
			continue
		}
		if err == nil {
			err = decode(f.Body)
		}
		if err == nil {
			_, err = c.in.Discard(need)
		}
		return err
	}
}
