package mesh

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
)

// minSecretSize keeps a secret from being guessed: whoever reaches a peer port sees the public key that it leads to.
const minSecretSize = 32

var errWrongSecret = errors.New("the other node has a different cluster secret")

// Identity is what a cluster's nodes know each other by, at both ends of a connection. Every node
// derives the same key from the secret, and accepts only a peer that proves it has that key.
type Identity struct{ tls *tls.Config }

// NewIdentity refuses a secret that is too short.
func NewIdentity(secret []byte) (*Identity, error) {
	if len(secret) < minSecretSize {
		return nil, fmt.Errorf("it has %d bytes, and needs at least %d", len(secret), minSecretSize)
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "busbar cluster key", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &Identity{&tls.Config{
		MinVersion:             tls.VersionTLS13,
		NextProtos:             []string{"busbar-cluster/1"},
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// Small records suit a browser's first paint, and would double the system calls here.
		DynamicRecordSizingDisabled: true,
		// There is no name or chain to check: VerifyConnection checks the key itself.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return errWrongSecret
			}
			return nil
		},
	}}, nil
}
