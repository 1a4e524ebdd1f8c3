package mesh

import (
	"net"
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
