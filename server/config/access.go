package config

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/auth"
)

var rightsByName = map[string]core.Rights{
	"send":   core.RightSend,
	"listen": core.RightListen,
	"manage": core.RightManage | core.RightSend | core.RightListen,
}

// readUsers follows readTLS, since a user needs no password if client certificates are taken.
func (c *Config) readUsers(n node) (err error) {
	if !n.present() {
		return nil
	}
	name, required := unique(text), []string{"name", "password-hash"}
	if c.TLS.ClientCA != "" {
		required = required[:1]
	}
	c.Users, err = filledList(n, func(item node) (user auth.User, err error) {
		err = item.mapping(keys{
			"name":          into(&user.Name, name),
			"password-hash": into(&user.PasswordHash, passwordHash),
			"rights":        into(&user.Permissions, permissions),
		}, required...)
		return user, err
	}, "add a user, or remove the key to accept any login")
	return err
}

// readNamespaceKeys reads the keys at the top of the file, whose rights may go by pattern.
func (c *Config) readNamespaceKeys(n node) (err error) {
	var byPattern [][]auth.Permission
	c.Keys, err = readKeysWith(n, func(value node) (core.Rights, error) {
		if value.Kind != yaml.MappingNode {
			byPattern = append(byPattern, nil)
			return rights(value)
		}
		given, err := permissions(value)
		byPattern = append(byPattern, given)
		return 0, err
	})
	for i, key := range c.Keys {
		if byPattern[i] == nil {
			continue
		}
		if c.KeyPermissions == nil {
			c.KeyPermissions = map[string][]auth.Permission{}
		}
		c.KeyPermissions[key.Name] = byPattern[i]
	}
	return err
}

// readKeys reads the keys of an entity.
func readKeys(n node) ([]core.Key, error) { return readKeysWith(n, rights) }

func readKeysWith(n node, readRights func(node) (core.Rights, error)) ([]core.Key, error) {
	name := uniqueBy(strings.ToLower, text)
	return filledList(n, func(item node) (key core.Key, err error) {
		err = item.mapping(keys{
			"name":          into(&key.Name, name),
			"key":           into(&key.Primary, text),
			"secondary-key": into(&key.Secondary, text),
			"rights":        into(&key.Rights, readRights),
		}, "name", "key", "rights")
		return key, err
	}, "add a key, or remove the list")
}

func rights(n node) (all core.Rights, err error) {
	each, err := filledList(n, oneOf(rightsByName), "write any of [send, listen, manage]")
	for _, right := range each {
		all |= right
	}
	return all, err
}

// permissions reads a list of rights that hold everywhere, or the patterns of each right.
func permissions(n node) (all []auth.Permission, err error) {
	if n.Kind != yaml.MappingNode {
		everywhere, err := rights(n)
		return []auth.Permission{{Pattern: "*", Rights: everywhere}}, err
	}
	known := keys{}
	for name, right := range rightsByName {
		known[name] = func(value node) error {
			patterns, err := filledList(value, rightsPattern, "add a name or a pattern, or remove the key")
			for _, pattern := range patterns {
				all = append(all, auth.Permission{Pattern: pattern, Rights: right})
			}
			return err
		}
	}
	if err = n.mapping(known); err == nil && all == nil {
		err = n.errorf("expected patterns under any of send, listen and manage")
	}
	return all, err
}

// rightsPattern refuses what would quietly fit no name, or not the names that were meant.
func rightsPattern(n node) (string, error) {
	pattern, err := entityName(n)
	if err != nil {
		return "", err
	}
	words := strings.Split(pattern, ".")
	name, subscription, isSubscription := strings.Cut(strings.ToLower(pattern), "/subscriptions/")
	switch {
	case slices.Contains(words, ">") || slices.Contains(words, "#"):
		return "", n.errorf("the only wildcard here is *, which stands for any run of characters, dots included")
	case strings.Contains(pattern, "://"):
		return "", n.errorf("leave out queue:// and topic://: a pattern is for queues and topics alike")
	case jms.IsReserved(name) || isSubscription && (name == "" || subscription == "" || strings.Contains(subscription, "/")):
		return "", n.errorf("expected the name of a queue or topic, or topic/Subscriptions/name; each includes its dead letters and $management")
	}
	return pattern, nil
}

func passwordHash(n node) (string, error) {
	hash, err := text(n)
	if err != nil {
		return "", err
	}
	if err := auth.CheckHash(hash); err != nil {
		return "", n.errorf("%w", err)
	}
	return hash, nil
}

// Open reports whether there are neither users nor keys, so that anyone is admitted.
func (c *Config) Open() bool { return len(c.Users) == 0 && len(c.Keys) == 0 }

// checkEntityKeys refuses keys that would seem to guard an entity of a broker that admits anyone.
func (c *Config) checkEntityKeys() error {
	if !c.Open() {
		return nil
	}
	for _, e := range slices.Concat(c.Queues, c.Topics) {
		if len(e.Properties.Keys) > 0 {
			return fmt.Errorf(`%s: this entity's keys guard nothing while any login is accepted; add "users" or "keys" at the top of the file`, e.Source)
		}
	}
	return nil
}

// origin reads a web origin, and returns it as a browser would send it.
func origin(n node) (string, error) {
	typed, err := text(n)
	if err != nil {
		return "", err
	}
	typed = strings.ToLower(strings.TrimSuffix(typed, "/"))
	u, err := url.Parse(typed)
	if err != nil || u.Hostname() == "" || typed != u.Scheme+"://"+u.Host || strings.Contains(typed, "*") {
		return "", n.errorf("expected a scheme, a host and perhaps a port, such as https://app.example.com, with no path or wildcard")
	}
	return strings.TrimSuffix(typed, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}
