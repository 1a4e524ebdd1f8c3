// Package auth decides who a client is and what it may do, for every protocol.
//
// A client shows a user's password or certificate, a shared access key, or a token signed with
// such a key, and gets a [Grant]. No error of this package quotes what the client showed.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/busbar-mq/busbar/core"
)

// jwtUser is the name under which Microsoft's JMS library presents an Entra ID token.
const jwtUser = "$jwt"

var (
	errLogin = refusal("the name or the password is wrong")
	errEntra = refusal("Entra ID tokens (jwt, Bearer) are accepted only while no users or keys are configured; use a shared access key")
	// An unknown key and a wrong signature read alike, so that names cannot be probed.
	errSignature = refusal("the token is not signed by a key of the namespace, or of the entity that it is for")
)

// Options say whom an Authority admits.
type Options struct {
	Users []User
	// Keys have their rights on every entity.
	Keys []core.Key
	// KeyPermissions, by a key's name, give it further rights on some entities.
	KeyPermissions map[string][]Permission
	// Lookup finds the queue or topic that a client would reach by name.
	// If it is nil, entities have no keys of their own.
	Lookup func(name string) (Entity, bool)
}

// Entity is a queue or topic, with the keys that are good for it alone.
type Entity struct {
	// Name is spelled as the entity was created.
	Name  string
	Topic bool
	Keys  []core.Key
}

// Authority checks credentials. It is safe for concurrent use.
// A nil *Authority is open: it admits anyone to everything.
type Authority struct {
	*registry
	// connection is set in a view that For returned.
	connection *connection
}

// registry is what all views of an Authority share.
type registry struct {
	roster atomic.Pointer[roster]
	lookup func(name string) (Entity, bool)

	// mu is taken before the broker's lock.
	mu          sync.Mutex
	connections map[*connection]struct{}
}

// New returns an Authority, which is open if there are neither users nor keys.
func New(o Options) *Authority {
	if o.Lookup == nil {
		o.Lookup = func(string) (Entity, bool) { return Entity{}, false }
	}
	a := &Authority{registry: &registry{lookup: o.Lookup, connections: map[*connection]struct{}{}}}
	a.roster.Store(newRoster(o))
	return a
}

// Open reports whether anyone is admitted to everything.
func (a *Authority) Open() bool {
	return a == nil || a.roster.Load().open()
}

// HasKeys reports whether a client may connect without a login, to present a token later.
func (a *Authority) HasKeys() bool {
	return a != nil && len(a.roster.Load().keys) > 0
}

// Login checks a user and password, or the name and value of a namespace key. With no password,
// and no user or its own, the certificate of the connection that ctx is for logs in.
// It fails if ctx ends while the password waits to be checked.
func (a *Authority) Login(ctx context.Context, user, password string) (*Grant, error) {
	if a.Open() {
		return &Grant{Name: user, authority: a}, nil
	}
	if user == jwtUser {
		return nil, errEntra
	}
	r, c := a.roster.Load(), connectionOf(ctx)
	shown, isKey := findKey(r.keys, []string{user}, func(secret string) bool { return sameSecret(secret, password) })
	switch {
	case isKey:
	case password == "" && a.HasCertificate(ctx) && (user == "" || user == c.CertificateName):
		shown = credential{kind: userCertificate, name: c.CertificateName}
	case r.passwords.verify(ctx, user, password):
		shown = credential{kind: userPassword, name: user, secret: r.users[user].passwordHash}
	default:
		return nil, errLogin
	}
	return a.admit(c, &Grant{Name: shown.name, credential: shown})
}

// Token checks a shared access signature, as put to $cbs or sent in an Authorization header.
func (a *Authority) Token(text string) (*Grant, error) {
	if a.Open() {
		return &Grant{authority: a}, nil
	}
	t, err := parseToken(text)
	if err != nil {
		return nil, err
	}
	// Counting from now puts the expiry on the monotonic clock, so setting the system's cuts no client off.
	now := time.Now()
	grant := &Grant{Expires: now.Add(t.expires.Sub(now)), scope: t.scope}
	shown, found := findKey(a.roster.Load().keys, t.keyNames, t.signedWith)
	if !found && t.scope != "" {
		name, _ := splitEntity(t.scope)
		if entity, exists := a.lookup(name); exists {
			shown, found = findKey(entity.Keys, t.keyNames, t.signedWith)
			shown.kind, shown.entity = entityKey, entity.Name
			grant.owner = &owner{name: entity.Name, topic: entity.Topic, lookup: a.lookup}
		}
	}
	if !found {
		return nil, errSignature
	}
	grant.Name, grant.credential = shown.name, shown
	if err := grant.checkExpiry(now); err != nil {
		return nil, err
	}
	return a.admit(a.connection, grant)
}

// findKey finds the key that has one of the names, and a primary or secondary value that fits.
func findKey(keys []core.Key, names []string, fits func(secret string) bool) (credential, bool) {
	for _, key := range keys {
		if !slices.Contains(names, key.Name) {
			continue
		}
		for _, secret := range []string{key.Primary, key.Secondary} {
			if secret != "" && fits(secret) {
				return credential{kind: namespaceKey, name: key.Name, secret: secret}, true
			}
		}
	}
	return credential{}, false
}

// sameSecret compares digests, so that its time gives away neither content nor length.
func sameSecret(a, b string) bool {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return subtle.ConstantTimeCompare(x[:], y[:]) == 1
}

func refusal(format string, args ...any) error {
	return core.Errorf(core.Unauthorized, format, args...)
}
