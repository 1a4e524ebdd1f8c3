// Package server wires storage, the core and the protocols to listeners. It is what
// "busbar serve" runs, and what a Go program or test imports to embed a broker.
package server

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/amqp"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/protocols/servicebus/atom"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/stomp"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/journal"
)

const (
	memoryCapacity      = 1 << 30
	defaultConnections  = 100_000
	defaultLoginTimeout = 30 * time.Second
	// clientWarnings is how many warnings of one kind, such as a failed login, are logged in a warningInterval.
	clientWarnings = 10
)

// Options configure a broker. The zero value is a silent one in memory, on a free loopback port.
type Options struct {
	// Listen holds HOST:PORT addresses; port 0 picks a free one.
	Listen []string
	// ListenIfPossible holds further addresses. Failing to bind one is only logged.
	ListenIfPossible []string
	// DataDir is the folder that holds messages. If it is empty, nothing outlives the broker.
	DataDir string
	// TLSDir is the folder of the local certificate authority, which serves unless Config names
	// a certificate. The default is DefaultTLSDir(DataDir). Without a DataDir it is only read.
	TLSDir string
	// Config holds users, keys, entities and limits. Its Process is not used here.
	Config config.Config
	// AllowAnonymous permits addresses other than loopback although Config has no users or keys.
	AllowAnonymous bool
	// Logger receives the broker's log; nil discards it.
	Logger *slog.Logger
	// Profiles, unless nil, serves /debug/pprof/ to those who may manage the whole broker.
	Profiles http.Handler
}

// Server is a running broker.
type Server struct {
	disk         wal.Disk
	listeners    []net.Listener
	broker       *core.Broker
	provider     *jms.Provider
	bridges      *bridge.Manager
	authority    *auth.Authority
	certificates *certificates
	journal      *journal.Journal
	audit        *audit.Trail
	api          *admin.API
	watchers     watch.Watchers

	// reloading orders reloads, and keeps them apart from Close.
	reloading sync.Mutex
	started   config.Config
	current   atomic.Pointer[reloadable]

	stopServing context.CancelFunc
	serving     sync.WaitGroup

	closeOnce sync.Once
	closeErr  error
}

