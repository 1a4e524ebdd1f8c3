package config

import (
	"math"
	"slices"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/budget"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/migrate"
)

const (
	// maxSessions is the number of channels that an AMQP connection has.
	maxSessions = 1 << 16
	// maxDeliveries is as far as the broker counts the failures of a message.
	maxDeliveries = math.MaxUint16
	maxCount      = math.MaxInt32
)

func readConfig(root node) (Config, error) {
	var (
		c                                       Config
		users, preset, defaults, queues, topics node
	)
	autoCreate := true
	err := root.mapping(keys{
		"listen":          into(&c.Process.Listen, readListeners),
		"data":            into(&c.Process.Data, filePath),
		"allow-anonymous": into(&c.Process.AllowAnonymous, boolean),
		"log":             c.Process.readLog,
		"pprof":           into(&c.Process.Pprof, boolean),
		"cluster":         into(&c.Process.Cluster, readCluster),
		"users":           keep(&users),
		"keys":            c.readNamespaceKeys,
		"origins":         into(&c.Origins, func(n node) ([]string, error) { return list(n, origin) }),
		"namespace":       into(&c.Namespace, text),
		"tls":             into(&c.TLS, readTLS),
		"auto-create":     into(&autoCreate, boolean),
		"limits":          into(&c.Limits, readLimits),
		"bridges":         into(&c.Bridges, readBridges),
		"target":          into(&c.Target, oneOf(migrate.Targets)),
		"enforce":         into(&c.Enforce, boolean),
		"preset":          keep(&preset),
		"defaults":        keep(&defaults),
		"queues":          keep(&queues),
		"topics":          keep(&topics),
	})
	if err != nil {
		return Config{}, err
	}
	if err := c.readUsers(users); err != nil {
		return Config{}, err
	}
	c.NoAutoCreate = !autoCreate
	if err := c.readTopology(preset, defaults, queues, topics); err != nil {
		return Config{}, err
	}
	return c, c.checkEntityKeys()
}

// readTopology reads the sections that build on each other, wherever they stand in the file.
func (c *Config) readTopology(presetName, defaults, queues, topics node) error {
	preset, err := readPreset(presetName)
	if err != nil {
		return err
	}
	patterns, err := readPatterns(defaults)
	if err != nil {
		return err
	}
	c.Defaults = layer(patterns, preset.settings)

	r := entityReader{defaults: c.Defaults, readRules: readRules, durables: durableReader{map[[2]string]int{}}}
	if c.Queues, err = r.entities(queues, core.KindQueue, unique(declaredName)); err != nil {
		return err
	}
	if c.Topics, err = r.entities(topics, core.KindTopic, unique(declaredName)); err != nil {
		return err
	}
	if name := preset.queue; name != "" && !slices.ContainsFunc(c.Queues, func(e Entity) bool { return e.Name == name }) {
		c.Queues = append(c.Queues, Entity{Name: name, Source: presetName.source(), Properties: defaultsOf(c.Defaults, core.KindQueue, name)})
	}
	return c.checkDeadLetterTargets(patterns)
}

func readLimits(n node) (l Limits, err error) {
	err = n.mapping(keys{
		"connections":        into(&l.Connections, countUpTo(maxCount)),
		"sessions":           into(&l.Sessions, countUpTo(maxSessions)),
		"links":              into(&l.Links, countUpTo(maxCount)),
		"transaction-size":   into(&l.TransactionSize, countUpTo(maxCount)),
		"message-size":       into(&l.MessageSize, messageSize),
		"subscriber-backlog": into(&l.SubscriberBacklog, size),
		"min-free-disk":      into(&l.MinFreeDisk, size),
		"login-timeout":      into(&l.LoginTimeout, timeout),
		"idle-timeout":       into(&l.IdleTimeout, timeout),
		"memory":             into(&l.Memory, sizeFrom(budget.Least, 1<<60)),
		"frame-size":         into(&l.FrameSize, sizeFrom(4<<10, core.ChunkSize)),
		"header-size":        into(&l.HeaderSize, sizeFrom(4<<10, 128<<10)),
		"filter-length":      into(&l.FilterLength, sizeFrom(1, 1<<20)),
		"filter-nesting":     into(&l.FilterNesting, countUpTo(1000)),
		"value-nesting":      into(&l.ValueNesting, valueNesting),
	})
	return l, err
}

// valueNesting leaves room for the frames that every client sends.
func valueNesting(n node) (int, error) {
	const least = 8
	depth, err := countUpTo(encoding.MaxDepth)(n)
	if err == nil && depth < least {
		return 0, n.errorf("expected at least %d", least)
	}
	return depth, err
}
