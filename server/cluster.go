package server

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/socket"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal/replicated"
	"github.com/busbar-mq/busbar/wal/replicated/mesh"
)

// farewellTime is how long a leader that hands over waits for its clients to leave.
const farewellTime = 500 * time.Millisecond

// cluster is what a server has beyond a single node's parts. It is the core.Service of its node.
type cluster struct {
	*Server
	mesh *mesh.Mesh
	node *replicated.Node
	// advertises says that the operator has stated its client address.
	advertises bool
	// ready is closed once the node and the listeners run.
	ready chan struct{}
	// standby answers for the API while no leader does.
	standby http.Handler

	// options are those of the next service. The server's reloading guards them.
	options Options

	mu sync.Mutex
	// serviceChanged is closed and replaced when the server's service is.
	serviceChanged chan struct{}
}

func readSecret(file string) ([]byte, error) {
	secret, err := os.ReadFile(file)
	if err == nil {
		secret, err = config.Text(secret)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster secret: %w", err)
	}
	if secret = bytes.TrimSpace(secret); len(secret) < mesh.MinSecretSize {
		return nil, fmt.Errorf("the cluster secret in %s has %d bytes, and needs at least %d; make one with: openssl rand -hex 32", file, len(secret), mesh.MinSecretSize)
	}
	return secret, nil
}

// checkCluster returns the secret, if the options are those of a node.
func checkCluster(o Options) ([]byte, error) {
	if !o.Cluster.Enabled() {
		return nil, nil
	}
	if o.TestControls {
		return nil, errControlsInCluster
	}
	if err := o.Cluster.Check(); err != nil {
		return nil, err
	}
	return readSecret(o.Cluster.SecretFile)
}

// refuseMembersFolder keeps a single node from a folder whose log may have entries that its cluster never agreed on.
func (s *Server) refuseMembersFolder() error {
	name, err := replicated.MemberName(s.disk)
	if name != "" {
		return fmt.Errorf("%s is the data folder of node %q of a cluster: start it with --node, --peers and --cluster-secret-file", s.disk.Path(""), name)
	}
	return err
}

func (s *Server) joinCluster(o Options, secret []byte, options core.Options) error {
	// A follower declares nothing, and must not find out at a failover that it cannot.
	if err := checkEntities(o.Config); err != nil {
		return err
	}
	own := o.Cluster.Peers[o.Cluster.Node]
	addresses, err := resolveAddresses([]string{cmp.Or(o.Cluster.Listen, own)}, true)
	if err != nil {
		return err
	}
	listener, err := listen(addresses[0])
	if err != nil {
		return err
	}
	c := &cluster{Server: s, options: o, advertises: o.Cluster.Advertise != "", ready: make(chan struct{}), serviceChanged: make(chan struct{})}
	self := replicated.Sender{Address: own, Clients: cmp.Or(o.Cluster.Advertise, s.clientAddress(own))}
	batched := func(conn net.Conn, config *tls.Config) net.Conn { return socket.TLSServer(conn, nil, config) }
	if c.mesh, err = mesh.New(mesh.Options{Listener: listener, Secure: batched, Secret: secret, Self: self, Logger: throttle(o.Logger, 1)}); err != nil {
		return errors.Join(err, listener.Close())
	}
	if c.node, err = core.Replicate(options, replicated.Config{Name: o.Cluster.Node, Peers: o.Cluster.Peers, Clients: self.Clients, Transport: c.mesh}, c); err != nil {
		c.mesh.Close()
		return err
	}
	s.cluster = c
	c.standby = admin.New(s.adminOptions(o))
	go func() {
		<-c.node.Done()
		s.fail(c.node.Close())
	}()
	return nil
}

// clientAddress returns where clients presumably reach the first listener, given where peers reach the node.
func (s *Server) clientAddress(peerAddress string) string {
	listening := s.listeners[0].Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(peerAddress)
	if resolved, err := net.ResolveTCPAddr("tcp", peerAddress); !listening.IP.IsUnspecified() && (err != nil || !resolved.IP.Equal(listening.IP)) {
		host = listening.IP.String()
	}
	return net.JoinHostPort(host, strconv.Itoa(listening.Port))
}

// clientAddresses accepts a nil cluster.
func (c *cluster) clientAddresses(askedFor string) []string {
	if c == nil {
		return nil
	}
	return failoverList(c.node.Status().Members, askedFor, c.advertises)
}

// failoverList returns the addresses of all the nodes, or none, since Qpid JMS replaces its own list by it.
// Unless the operator has stated them, they are a guess, which holds only for a client that came by one of their hosts.
func failoverList(members []replicated.MemberStatus, askedFor string, stated bool) (addresses []string) {
	reachable := stated
	for _, member := range members {
		host, _, err := net.SplitHostPort(member.Clients)
		if err != nil {
			return nil
		}
		reachable = reachable || strings.EqualFold(host, strings.Trim(askedFor, "[]")) || isLocalhost(host) && isLocalhost(askedFor)
		addresses = append(addresses, member.Clients)
	}
	if !reachable {
		return nil
	}
	return addresses
}

// Serve implements core.Service.
func (c *cluster) Serve(ctx context.Context, broker *core.Broker) {
	select {
	case <-c.ready:
	case <-ctx.Done():
		return
	}
	v, err := c.takeOver(broker)
	if err != nil {
		if broker.Err() == nil { // else it has been deposed meanwhile
			c.fail(err)
		}
		return
	}
	<-ctx.Done()
	c.reloading.Lock()
	c.setService(nil)
	c.reloading.Unlock()
	defer time.AfterFunc(farewellTime, func() { v.dismiss(false) }).Stop()
	v.close()
}

func (c *cluster) takeOver(broker *core.Broker) (*service, error) {
	c.reloading.Lock()
	defer c.reloading.Unlock()
	// What only the stored messages can make wrong is no reason to leave the cluster without a leader.
	if err := declare(broker, c.options.Config); broker.Err() != nil {
		return nil, broker.Err()
	} else if err != nil {
		c.options.Logger.Error("this node's configuration does not fit the cluster's entities, which stay as they are", "error", err)
	}
	v, err := c.newService(broker, c.options)
	if err == nil {
		c.setService(v)
	}
	return v, err
}

// Drop implements core.Service.
func (c *cluster) Drop(broker *core.Broker) {
	if v := c.service.Load(); v != nil && v.broker == broker {
		v.dismiss(false)
	}
}

func (c *cluster) setService(v *service) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.service.Store(v)
	close(c.serviceChanged)
	c.serviceChanged = make(chan struct{})
}

// watchService returns the service, if this node has one, and a channel that is closed when that changes.
func (c *cluster) watchService() (*service, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.service.Load(), c.serviceChanged
}
