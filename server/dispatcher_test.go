package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
)

// logLines is a log that a test can wait on.
type logLines chan string

func (l logLines) Write(p []byte) (int, error) {
	l <- string(p)
	return len(p), nil
}

// pipeRig runs a dispatcher over in-memory connections, for use under synctest. An echo
// stands in for AMQP.
type pipeRig struct {
	listener     *flakyListener
	log          logLines
	certificates *certificates
	stop         func()
}

// flakyListener fails as often as it is told to before it accepts anything.
type flakyListener struct {
	handoffListener
	failures int
}

func (l *flakyListener) Accept() (net.Conn, error) {
	if l.failures > 0 {
		l.failures--
		return nil, syscall.EMFILE
	}
	return l.handoffListener.Accept()
}

func echo(ctx context.Context, conn net.Conn, sniffed []byte) {
	admission := socket.AdmissionOf(ctx)
	if admission.Refusal != nil {
		return
	}
	admission.SetKnown(true)
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(string(sniffed)), conn))
}

func startPipeRig(t *testing.T, maxConnections int64, acceptFailures int) *pipeRig {
	r := &pipeRig{
		listener: &flakyListener{handoffListener{conns: make(chan net.Conn), closed: make(chan struct{})}, acceptFailures},
		log:      make(logLines, 100),
	}
	logger := slog.New(slog.NewTextHandler(r.log, nil))
	var err error
	r.certificates, err = newCertificates(Options{})
	check(t, err)
	web := newHTTPServer((&site{
		failure: func() error { return nil },
		guard:   browserGuard{open: no, listed: func(string) bool { return false }},
		broker:  webSockets{{socket.Subprotocol{Name: "echo"}, echo}},
	}).routes(), time.Minute, logger)
	d := &dispatcher{
		logger: throttle(logger, 1), authority: auth.New(auth.Options{}), certificates: r.certificates, door: newDoor(int(maxConnections), 1, nil, logger), sniffTimeout: time.Minute,
		tls: r.certificates.config(), serveHTTP: web.serve, serveAMQP: echo,
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { web.run(ctx) })
	running.Go(func() { d.run(ctx, r.listener) })
	r.stop = func() {
		cancel()
		r.listener.Close()
		running.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

func (r *pipeRig) dial() net.Conn {
	client, server := net.Pipe()
	r.listener.conns <- server
	synctest.Wait()
	return client
}

func (r *pipeRig) wantOneLogLine(t *testing.T, want string) {
	t.Helper()
	if len(r.log) != 1 {
		t.Fatalf("%d log lines, want 1", len(r.log))
	}
	if line := <-r.log; !strings.Contains(line, want) {
		t.Errorf("logged %q, want %q", line, want)
	}
}

// answers reports whether sending request draws a reply that starts with want.
func answers(conn net.Conn, request, want string) bool {
	if _, err := io.WriteString(conn, request); err != nil {
		return false
	}
	reply := make([]byte, 1024)
	n, _ := conn.Read(reply)
	return strings.HasPrefix(string(reply[:n]), want)
}

func echoes(conn net.Conn) bool {
	return answers(conn, "AMQP", "AMQP")
}

func servesHealth(conn net.Conn) bool {
	return answers(conn, "GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP/1.1 200 OK")
}

func TestSniffDeadlineHoldsOnlyUntilTheProtocolIsKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 10, 0)
		silent, talking := r.dial(), r.dial()
		if !echoes(talking) {
			t.Fatal("not served")
		}
		time.Sleep(time.Hour)
		if echoes(silent) {
			t.Error("the silent connection is still open")
		}
		if !echoes(talking) {
			t.Error("the deadline outlived sniffing")
		}
	})
}

func TestConnectionLimitCountsEveryProtocol(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 2, 0)
		first, second := r.dial(), r.dial()
		if !echoes(first) || !servesHealth(second) {
			t.Fatal("not served within the limit")
		}
		for range 3 {
			if echoes(r.dial()) {
				t.Fatal("served past the limit")
			}
		}
		r.wantOneLogLine(t, "limits.connections")

		first.Close()
		second.Close()
		synctest.Wait()
		for range 2 {
			if !echoes(r.dial()) {
				t.Error("a closed connection still counts")
			}
		}
	})
}

func TestAcceptErrorsPauseAndPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r := startPipeRig(t, 10, 3)
		if !echoes(r.dial()) {
			t.Error("not served after the errors")
		}
		if got, want := time.Since(start), (1+2+4)*minAcceptPause; got != want {
			t.Errorf("paused for %v of fake time, want %v", got, want)
		}
		r.wantOneLogLine(t, syscall.EMFILE.Error())
	})
}

func (r *pipeRig) dialTLS(t *testing.T) net.Conn {
	_, authority, err := r.certificates.local.Current()
	check(t, err)
	roots := x509.NewCertPool()
	roots.AddCert(authority.Root)
	return tls.Client(r.dial(), &tls.Config{RootCAs: roots, ServerName: "localhost"})
}

func TestProtocolsAreSniffedAgainInsideTLS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 10, 0)
		talking, silent := r.dialTLS(t), r.dialTLS(t)
		check(t, silent.(*tls.Conn).Handshake())
		if !echoes(talking) || !servesHealth(r.dialTLS(t)) {
			t.Fatal("not served")
		}
		time.Sleep(time.Hour)
		if echoes(silent) || !echoes(talking) {
			t.Error("the deadline must hold until the inner protocol is known, and no longer")
		}
	})
}

func TestAStalledHandshakeIsClosedAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 10, 0)
		conn := r.dial()
		_, err := io.WriteString(conn, "\x16\x03\x01")
		check(t, err)
		if reply, err := io.ReadAll(conn); len(reply) > 0 || err != nil {
			t.Errorf("got %q, %v; want a plain close", reply, err)
		}
		r.wantOneLogLine(t, "TLS handshake failed")
	})
}

const upgradeRequest = "GET /any/path HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Protocol: other, echo\r\n\r\n"

func TestAWebSocketOutlivesHTTPTimeoutsAndStillCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 1, 0)
		conn := r.dial()
		if !answers(conn, upgradeRequest, "HTTP/1.1 101") {
			t.Fatal("not upgraded")
		}
		time.Sleep(time.Hour)
		// One binary message each way; the client's has a mask of zeros.
		if !answers(conn, "\x82\x82\x00\x00\x00\x00hi", "\x82\x02hi") {
			t.Error("the WebSocket has stopped working")
		}
		if echoes(r.dial()) {
			t.Error("served past the limit")
		}
		conn.Close()
		synctest.Wait()
		if !echoes(r.dial()) {
			t.Error("a closed WebSocket still counts")
		}
	})
}

func TestWebSocketRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 10, 0)
		for _, c := range []struct{ old, with, want string }{
			{"other, echo", "other", "HTTP/1.1 400"},
			{"Version: 13", "Version: 8", "HTTP/1.1 400"},
			{"Host: localhost", "Host: localhost\r\nOrigin: https://site.example", "HTTP/1.1 403"},
		} {
			if !answers(r.dial(), strings.Replace(upgradeRequest, c.old, c.with, 1), c.want) {
				t.Errorf("%q did not get %q", c.with, c.want)
			}
		}
	})
}

func TestStopEndsConnectionsInEveryState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startPipeRig(t, 10, 0)
		silent, web, talking := r.dial(), r.dial(), r.dial()
		if !servesHealth(web) || !echoes(talking) {
			t.Fatal("not served")
		}
		start := time.Now()
		r.stop()
		if time.Since(start) > 0 {
			t.Error("stopping waited for a timeout")
		}
		if echoes(silent) || servesHealth(web) || echoes(talking) {
			t.Error("a connection is still open")
		}
	})
}

func TestHealthAfterStorageFails(t *testing.T) {
	reply := httptest.NewRecorder()
	(&site{failure: func() error { return errors.New("disk on fire") }}).routes().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/health", nil))
	if reply.Code != http.StatusServiceUnavailable || reply.Body.String() != "{\"status\":\"unhealthy\"}\n" {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}
