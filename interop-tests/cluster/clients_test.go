//go:build linux

package cluster

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed" // for the JMS client
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	sbadmin "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"

	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/interop-tests/soak/load"
	stomp "github.com/busbar-mq/busbar/protocols/stomp/client"
	"github.com/busbar-mq/busbar/protocols/stomp/frame"
)

const (
	keyName = "root"
	key     = "the-root-key-of-this-test"
)

// secured is a follower of a cluster that asks for logins.
type secured struct {
	*node
	authority *harness.Identity
}

func TestAFollowerServesEveryClient(t *testing.T) {
	t.Parallel()
	authority := harness.Certify(t, "ca", nil)
	own := harness.Certify(t, "broker", authority)
	r := plan(t, fmt.Sprintf(`
tls: {certificate: %q, key: %q, client-certificates: optional, client-ca: %q}
keys: [{name: %s, key: %s, rights: [manage]}]
users: [{name: till, rights: {send: [receipts]}}]
queues: [{name: receipts}]
`, own.File, own.KeyFile, authority.File, keyName, key))
	r.login = keyName + ":" + key + "@"
	_, follower, _ := r.startAll().roles()
	s := secured{follower, authority}
	t.Run("go-amqp", s.testAMQP)
	t.Run("STOMP", s.testSTOMP)
	t.Run("Azure SDK", s.testAzure)
	t.Run("client certificate", s.testCertificate)
	t.Run("command line", s.testCommands)
	t.Run("probes and metrics", s.testMonitoring)
}

func (s secured) tls() *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: s.ip}
	config.RootCAs.AddCert(s.authority.Leaf)
	return config
}

func (s secured) https() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: s.tls(), DisableKeepAlives: true}}
}

func (s secured) webSocket(t *testing.T, scheme string) net.Conn {
	socket, _, err := websocket.Dial(harness.Patient(t), scheme+"://"+s.address(), &websocket.DialOptions{Subprotocols: []string{"amqp"}, HTTPClient: s.https()})
	check(t, err)
	return websocket.NetConn(context.Background(), socket, websocket.MessageBinary)
}

func (s secured) testAMQP(t *testing.T) {
	ctx, body := harness.Patient(t), strings.Repeat("large ", 1<<19)
	for name, socket := range map[string]func() net.Conn{
		"plain": func() net.Conn { return must(net.Dial("tcp", s.address()))(t) },
		"tls":   func() net.Conn { return must(tls.Dial("tcp", s.address(), s.tls()))(t) },
		"ws":    func() net.Conn { return s.webSocket(t, "ws") },
		"wss":   func() net.Conn { return s.webSocket(t, "wss") },
	} {
		conn := must(amqp.NewConn(ctx, socket(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(keyName, key)}))(t)
		session := must(conn.NewSession(ctx, nil))(t)
		check(t, must(session.NewSender(ctx, name, nil))(t).Send(ctx, amqp.NewMessage([]byte(body)), nil))
		if got := must(must(session.NewReceiver(ctx, name, nil))(t).Receive(ctx, nil))(t).GetData(); string(got) != body {
			t.Errorf("%s: %d bytes came back", name, len(got))
		}
		conn.Close()
	}
	if _, err := amqp.Dial(ctx, "amqp://"+s.address(), &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(keyName, "wrong")}); err == nil {
		t.Error("a wrong key was let in")
	}
}

func (s secured) testSTOMP(t *testing.T) {
	ctx := harness.Patient(t)
	conn := must(stomp.Dialer{User: keyName, Password: key}.Dial(ctx, s.address()))(t)
	defer conn.Abort()
	check(t, conn.Write([]byte("SEND\ndestination:/queue/stomp\n\nhello\x00SUBSCRIBE\nid:0\ndestination:/queue/stomp\n\n\x00")))
	if got := must(conn.Read(ctx))(t)[0]; got.Command != frame.Message || string(got.Body) != "hello" {
		t.Errorf("got %s %q", got.Command, got.Body)
	}
	// The refusal is the leader's last word, and must get through before the connection closes.
	if _, err := (stomp.Dialer{User: keyName, Password: "wrong"}).Dial(ctx, s.address()); err == nil || !strings.Contains(err.Error(), "password is wrong") {
		t.Errorf("with a wrong key: %v", err)
	}
}

