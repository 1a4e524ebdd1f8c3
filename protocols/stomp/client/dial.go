package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

const (
	maxBody = 1 << 30
	// heartBeat is the interval in milliseconds that is offered and asked for.
	heartBeat = 20_000
	// missedBeats is how many of the broker's may fail to come before the connection counts as lost.
	missedBeats = 3
)

// Dialer says how to connect. The zero value uses plain TCP and no login.
type Dialer struct {
	// TLS, unless nil, secures the connection.
	TLS            *tls.Config
	User, Password string
	// VirtualHost defaults to "/".
	VirtualHost string
	// ClientID owns the connection's durable subscriptions.
	ClientID string
	// OnPanic, unless nil, is given a panic of the goroutine that reads. The connection then ends with the error that it returns.
	OnPanic func(value any) error
	// NoHeartBeats offers none and asks for none, so that a lost connection can go unnoticed.
	NoHeartBeats bool
	// Socket, unless nil, opens the connection in place of TCP or TLS.
	Socket func(ctx context.Context, network, address string) (net.Conn, error)
}

// Dial connects to HOST:PORT and logs in. ctx covers only that.
func (d Dialer) Dial(ctx context.Context, address string) (*Conn, error) {
	if strings.ContainsAny(d.User+d.Password+d.VirtualHost+d.ClientID, "\r\n\x00") {
		return nil, errors.New("STOMP cannot log in with a line end or a NUL in the user, password, virtual host or client ID")
	}
	dial := (&net.Dialer{}).DialContext
	if d.Socket != nil {
		dial = d.Socket
	} else if d.TLS != nil {
		dial = (&tls.Dialer{Config: d.TLS}).DialContext
	}
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, arrived: make(chan struct{}, 1), taken: make(chan struct{}, 1), done: make(chan struct{})}
	c.filling = c.filling.emptied()
	in := frame.NewReader(pacedSocket{c}, maxBody)
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	beat, err := c.logIn(d, in)
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	go func() {
		defer c.contain(d.OnPanic)
		c.fail(c.read(in))
	}()
	if beat > 0 {
		go c.keepAlive(beat / 2)
	}
	return c, nil
}

// logIn returns how often the broker wants to hear from us, or 0.
func (c *Conn) logIn(d Dialer, in *frame.Reader) (time.Duration, error) {
	beats := fmt.Sprintf("%d,%[1]d", heartBeat)
	if d.NoHeartBeats {
		beats = "0,0"
	}
	hello := frame.AppendCommand(nil, frame.Connect)
	for _, h := range [][2]string{
		{"accept-version", "1.1,1.2"}, {"host", cmp.Or(d.VirtualHost, "/")}, {"heart-beat", beats},
		{"login", d.User}, {"passcode", d.Password}, {"client-id", d.ClientID},
	} {
		if h[1] != "" {
			hello = frame.AppendHeader(hello, frame.V10, h[0], h[1])
		}
	}
	if _, err := c.socket.Write(frame.AppendBody(hello, "")); err != nil {
		return 0, err
	}
	answer, err := in.Read()
	if err != nil {
		return 0, fmt.Errorf("no answer in STOMP: %w", err)
	}
	if answer.Command == frame.Error {
		return 0, ErrorOf(answer)
	}
	version, ok := frame.ParseVersion(string(answer.Get("version")))
	if answer.Command != frame.Connected || !ok || version == frame.V10 {
		return 0, errors.New("it does not speak STOMP 1.1 or 1.2")
	}
	c.Server, c.Version, in.Version = string(answer.Get("server")), version, version
	if d.NoHeartBeats {
		return 0, nil
	}
	sends, wants, _ := strings.Cut(string(answer.Get("heart-beat")), ",")
	c.silence = missedBeats * agreedInterval(sends)
	return agreedInterval(wants), nil
}

// agreedInterval takes one number of the broker's heart-beat header.
func agreedInterval(text string) time.Duration {
	ms, _ := frame.Number(frame.Trim([]byte(text)))
	if ms == 0 {
		return 0
	}
	return time.Duration(min(max(ms, heartBeat), 24*time.Hour.Milliseconds())) * time.Millisecond
}
