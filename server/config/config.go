// Package config reads the broker's YAML file, or the Config.json of Microsoft's Service Bus emulator.
//
// Reading is strict, since a setting that is silently dropped could leave a broker open.
// Errors give the file and line. Those about a YAML file quote no value but a rule's
// expression: any other could be a password typed in the wrong place.
package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/rule"
	"github.com/busbar-mq/busbar/migrate"
	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/protocols/auth"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

// Config is the content of a configuration file. The zero value means all defaults.
type Config struct {
	Process Process
	// Users may log in. With none, any login is accepted.
	Users []auth.User
	// Keys are the shared access keys of the namespace. Their own rights hold on every entity.
	Keys []core.Key
	// KeyPermissions, by a key's name, give it rights on some entities only.
	KeyPermissions map[string][]auth.Permission
	// Origins are those of web pages that may use the broker besides localhost's, as browsers send them.
	Origins []string
	// Namespace is the name that the broker gives itself to Service Bus clients.
	Namespace string
	TLS       TLS
	// NoAutoCreate refuses unknown destinations instead of creating them.
	NoAutoCreate   bool
	Queues, Topics []Entity
	// Defaults are for entities that are made on use. The first that matches applies.
	Defaults []Default
	Bridges  []bridge.Spec
	Limits   Limits
	// Target, unless nil, is the broker that clients are held against. Enforce also makes this one behave like it.
	Target  *migrate.Target
	Enforce bool
}

// Entity is a queue, topic or subscription that exists from the start.
type Entity struct {
	Name string
	// Properties are complete: what the file's defaults give is already in them.
	Properties core.Properties
	// Subscriptions are a topic's.
	Subscriptions []Entity
	// SubscriptionDefaults are a topic's, for the subscriptions that clients make by subscribing.
	SubscriptionDefaults core.Properties
	// Durables are a topic's.
	Durables []Durable
	// Rules are a subscription's. With none it takes every message.
	Rules []rule.Rule
	// held spares the broker from compiling what the reader has compiled to check it.
	held rule.Held
	// Source is the "file:line" of the name, for errors that only the broker can find.
	Source string
}

// Default holds the properties of each kind of entity whose name fits a pattern.
type Default = topology.Default

// Limits bound what clients can use. A zero field takes its default.
type Limits struct {
	Connections       int
	Sessions          int
	Links             int
	TransactionSize   int
	MessageSize       int64
	SubscriberBacklog int64
	MinFreeDisk       int64
	LoginTimeout      time.Duration
	IdleTimeout       time.Duration
	// Memory is the budget of the whole broker, in bytes.
	Memory int64
	// These have defaults that are also their highest values, but for HeaderSize.
	FrameSize, HeaderSize, FilterLength int64
	ValueNesting, FilterNesting         int
}

// Load reads the file at path.
func Load(path string) (Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Config{}, fmt.Errorf("cannot read the configuration: %w", err)
	}
	return Parse(path, text)
}

// Parse reads text as the content of file: the emulator's format if that ends in .json, or else YAML.
func Parse(file string, text []byte) (Config, error) {
	text, err := Text(text)
	if err != nil {
		return Config{}, fmt.Errorf("%s:1: %w", file, err)
	}
	parse, read := parseYAML, readConfig
	if strings.EqualFold(filepath.Ext(file), ".json") {
		parse, read = parseJSON, readEmulatorConfig
	}
	root, err := parse(file, text)
	if err != nil {
		return Config{}, err
	}
	return read(root)
}

// Text returns a file's content as UTF-8, without the byte-order mark that an editor may have given it.
func Text(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text, err
}
