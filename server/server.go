// Package server wires storage, the core and the protocols to listeners. It is what
// "busbar serve" runs, and what a Go program or test imports to embed a broker.
package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/admin/audit"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/socket"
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
	// Cluster, unless it is the zero value, makes the broker one node of a cluster.
	Cluster config.Cluster
	// Now, unless nil, is the wall clock that expiry and schedules follow.
	Now func() time.Time
	// TestControls lets those who may manage the broker reset it, move its clock and provoke faults.
	TestControls bool
	// RecordSize, unless 0, has the broker record the messages that are sent to it, and keep so many bytes of the latest.
	RecordSize int64
	// Logger receives the broker's log; nil discards it.
	Logger *slog.Logger
	// Profiles, unless nil, serves /debug/pprof/ to those who may manage the whole broker.
	Profiles http.Handler
}

// Server is a running broker.
type Server struct {
	disk         wal.Disk
	listeners    []net.Listener
	authority    *auth.Authority
	certificates *certificates
	journal      *journal.Journal
	audit        *audit.Trail
	budget       *budget.Budget
	panics       *socket.Panics
	recording    *recording

	// A server has either a broker or a cluster. Only in a cluster is it ever without a service.
	broker  *core.Broker
	cluster *cluster
	service atomic.Pointer[service]
	failed  context.Context
	fail    context.CancelCauseFunc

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
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.budget, s.panics = budget.New(o.Config.Limits.Memory), &socket.Panics{Logger: o.Logger}
	s.started.Queues, s.started.Topics = nil, nil // they are large, and no reload compares them
	s.current.Store(newReloadable(o.Config))

	limits := &o.Config.Limits
	limits.Connections = cmp.Or(limits.Connections, defaultConnections)
	limits.LoginTimeout = cmp.Or(limits.LoginTimeout, defaultLoginTimeout)
	if err := s.open(o); err != nil {
		s.Close()
		return nil, err
	}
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
	if err := checkCombination(o); err != nil {
		return err
	}
	identity, err := checkCluster(o)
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
	if s.recording, err = openRecording(o); err != nil {
		return err
	}
	options := core.Options{
		Resettable:      o.TestControls,
		Disk:            s.disk,
		Logger:          o.Logger,
		Now:             o.Now,
		CompileSelector: jms.CompileSelector,
		Defaults:        s.defaults,
		Feed:            jms.Feed,
		Limits:          coreLimits(o.Config.Limits),
		Budget:          s.budget,
	}
	if o.Cluster.Enabled() {
		s.openJournal(o)
		return s.joinCluster(o, identity, options)
	}
	return s.openAlone(o, options)
}

func (s *Server) openAlone(o Options, options core.Options) (err error) {
	if err := s.refuseMembersFolder(); err != nil {
		return err
	}
	if s.broker, err = core.Open(options); err != nil {
		return err
	}
	if err := declare(s.broker, o.Config); err != nil {
		return err
	}
	s.openJournal(o)
	v, err := s.newService(s.broker, o)
	s.service.Store(v)
	return err
}

func openDisk(dir string) (wal.Disk, error) {
	if dir == "" {
		return wal.NewMemoryDisk(memoryCapacity), nil
	}
	return wal.OpenFolder(dir)
}

func (s *Server) serve(ctx context.Context, o Options) {
	limits := o.Config.Limits
	site := &site{
		broker:  http.HandlerFunc(s.routeHTTP),
		refusal: s.refusal,
		failure: s.Err,
		guard: browserGuard{
			open: s.authority.Open, loopbackOnly: allLoopback(s.listeners), certified: s.certificates.covers,
			listed: func(origin string) bool { return slices.Contains(s.current.Load().origins, origin) },
		},
		profiles: s.profiles(o.Profiles, throttle(o.Logger, clientWarnings)),
	}
	web := newHTTPServer(limitRequests(s.admitRequests(site.routes()), s.panics), limits.LoginTimeout, o.Logger)
	web.server.MaxHeaderBytes = int(cmp.Or(limits.HeaderSize, maxHTTPHeaderBytes))
	s.serving.Go(func() { web.run(ctx) })

	filesEach := 1
	if s.cluster != nil { // a client may be relayed
		filesEach = 2
	}
	d := &dispatcher{
		logger:       throttle(o.Logger, 1),
		authority:    s.authority,
		certificates: s.certificates,
		door:         newDoor(limits.Connections, filesEach, s.budget, o.Logger),
		budget:       s.budget,
		panics:       s.panics,
		sniffTimeout: limits.LoginTimeout,
		tls:          s.certificates.config(),
		serveAMQP:    s.route(protocolAMQP),
		serveSTOMP:   s.route(protocolSTOMP),
		serveHTTP:    web.serve,
	}
	for _, listener := range s.listeners {
		s.serving.Go(func() { d.run(ctx, listener) })
	}
	if c := s.cluster; c != nil {
		c.mesh.Serve(c.node, func(conn *socket.TLSConn, about json.RawMessage) { d.serveRelayed(ctx, conn, about) })
		close(c.ready)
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

// refusal says why the broker takes no sends through this server, or is nil.
func (s *Server) refusal() error {
	if v := s.service.Load(); v != nil {
		return v.broker.Status().Refusal
	}
	if status := s.cluster.node.Status(); status.Leader == "" || status.Leader == status.Name {
		return errNoLeader
	}
	return nil
}

// Failed is closed when storage has failed, or a node cannot go on in its cluster. The broker
// then confirms nothing more and should be closed.
func (s *Server) Failed() <-chan struct{} {
	if s.cluster == nil {
		return s.broker.Failed()
	}
	return s.failed.Done()
}

// Err says why the broker failed, or is nil.
func (s *Server) Err() error {
	if s.broker != nil {
		return s.broker.Err()
	}
	if err := context.Cause(s.failed); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Close ends every connection, then closes storage. If the broker had failed, it returns the
// cause. It may be called more than once.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		if s.broker != nil {
			s.broker.StopWaitingForSpace()
		}
		for _, listener := range s.listeners {
			listener.Close()
		}
		if s.cluster != nil { // first, as a leader needs the others to see its clients out
			s.closeErr = s.cluster.node.Close()
		}
		s.reloading.Lock()
		defer s.reloading.Unlock()
		s.stopServing()
		if v := s.service.Load(); v != nil {
			v.close()
		}
		if s.cluster != nil {
			s.cluster.mesh.Close()
		}
		s.serving.Wait()
		s.recording.close()
		if s.journal != nil {
			s.journal.Close()
		}
		if s.closeErr = cmp.Or(s.Err(), s.closeErr); s.broker != nil {
			s.closeErr = cmp.Or(s.closeErr, s.broker.Close())
		}
		if s.disk != nil {
			s.closeErr = cmp.Or(s.closeErr, s.disk.Close())
		}
	})
	return s.closeErr
}