func (s secured) testAzure(t *testing.T) {
	ctx := harness.Patient(t)
	connection := fmt.Sprintf("Endpoint=sb://%s;SharedAccessKeyName=%s;SharedAccessKey=%s", s.address(), keyName, key)
	manager := must(sbadmin.NewClientFromConnectionString(connection, &sbadmin.ClientOptions{ClientOptions: azcore.ClientOptions{Transport: s.https()}}))(t)
	must(manager.CreateQueue(ctx, "azure", nil))(t)

	client := must(sb.NewClientFromConnectionString(connection, &sb.ClientOptions{TLSConfig: s.tls()}))(t)
	defer client.Close(ctx)
	check(t, must(client.NewSender("azure", nil))(t).SendMessage(ctx, &sb.Message{Body: []byte("hello")}, nil))
	if count := must(manager.GetQueueRuntimeProperties(ctx, "azure", nil))(t).ActiveMessageCount; count != 1 {
		t.Errorf("the admin client counts %d messages", count)
	}
	receiver := must(client.NewReceiverForQueue("azure", nil))(t)
	received := must(receiver.ReceiveMessages(ctx, 1, nil))(t)[0]
	if string(received.Body) != "hello" {
		t.Errorf("received %q", received.Body)
	}
	check(t, receiver.CompleteMessage(ctx, received, nil))
}

// Only the follower sees the certificate, and only the leader applies the rights.
func (s secured) testCertificate(t *testing.T) {
	as := func(user string, args ...string) *exec.Cmd {
		own := harness.Certify(t, user, s.authority)
		return harness.Command(t, append(args, "--url", "amqps://till@"+s.address(), "--ca", s.authority.File, "--cert", own.File, "--key", own.KeyFile)...)
	}
	expectExit(t, as("till", "send", "receipts", "x"), 0, "")
	expectExit(t, as("till", "send", "other", "x"), 4, `"till" lacks the Send right`)
	expectExit(t, as("till", "status"), 0, "user: till")
	expectExit(t, as("till", "cluster", "handover"), 4, "Manage")
	expectExit(t, as("nobody", "send", "receipts", "x"), 4, "")
	expectExit(t, as("nobody", "status"), 4, "")
}

func (s secured) testCommands(t *testing.T) {
	expectExit(t, s.command("queue", "create", "orders/eu"), 0, "orders/eu")
	expectExit(t, s.command("send", "orders/eu", "hello", "--count=2"), 0, "")
	expectExit(t, s.command("receive", "orders/eu"), 0, "hello")
	expectExit(t, s.command("backup", "b.tar"), 0, "")
	expectExit(t, s.command("purge", "orders/eu", "--yes"), 0, "1 message")
	expectExit(t, s.command("audit"), 0, "127.0.0.1:") // the client's address, not the follower's
	expectExit(t, harness.Command(t, "cluster", "status", "--url", "amqp://"+s.address()), 4, "")
}

func (s secured) testMonitoring(t *testing.T) {
	ctx := harness.Patient(t)
	must(load.Get(ctx, s.address(), "/health"))(t)
	must(load.Get(ctx, s.address(), "/ready"))(t)
	if _, err := load.Get(ctx, s.address(), "/metrics"); err == nil {
		t.Error("the metrics need no login")
	}
	for n, want := range map[*node]string{
		s.node:         `busbar_cluster_role{node="` + s.name + `",role="follower"} 1`,
		s.awaitWhole(): `busbar_cluster_member_up{node="` + s.name + `"} 1`,
	} {
		if got := must(load.Get(ctx, n.login+n.address(), "/metrics"))(t); !strings.Contains(got, want) {
			t.Errorf("%s is not in\n%s", want, got)
		}
	}
}

//go:embed testdata/JmsFailover.java
var jmsSource string

func TestQpidJMSLearnsTheOtherNodesFromOneAddress(t *testing.T) {
	r := form(t)
	program := peers.QpidJMS("JmsFailover", jmsSource)
	check(t, program.Install(t.Context()))
	_, follower, _ := r.roles()
	line := program.Command("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dslf4j.internal.verbosity=ERROR")
	cmd := exec.CommandContext(harness.Patient(t), line[0], append(line[1:], "failover:("+follower.url()+")")...)
	cmd.Stderr = os.Stderr
	input, output := must(cmd.StdinPipe())(t), bufio.NewScanner(must(cmd.StdoutPipe())(t))
	check(t, cmd.Start())
	exchange := func(text string) (address string) {
		must(fmt.Fprintln(input, text))(t)
		output.Scan()
		address, ok := strings.CutPrefix(output.Text(), text+" at ")
		if !ok {
			t.Fatalf("sent %q, and got %q", text, output.Text())
		}
		return address
	}
	if at := exchange("before"); at != follower.address() {
		t.Errorf("it is connected to %s", at)
	}
	follower.kill()
	if at := exchange("after"); at == follower.address() {
		t.Errorf("it is still connected to %s", at)
	}
	input.Close()
	check(t, cmd.Wait())
}
