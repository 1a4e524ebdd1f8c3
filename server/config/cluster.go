package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Cluster makes a broker one node of a cluster. The zero value is a single node.
type Cluster struct {
	// Node is this one's name among the Peers.
	Node string
	// Peers has the HOST:PORT at which the others reach each node, by name.
	Peers map[string]string
	// SecretFile holds what the nodes prove to each other.
	SecretFile string
	// Listen is where this node takes its peers' connections, if not at its address among the Peers.
	Listen string
	// Advertise is the HOST:PORT at which Qpid JMS is told to find this node.
	Advertise string
}

// Enabled reports whether any of the settings is given.
func (c Cluster) Enabled() bool { return !c.Equal(Cluster{}) }

// Equal reports whether the settings are the same.
func (c Cluster) Equal(other Cluster) bool {
	return c.Node == other.Node && maps.Equal(c.Peers, other.Peers) && c.SecretFile == other.SecretFile && c.Listen == other.Listen && c.Advertise == other.Advertise
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Check says what is missing or wrong, once the flags and the file have both had their say.
func (c Cluster) Check() error {
	if c.Node == "" || len(c.Peers) == 0 || c.SecretFile == "" {
		return errors.New("a node of a cluster needs all of --node, --peers and --cluster-secret-file (node, peers and secret-file under cluster in the file)")
	}
	byAddress := map[string]string{}
	names := slices.Sorted(maps.Keys(c.Peers))
	for _, name := range names {
		address := c.Peers[name]
		switch {
		case !nodeName.MatchString(name):
			return fmt.Errorf("the node name %.100q must be up to 63 letters, digits, dots, dashes and underscores", name)
		case !isReachable(address):
			return fmt.Errorf("the address of node %q must be a HOST:PORT that its peers can reach, not %.100q", name, address)
		case byAddress[address] != "":
			return fmt.Errorf("nodes %q and %q have the same address, %s", byAddress[address], name, address)
		}
		byAddress[address] = name
	}
	if c.Peers[c.Node] == "" {
		return fmt.Errorf("this node, %.100q, is not among the peers: %s", c.Node, strings.Join(names, ", "))
	}
	if c.Advertise != "" && !isReachable(c.Advertise) {
		return fmt.Errorf("the address to advertise must be a HOST:PORT that clients can reach, not %.100q", c.Advertise)
	}
	return nil
}

func isReachable(address string) bool {
	host, port, _ := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && host != "" && !net.ParseIP(host).IsUnspecified()
}

// ParsePeers reads items of the form NAME=HOST:PORT.
func ParsePeers(items []string) (map[string]string, error) {
	peers := map[string]string{}
	for _, item := range items {
		name, address, ok := strings.Cut(item, "=")
		if name = strings.TrimSpace(name); !ok {
			return nil, fmt.Errorf("a peer must be NAME=HOST:PORT, not %.100q", item)
		}
		if _, again := peers[name]; again {
			return nil, fmt.Errorf("there are two peers named %.100q", name)
		}
		peers[name] = strings.TrimSpace(address)
	}
	return peers, nil
}

func readCluster(n node) (c Cluster, err error) {
	err = n.mapping(keys{
		"node":        into(&c.Node, text),
		"peers":       into(&c.Peers, readPeers),
		"secret-file": into(&c.SecretFile, filePath),
		"listen":      into(&c.Listen, hostPort),
		"advertise":   into(&c.Advertise, hostPort),
	})
	return c, err
}

func readPeers(n node) (map[string]string, error) {
	if err := n.checkMapping(); err != nil {
		return nil, err
	}
	peers, readName := map[string]string{}, unique(text)
	for key, value := range n.pairs() {
		name, err := readName(key)
		if err != nil {
			return nil, err
		}
		if peers[name], err = hostPort(value); err != nil {
			return nil, err
		}
	}
	return peers, nil
}
