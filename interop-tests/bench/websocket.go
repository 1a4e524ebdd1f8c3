//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/coder/websocket"
)

// stompWebSocket carries STOMP as a browser does, with a text message for each frame.
// It finds a frame's end by its NUL, so bodies must be text.
type stompWebSocket struct {
	*corkedConn
	ws      *websocket.Conn
	message io.Reader // being read
}

// corkedConn makes one system call of many messages, which keeps the load from being the limit.
type corkedConn struct {
	net.Conn
	mu     sync.Mutex
	corked bool
	out    []byte
}

func dialWebSocket(ctx context.Context, network, address string) (net.Conn, error) {
	tcp, err := (&net.Dialer{}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	socket := &corkedConn{Conn: tcp}
	transport := &http.Transport{ReadBufferSize: stompWriteSize, DialContext: func(context.Context, string, string) (net.Conn, error) { return socket, nil }}
	ws, _, err := websocket.Dial(ctx, "ws://"+address+"/ws", &websocket.DialOptions{Subprotocols: []string{"v12.stomp"}, HTTPClient: &http.Client{Transport: transport}})
	if err != nil {
		tcp.Close()
		return nil, err
	}
	ws.SetReadLimit(-1)
	return &stompWebSocket{corkedConn: socket, ws: ws}, nil
}

// Read takes text and binary messages alike: brokers differ in which they send.
func (c *stompWebSocket) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if c.message == nil {
			if _, c.message, err = c.ws.Reader(context.Background()); err != nil {
				return 0, err
			}
		}
		if n, err = c.message.Read(p); errors.Is(err, io.EOF) {
			c.message, err = nil, nil
		}
	}
	return n, err
}

func (c *stompWebSocket) Write(frames []byte) (int, error) {
	c.cork()
	for frame := range bytes.SplitAfterSeq(frames, []byte{0}) {
		if len(frame) == 0 {
			continue
		}
		if err := c.ws.Write(context.Background(), websocket.MessageText, frame); err != nil {
			return 0, err
		}
	}
	return len(frames), c.uncork()
}

func (c *stompWebSocket) Close() error { return errors.Join(c.Conn.Close(), c.ws.CloseNow()) }

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.corked {
		return c.Conn.Write(p)
	}
	c.out = append(c.out, p...)
	return len(p), nil
}

func (c *corkedConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = true
}

func (c *corkedConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(c.out)
	c.corked, c.out = false, c.out[:0]
	return err
}
