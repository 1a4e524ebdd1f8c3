package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/mesh"
	"github.com/busbar-mq/busbar/server/config"
	"github.com/busbar-mq/busbar/wal/replicated"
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

func readIdentity(file string) (*mesh.Identity, error) {
	secret, err := os.ReadFile(file)
	if err == nil {
		secret, err = config.Text(secret)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster secret: %w", err)
	}
	identity, err := mesh.NewIdentity(bytes.TrimSpace(secret))
	if err != nil {
		return nil, fmt.Errorf("cannot use the cluster secret in %s: %w; make one with: openssl rand -hex 32", file, err)
	}
	return identity, nil
}

// checkCluster returns the cluster's identity, if the options are those of a node.
func checkCluster(o Options) (*mesh.Identity, error) {
	if !o.Cluster.Enabled() {
		return nil, nil
	}
	if err := o.Cluster.Check(); err != nil {
		return nil, err
	}
	return readIdentity(o.Cluster.SecretFile)
}

// refuseMembersFolder keeps a single node from a folder whose log may have entries that its cluster never agreed on.
func (s *Server) refuseMembersFolder() error {
	name, err := replicated.MemberName(s.disk)
	if name != "" {
		return fmt.Errorf("%s is the data folder of node %q of a cluster: start it with --node, --peers and --cluster-secret-file", s.disk.Path(""), name)
	}
	return err
}

func (s *Server) joinCluster(o Options, identity *mesh.Identity, options core.Options) error {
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
	c.mesh = mesh.New(mesh.Options{Listener: listener, Identity: identity, Self: self, Logger: throttle(o.Logger, 1)})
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
