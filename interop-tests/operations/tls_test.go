package operations

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

// tlsSection has a new certificate from authority, and the further keys in more.
func tlsSection(t testing.TB, authority *harness.Identity, more string) string {
	own := harness.Certify(t, "broker", authority)
	return fmt.Sprintf("tls: {certificate: %q, key: %q, %s}\n", own.File, own.KeyFile, more)
}

// secured trusts authority, and shows own, if there is one, whatever authorities the broker names.
func (c client) secured(authority, own *harness.Identity) client {
	c.tls = &tls.Config{RootCAs: x509.NewCertPool()}
	if c.tls.RootCAs.AddCert(authority.Leaf); own != nil {
		c.tls.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own.Certificate, nil }
	}
	return c
}

func (c client) external(actAs string) (session, error) {
	return c.amqpWith(amqp.ConnOptions{SASLType: amqp.SASLTypeExternal(actAs)})
}

func errorOf[T any](_ T, err error) error { return err }

func TestACertificateLogsInAsItsUser(t *testing.T) {
	ca := harness.Certify(t, "ca", nil)
	b := serve(t, tlsSection(t, ca, "client-certificates: optional, client-ca: "+ca.File)+fmt.Sprintf(`
users:
  - {name: till, rights: {send: [q]}}
  - {name: root, password-hash: %q}
`, hashOf(t, "secret")))
	anyone := b.as(t, "", "")
	for _, webSocket := range []bool{false, true} {
		till := anyone.secured(ca, harness.Certify(t, "till", ca))
		till.webSocket = webSocket
		s := must(till.external(""))(t)
		check(t, s.send("q", "x"))
		expectError(t, s.send("r", "x"), `user "till" lacks the Send right`)
		must(till.external("till"))(t)
		expectError(t, errorOf(till.external("root")), "SASL")

		frames := must(till.stomp())(t)
		check(t, frames.do("SEND", "destination:q"))
		expectError(t, frames.do("SEND", "destination:r"), "lacks the Send right")
		expectError(t, errorOf(till.stomp("login:root")), "password is wrong")
		expectError(t, request(till, "GET /api/bridges"), "status 403")
	}
	check(t, request(anyone.secured(ca, harness.Certify(t, "root", ca)), "GET /api/bridges"))

	for name, c := range map[string]client{
		"no certificate":    anyone.secured(ca, nil),
		"no such user":      anyone.secured(ca, harness.Certify(t, "nobody", ca)),
		"another authority": anyone.secured(ca, harness.Certify(t, "till", harness.Certify(t, "ca", nil))),
		"only the name":     b.as(t, "till", ""),
	} {
		if errorOf(c.external("")) == nil || errorOf(c.stomp()) == nil || request(c, "GET /api/bridges") == nil {
			t.Errorf("%s was let in", name)
		}
	}
	// Passwords work with any certificate or none.
	check(t, amqpSend(b.as(t, "root", "secret").secured(ca, nil), "r"))
	check(t, amqpSend(b.as(t, "root", "secret").secured(ca, harness.Certify(t, "till", ca)), "r"))
}

func TestRequiredCertificatesAndRefusedPlaintext(t *testing.T) {
	ca := harness.Certify(t, "ca", nil)
	b := serve(t, tlsSection(t, ca, "refuse-plaintext: true, client-certificates: required, client-ca: "+ca.File))
	plain := b.as(t, "", "")
	check(t, amqpSend(plain.secured(ca, harness.Certify(t, "app", ca)), "q"))
	expectError(t, amqpSend(plain.secured(ca, nil), "q"))

	expectError(t, amqpSend(plain, "q"), "protocol")
	expectError(t, errorOf(plain.stomp()), "refuses plaintext")
	expectError(t, errorOf(plain.atom(http.MethodGet, "health", "", "")), "status 403", "refuses plaintext")
	expectError(t, errorOf(plain.http(http.MethodGet, "/health", "", "Upgrade", "websocket")), "refuses plaintext")
	plain.webSocket = true
	expectError(t, errorOf(plain.stomp()), "403")
	check(t, request(plain, "GET /ready"))
	expectText(t, harness.Output(t, harness.Command(t, "health", "--address", b.address)), "healthy")
}

func TestAReloadChangesCertificates(t *testing.T) {
	oldCA, newCA := harness.Certify(t, "old", nil), harness.Certify(t, "new", nil)
	const users = "users: [{name: app}]\n"
	trusting := func(ca *harness.Identity) string { return "client-certificates: optional, client-ca: " + ca.File }
	b := serve(t, users+tlsSection(t, oldCA, trusting(oldCA)))
	anyone, oldApp := b.as(t, "", ""), harness.Certify(t, "app", oldCA)
	early := must(anyone.secured(oldCA, oldApp).external(""))(t)

	b.reload(t, users+tlsSection(t, newCA, trusting(oldCA)), reloaded, "closed-connections=0")
	check(t, early.send("q", "x"))
	expectError(t, errorOf(anyone.secured(oldCA, oldApp).external("")), "unknown authority")
	must(anyone.secured(newCA, oldApp).external(""))(t)

	b.reload(t, users+tlsSection(t, newCA, trusting(newCA)), reloaded)
	expectError(t, early.awaitEnd(t), withdrawn)
	expectError(t, errorOf(anyone.secured(newCA, oldApp).external("")))
	must(anyone.secured(newCA, harness.Certify(t, "app", newCA)).external(""))(t)
}

func TestAReloadThatRefusesPlaintextEndsPlainConnections(t *testing.T) {
	b := serve(t, "tls: {refuse-plaintext: false}")
	early := must(b.as(t, "", "").amqp())(t)
	b.reload(t, "tls: {refuse-plaintext: true}", reloaded)
	expectError(t, early.awaitEnd(t), withdrawn)
}
