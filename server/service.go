package server

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/migrate"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/amqp"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/protocols/servicebus/atom"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/protocols/stomp"
	"github.com/busbar-mq/busbar/protocols/watch"
)

// service is all that stands on one core.Broker. A single node has one from start to stop,
// and a node of a cluster a new one each time that it comes to lead.
type service struct {
	*Server
	broker   *core.Broker
	provider *jms.Provider
	bridges  *bridge.Manager
	api      *admin.API
	watchers watch.Watchers
	monitor  *migrate.Monitor // nil without a target

	handlers map[protocol]handler
	site     http.Handler

	// guests are the connections and requests being served.
	mu     sync.Mutex
	guests map[*guest]struct{}
	ended  bool
	left   sync.WaitGroup
}

type guest struct {
	accepted net.Conn
	end      context.CancelFunc
}

// newService comes after the broker's entities are declared.
func (s *Server) newService(broker *core.Broker, o Options) (*service, error) {
	v := &service{Server: s, broker: broker, guests: map[*guest]struct{}{}}
	v.provider = jms.NewProvider(broker, jms.Options{NoAutoCreate: o.Config.NoAutoCreate})
	if err := v.startBridges(o); err != nil {
		return nil, err
	}
	// The watchers are asked in this order, and the API and the adapters are given them all.
	v.startMigration(o)
	controls := v.startTestControls(o)
	v.watchers = append(v.watchers, s.recording.watchers()...)
	v.startAdmin(o, controls)
	v.startProtocols(o)
	return v, nil
}

func (s *service) startProtocols(o Options) {
	limits, clientLog := o.Config.Limits, throttle(o.Logger, clientWarnings)
	serveAMQP := s.attended(amqp.NewServer(amqp.Options{
		Watchers:  s.watchers,
		Audit:     s.audit,
		Provider:  s.provider,
		Logger:    clientLog,
		Authority: s.authority,
		Version:   Version(),
		Panics:    s.panics,
		Limits:    amqpLimits(limits),
		Failover:  s.cluster.clientAddresses,
	}).Serve)
	serveSTOMP := s.attended(stomp.NewServer(stomp.Options{
		Watchers:  s.watchers,
		Provider:  s.provider,
		Logger:    clientLog,
		Authority: s.authority,
		Version:   Version(),
		Panics:    s.panics,
		Limits:    stompLimits(limits),
	}).Serve)
	s.handlers = map[protocol]handler{protocolAMQP: serveAMQP, protocolSTOMP: serveSTOMP}
	s.site = &brokerSite{
		api:   s.api,
		admin: atom.NewHandler(atom.Options{Broker: s.broker, Authority: s.authority, Audit: s.audit, Logger: clientLog, Namespace: o.Config.Namespace}),
		webSockets: webSockets{
			{socket.Subprotocol{Name: "amqp"}, serveAMQP},
			{socket.Subprotocol{Name: "AMQPWSB10"}, serveAMQP},
			{socket.Subprotocol{Name: "v12.stomp", Text: true}, serveSTOMP},
			{socket.Subprotocol{Name: "v11.stomp", Text: true}, serveSTOMP},
			{socket.Subprotocol{Name: "v10.stomp", Text: true}, serveSTOMP},
			{socket.Subprotocol{Name: "stomp", Text: true}, serveSTOMP},
		},
	}
}

// attend runs serve in a context that also ends with the service. It does nothing if that has ended already.
func (s *service) attend(ctx context.Context, serve func(context.Context)) bool {
	ctx, end := context.WithCancel(ctx)
	defer end()
	g := &guest{accepted: acceptedOf(ctx), end: end}
	s.mu.Lock()
	if s.ended {
		s.mu.Unlock()
		return false
	}
	s.guests[g] = struct{}{}
	s.left.Add(1)
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.guests, g)
		s.left.Done()
	}()
	serve(ctx)
	return true
}

func (s *service) attended(serve handler) handler {
	return func(ctx context.Context, conn net.Conn, sniffed []byte) {
		s.attend(ctx, func(ctx context.Context) { serve(ctx, conn, sniffed) })
	}
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.attend(r.Context(), func(ctx context.Context) { s.site.ServeHTTP(w, r.WithContext(ctx)) }) {
		http.Error(w, "the broker is stopping", http.StatusServiceUnavailable)
	}
}

// dismiss takes no more guests, and ends those that there are: with their protocol's farewell, or else by cutting their sockets.
func (s *service) dismiss(politely bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	for g := range s.guests {
		if !politely {
			g.accepted.Close()
		}
		g.end()
	}
}

// close returns once nothing uses the broker.
func (s *service) close() {
	s.dismiss(true)
	s.bridges.Close()
	s.left.Wait()
	s.api.Close()
	s.stopMigration()
}

type acceptedKey struct{}

// withAccepted notes the socket that a connection's context is for, beneath any TLS or WebSocket.
func withAccepted(ctx context.Context, accepted net.Conn) context.Context {
	return context.WithValue(ctx, acceptedKey{}, accepted)
}

func acceptedOf(ctx context.Context) net.Conn { return ctx.Value(acceptedKey{}).(net.Conn) }
