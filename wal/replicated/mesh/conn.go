package mesh

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

// impatient is a connection whose reads fail after so long without a byte.
type impatient struct {
	net.Conn
	wait time.Duration
}

func (c impatient) Read(into []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.wait)); err != nil {
		return 0, err
	}
	return c.Conn.Read(into)
}

// buffered lies under TLS, which would otherwise make a system call for every 16 KiB of a batch.
type buffered struct {
	net.Conn

	mu     sync.Mutex // TLS may write while it reads
	corked bool
	out    *bufio.Writer
}

func newBuffered(conn net.Conn) *buffered { return &buffered{Conn: conn} }

func (c *buffered) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.corked {
		return c.out.Write(data)
	}
	return c.Conn.Write(data)
}

func (c *buffered) cork(corked bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.corked = corked; c.out == nil {
		c.out = bufio.NewWriterSize(c.Conn, 256<<10)
	}
	return c.out.Flush()
}

// writeAtOnce writes data in as few system calls as it can.
func writeAtOnce(conn *tls.Conn, data []byte) error {
	under := conn.NetConn().(*buffered)
	_ = under.cork(true) // nothing is waiting to be flushed
	_, err := conn.Write(data)
	return cmp.Or(err, under.cork(false))
}
