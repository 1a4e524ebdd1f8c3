package socket

import (
	"crypto/tls"
	"errors"
	"net"

	"github.com/busbar-mq/busbar/core/budget"
)

// TLSConn is a TLS connection that a Reader and a Writer can use in batches.
// Once it has a Writer, all output must go through that.
type TLSConn struct {
	*tls.Conn
	wire *wire
}

// TLSServer is tls.Server for a connection from which sniffed has already been read.
func TLSServer(conn net.Conn, sniffed []byte, config *tls.Config) *TLSConn {
	w := newWire(conn, sniffed)
	return &TLSConn{Conn: tls.Server(w, config), wire: w}
}

// TLSClient is tls.Client.
func TLSClient(conn net.Conn, config *tls.Config) *TLSConn {
	w := newWire(conn, nil)
	return &TLSConn{Conn: tls.Client(w, config), wire: w}
}

// ChargeTo has the account pay for the input that waits to be decrypted.
func (c *TLSConn) ChargeTo(account *budget.Account) { c.wire.in.chargeTo(account) }

func (c *TLSConn) beneath() *wire { return c.wire }

func (c *TLSConn) readArrived(p []byte) (total int, err error) {
	c.wire.polling = true
	for total < len(p) && err == nil {
		var n int
		n, err = c.Read(p[total:])
		total += n
	}
	c.wire.polling = false
	if errors.Is(err, errNoInput) {
		err = nil
	}
	return total, err
}

func (c *TLSConn) await() error { return c.wire.in.Fill() }

// CloseWrite tells the peer that nothing more will be sent.
func (c *TLSConn) CloseWrite() error {
	c.wire.stopQueueing()
	return c.Conn.CloseWrite()
}

// Close tells the peer, if it has not been told, and closes the connection.
func (c *TLSConn) Close() error {
	c.wire.stopQueueing()
	return c.Conn.Close()
}
