package mesh

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/busbar-mq/busbar/wal/replicated"
)

// maxBodySilence ends a call whose sender has stalled, so that a new leader's snapshot can take its place.
const maxBodySilence = 10 * time.Second

// Call implements replicated.Transport. A body must show its own end, as a backup does.
func (m *Mesh) Call(ctx context.Context, address string, request replicated.Request, body func(io.Writer) error) (reply replicated.Reply, err error) {
	conn, err := m.open(ctx, address, opening{Call: &request})
	if err != nil {
		return reply, err
	}
	raw := conn.NetConn()
	defer context.AfterFunc(ctx, func() { raw.Close() })()

	// The reply can come before the body is over, if that is refused.
	written := make(chan error, 1)
	go func() {
		var err error
		if body != nil {
			out := bufio.NewWriterSize(conn, 64<<10)
			err = cmp.Or(body(out), out.Flush())
		}
		if written <- err; err != nil {
			_ = conn.CloseWrite() // tells the other end that no more comes
		}
	}()
	err = readJSON(conn, &reply)
	raw.Close()
	// A body that is cut off by the reply has not failed.
	if writeErr := <-written; err != nil || writeErr != nil && !errors.Is(writeErr, net.ErrClosed) {
		return reply, cmp.Or(context.Cause(ctx), writeErr, err)
	}
	return reply, nil
}

func (m *Mesh) answer(conn net.Conn, node Node, request replicated.Request) {
	body := impatient{conn, maxBodySilence}
	if writeJSON(conn, node.Answer(m.ctx, request, body)) == nil {
		// Closing with input unread would reset the connection and could lose the reply.
		_, _ = io.Copy(io.Discard, body)
	}
}
