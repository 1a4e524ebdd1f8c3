package localca

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/busbar-mq/busbar/wal"
)

const (
	fileName = "issuer.pem"
	lockName = "lock"
)

// Ensure returns the authority in the folder dir. It makes a new one if there is none, or if
// the one there is about to expire or lacks one of hosts. The new one keeps the old one's
// hosts, and replaced says that there was an old one, which clients may still trust.
// Several processes may call it at once.
func Ensure(dir string, hosts []string) (a *Authority, replaced bool, err error) {
	if hosts, err = canonicalHosts(hosts); err != nil {
		return nil, false, err
	}
	// The usual case writes nothing, so the folder may be read-only.
	if a, err = load(dir); err != nil || a.serves(hosts) {
		return a, false, err
	}
	if a, replaced, err = create(dir, hosts); err != nil {
		return nil, false, fmt.Errorf("cannot make a certificate authority in %s: %w", dir, err)
	}
	return a, replaced, nil
}

func create(dir string, hosts []string) (a *Authority, replaced bool, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, false, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	if err := lock.Lock(); err != nil {
		return nil, false, err
	}
	defer lock.Close()

	old, err := load(dir)
	if err != nil || old.serves(hosts) {
		return old, false, err
	}
	if old != nil {
		hosts = append(hosts, old.Hosts()...)
	}
	if a, err = newAuthority(hosts); err != nil {
		return nil, false, err
	}
	return a, old != nil, store(dir, a)
}

func (a *Authority) serves(hosts []string) bool {
	if a == nil || dueForRenewal(a.issuer) {
		return false
	}
	known := a.Hosts()
	return !slices.ContainsFunc(hosts, func(host string) bool { return !slices.Contains(known, host) })
}

// Check returns a *wal.DamageError if the authority in dir is damaged.
func Check(dir string) error {
	_, err := load(dir)
	return err
}

// Remove gives up the authority in dir, so that a new one is made when it is next needed.
func Remove(dir string) error { return os.Remove(filepath.Join(dir, fileName)) }

// load returns nil if dir holds no authority.
func load(dir string) (*Authority, error) {
	path := filepath.Join(dir, fileName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate authority: %w", err)
	}
	a, err := decode(text)
	if err != nil {
		return nil, &wal.DamageError{Path: path, Reason: fmt.Sprintf("%v; remove it to get a new certificate authority", err)}
	}
	return a, nil
}

// store replaces the file in one step, as a broker may be reading it.
func store(dir string, a *Authority) error {
	text, err := a.encode()
	if err != nil {
		return err
	}
	return wal.ReplaceFileAt(filepath.Join(dir, fileName), text)
}
