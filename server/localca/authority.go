// Package localca gives the broker a TLS certificate with no set-up.
//
// Users tell their clients to trust the root, so no key that is kept may be able to speak for
// other hosts. The chain is:
//
//	root     its key signs the issuer and is dropped, never having been stored
//	issuer   its key is kept; name constraints bind it to the broker's own names
//	server   made in memory when it is first needed, and again before it expires
//
// Constraints on the root itself would be simpler, but Java does not enforce those.
package localca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	day               = 24 * time.Hour
	authorityLifetime = 3650 * day
	// serverLifetime is far below the 825 days that macOS allows.
	serverLifetime = 90 * day
	// margin is how long a certificate is valid before it is made and after it is replaced,
	// for clients whose clocks differ.
	margin = day
)

var loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}

// hostForm leaves out underscores and wildcards, since Java refuses a whole chain whose
// constraints have one.
var hostForm = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*$`)

// Authority issues certificates for a fixed set of hosts.
type Authority struct {
	// Root is what clients trust.
	Root   *x509.Certificate
	issuer *x509.Certificate
	key    *ecdsa.PrivateKey
}

// canonicalHosts returns hosts as Authority.Hosts would spell them.
func canonicalHosts(hosts []string) ([]string, error) {
	var canonical []string
	for _, host := range hosts {
		name := strings.ToLower(host)
		if ip := net.ParseIP(host); ip != nil {
			name = ip.String()
		} else if len(name) > 253 || !hostForm.MatchString(name) {
			return nil, fmt.Errorf("%q is neither an IP address nor a host name of letters, digits, hyphens and dots", host)
		}
		canonical = append(canonical, name)
	}
	return canonical, nil
}

// newAuthority makes an authority for loopback and the given canonical hosts.
func newAuthority(hosts []string) (*Authority, error) {
	// Trust stores look an authority up by name, and may hold those of several brokers.
	id := rand.Text()[:8]
	template := func(role string) *x509.Certificate {
		return &x509.Certificate{
			Subject:               pkix.Name{CommonName: "Busbar local " + role + " " + id},
			NotAfter:              time.Now().Add(authorityLifetime),
			KeyUsage:              x509.KeyUsageCertSign,
			BasicConstraintsValid: true,
			IsCA:                  true,
		}
	}
	root := template("authority")
	root.MaxPathLen = 1
	root, rootKey, err := sign(root, nil, nil)
	if err != nil {
		return nil, err
	}

	issuer := template("issuer")
	issuer.MaxPathLenZero = true
	issuer.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	issuer.PermittedDNSDomainsCritical = true
	for _, host := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(loopbackHosts, hosts)))) {
		ip := net.ParseIP(host)
		if ip == nil {
			issuer.PermittedDNSDomains = append(issuer.PermittedDNSDomains, host)
			continue
		}
		if v4 := ip.To4(); v4 != nil {
			ip = v4
		}
		issuer.PermittedIPRanges = append(issuer.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))})
	}
	issuer, key, err := sign(issuer, root, rootKey)
	if err != nil {
		return nil, err
	}
	return &Authority{Root: root, issuer: issuer, key: key}, nil
}

// sign makes a key and its certificate, which signs itself if parent is nil.
func sign(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore = time.Now().Add(-margin)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return certificate, key, err
}

// Hosts returns the names and addresses that the authority's certificates are for.
func (a *Authority) Hosts() []string {
	hosts := slices.Clone(a.issuer.PermittedDNSDomains)
	for _, permitted := range a.issuer.PermittedIPRanges {
		hosts = append(hosts, permitted.IP.String())
	}
	return hosts
}

// issue makes a server certificate for all of the authority's hosts.
func (a *Authority) issue() (*tls.Certificate, error) {
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "localhost"},
		NotAfter:              time.Now().Add(serverLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		DNSNames:              a.issuer.PermittedDNSDomains,
	}
	for _, permitted := range a.issuer.PermittedIPRanges {
		template.IPAddresses = append(template.IPAddresses, permitted.IP)
	}
	leaf, key, err := sign(template, a.issuer, a.key)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw, a.issuer.Raw}, PrivateKey: key, Leaf: leaf}, nil
}

func dueForRenewal(c *x509.Certificate) bool {
	return time.Until(c.NotAfter) < margin
}

// RootPEM returns the root as most clients read it.
func (a *Authority) RootPEM() []byte {
	return certificatePEM(a.Root)
}

func certificatePEM(c *x509.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
}

// encode returns the issuer, the root and the issuer's key, as PEM.
func (a *Authority) encode() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(a.key)
	if err != nil {
		return nil, err
	}
	return slices.Concat(certificatePEM(a.issuer), a.RootPEM(), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})), nil
}

func decode(text []byte) (*Authority, error) {
	chain, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, err
	}
	key, isECDSA := chain.PrivateKey.(*ecdsa.PrivateKey)
	if !isECDSA || len(chain.Certificate) != 2 {
		return nil, errors.New("expected two certificates and an ECDSA key")
	}
	root, err := x509.ParseCertificate(chain.Certificate[1])
	if err == nil { // the signatures serve as checksums
		err = errors.Join(root.CheckSignatureFrom(root), chain.Leaf.CheckSignatureFrom(root))
	}
	if err != nil {
		return nil, err
	}
	return &Authority{Root: root, issuer: chain.Leaf, key: key}, nil
}
