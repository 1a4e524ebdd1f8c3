//go:build linux

package main

import (
	"crypto/x509"
	"encoding/pem"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/server/localca"
)

// Files in a server's folder.
const (
	authorityFile   = "authority.pem"
	certificateFile = "certificate.pem"
	keyFile         = "key.pem"
)

// certify gives the server a certificate in the form that each broker reads.
func (s *server) certify() error {
	certificate, authority, err := new(localca.Source).Current()
	if err != nil {
		return err
	}
	var chain []*x509.Certificate
	var chainPEM []byte
	for _, der := range certificate.Certificate {
		parsed, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		chain, chainPEM = append(chain, parsed), append(chainPEM, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		return err
	}
	keystore, err := pkcs12.Modern.Encode(certificate.PrivateKey, chain[0], chain[1:], peers.KeystorePassword)
	if err != nil {
		return err
	}
	return peers.WriteFiles(s.Dir, map[string]string{
		authorityFile: string(authority.RootPEM()), certificateFile: string(chainPEM), peers.Keystore: string(keystore),
		keyFile: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
}