// Start recovers the broker's storage and returns once every listener serves.
func Start(o Options) (*Server, error) {
	if len(o.Listen) == 0 {
		o.Listen = []string{"127.0.0.1:0"}
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{stopServing: stop, started: o.Config}
	s.started.Queues, s.started.Topics = nil, nil // they are large, and no reload compares them
	s.current.Store(newReloadable(o.Config))

	limits := &o.Config.Limits
	limits.Connections = cmp.Or(limits.Connections, defaultConnections)
	limits.LoginTimeout = cmp.Or(limits.LoginTimeout, defaultLoginTimeout)
	if err := s.open(o); err != nil {
		s.Close()
		return nil, err
	}
	s.provider = jms.NewProvider(s.broker, jms.Options{NoAutoCreate: o.Config.NoAutoCreate})
	if err := s.startBridges(o); err != nil {
		s.Close()
		return nil, err
	}
	s.startAdmin(o)
	s.serve(ctx, o)
	return s, nil
}

// open takes the quick steps first, so that a mistake is reported before a long recovery.
func (s *Server) open(o Options) error {
	s.authority = s.newAuthority(o.Config)
	addresses, err := resolveAddresses(slices.Concat(o.Listen, o.ListenIfPossible), o.AllowAnonymous || !o.Config.Open())
	if err != nil {
		return err
	}
	if s.certificates, err = newCertificates(o); err != nil {
		return err
	}
	if o.DataDir == "" && o.Config.Limits.MinFreeDisk >= memoryCapacity {
		return fmt.Errorf("min-free-disk leaves no room for messages in a memory store of %d MiB", memoryCapacity>>20)
	}
	disk, err := openDisk(o.DataDir)
	if err != nil {
		return err
	}
	s.disk = disk
	for i, address := range addresses {
		switch listener, err := listen(address); {
		case err == nil:
			s.listeners = append(s.listeners, listener)
		case i < len(o.Listen):
			return err
		default:
			o.Logger.Info("going without an optional listener", "error", err)
		}
	}
	s.broker, err = core.Open(core.Options{
		Disk:            s.disk,
		Logger:          o.Logger,
		CompileSelector: jms.CompileSelector,
		Defaults:        func(spec core.Spec) core.Properties { return s.current.Load().defaults(spec) },
		Feed:            jms.Feed,
		Limits:          coreLimits(o.Config.Limits),
	})
	if err != nil {
		return err
	}
	return declare(s.broker, o.Config)
}

func openDisk(dir string) (wal.Disk, error) {
	if dir == "" {
		return wal.NewMemoryDisk(memoryCapacity), nil
	}
	return wal.OpenFolder(dir)
}

func (s *Server) serve(ctx context.Context, o Options) {
	limits, clientLog := o.Config.Limits, throttle(o.Logger, clientWarnings)
	amqpServer := amqp.NewServer(amqp.Options{
		Audit:     s.audit,
		Watchers:  s.watchers,
		Provider:  s.provider,
		Logger:    clientLog,
		Authority: s.authority,
		Version:   Version(),
		Limits:    amqpLimits(limits),
	})
	stompServer := stomp.NewServer(stomp.Options{
		Watchers:  s.watchers,
		Provider:  s.provider,
		Logger:    clientLog,
		Authority: s.authority,
		Version:   Version(),
		Limits:    stompLimits(limits),
	})
	site := &site{
		api:     s.api,
		refusal: func() error { return s.broker.Status().Refusal },
		failure: s.Err,
		guard: browserGuard{
			open: s.authority.Open, loopbackOnly: allLoopback(s.listeners), certified: s.certificates.covers,
			listed: func(origin string) bool { return slices.Contains(s.current.Load().origins, origin) },
		},
		profiles: s.profiles(o.Profiles),
		admin:    atom.NewHandler(atom.Options{Broker: s.broker, Authority: s.authority, Audit: s.audit, Logger: o.Logger, Namespace: o.Config.Namespace}),
		webSockets: webSockets{
			{socket.Subprotocol{Name: "amqp"}, amqpServer.Serve},
			{socket.Subprotocol{Name: "AMQPWSB10"}, amqpServer.Serve},
			{socket.Subprotocol{Name: "v12.stomp", Text: true}, stompServer.Serve},
			{socket.Subprotocol{Name: "v11.stomp", Text: true}, stompServer.Serve},
			{socket.Subprotocol{Name: "v10.stomp", Text: true}, stompServer.Serve},
			{socket.Subprotocol{Name: "stomp", Text: true}, stompServer.Serve},
		},
	}
	web := newHTTPServer(s.admitRequests(site.routes()), limits.LoginTimeout, o.Logger)
	s.serving.Go(func() { web.run(ctx) })

	d := &dispatcher{
		logger:         throttle(o.Logger, 1),
		authority:      s.authority,
		certificates:   s.certificates,
		maxConnections: int64(limits.Connections),
		sniffTimeout:   limits.LoginTimeout,
		tls:            s.certificates.config(),
		serveAMQP:      amqpServer.Serve,
		serveSTOMP:     stompServer.Serve,
		serveHTTP:      web.serve,
	}
	for _, listener := range s.listeners {
		s.serving.Go(func() { d.run(ctx, listener) })
	}
}

// Addrs returns the address of each listener, in the order of Options.Listen.
func (s *Server) Addrs() []net.Addr {
	addrs := make([]net.Addr, len(s.listeners))
	for i, listener := range s.listeners {
		addrs[i] = listener.Addr()
	}
	return addrs
}

// URL returns the amqp:// URL of the first listener.
func (s *Server) URL() string {
	return "amqp://" + s.listeners[0].Addr().String()
}

// Failed is closed when storage has failed. The broker then confirms nothing more and
// should be closed.
func (s *Server) Failed() <-chan struct{} {
	return s.broker.Failed()
}

// Err says why storage failed, or is nil.
func (s *Server) Err() error {
	return s.broker.Err()
}

// Close ends every connection, then closes storage. If storage had failed, it returns the
// cause. It may be called more than once.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.reloading.Lock()
		defer s.reloading.Unlock()
		if s.bridges != nil {
			s.bridges.Close()
		}
		s.stopServing()
		for _, listener := range s.listeners {
			listener.Close()
		}
		s.serving.Wait()
		s.stopAdmin()
		if s.broker != nil {
			s.closeErr = cmp.Or(s.Err(), s.broker.Close())
		}
		if s.disk != nil {
			s.closeErr = cmp.Or(s.closeErr, s.disk.Close())
		}
	})
	return s.closeErr
}
