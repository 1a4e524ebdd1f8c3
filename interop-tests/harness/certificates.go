package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a certificate, and the PEM files of it and its key.
type Identity struct {
	tls.Certificate
	File, KeyFile string
}

// Certify makes a certificate for 127.0.0.1 to 127.0.0.4, or with no issuer an authority.
func Certify(t testing.TB, name string, issuer *Identity) *Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	for n := range byte(4) {
		template.IPAddresses = append(template.IPAddresses, net.IPv4(127, 0, 0, n+1))
	}
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Check(t, err)
	dir := t.TempDir()
	id := &Identity{File: filepath.Join(dir, "certificate.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	Check(t, os.WriteFile(id.File, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	Check(t, os.WriteFile(id.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	id.Certificate, err = tls.LoadX509KeyPair(id.File, id.KeyFile)
	Check(t, err)
	return id
}
