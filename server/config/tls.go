package config

// TLS says how connections are secured.
type TLS struct {
	// Certificate and Key are the paths of PEM files. Either both are set or neither is.
	Certificate, Key string
	// ClientCA is the path of a PEM file with the authorities of client certificates.
	ClientCA string
	// RequireClientCertificates refuses a TLS client that has none.
	RequireClientCertificates bool
	// RefusePlaintext serves nothing outside TLS but /health and /ready.
	RefusePlaintext bool
}

func readTLS(n node) (t TLS, err error) {
	var mode node
	err = n.mapping(keys{
		"certificate":         into(&t.Certificate, filePath),
		"key":                 into(&t.Key, filePath),
		"client-ca":           into(&t.ClientCA, filePath),
		"client-certificates": keep(&mode),
		"refuse-plaintext":    into(&t.RefusePlaintext, boolean),
	})
	switch {
	case err != nil:
	case t.Certificate != "" && t.Key == "":
		err = n.errorf(`this entry has no "key"`)
	case t.Certificate == "" && t.Key != "":
		err = n.errorf(`this entry has no "certificate"`)
	case mode.present() != (t.ClientCA != ""):
		err = n.errorf(`"client-ca" and "client-certificates" (required or optional) go together`)
	case mode.present():
		t.RequireClientCertificates, err = oneOf(map[string]bool{"required": true, "optional": false})(mode)
	}
	if err == nil && t.RequireClientCertificates && !t.RefusePlaintext {
		err = mode.errorf(`a client could leave out its certificate by not using TLS; add "refuse-plaintext: true"`)
	}
	return t, err
}
