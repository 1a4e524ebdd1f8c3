//go:build linux

package bridges

import (
	"bufio"
	"bytes"
	_ "embed" // for the JMS program
	"math"
	"os/exec"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/interop-tests/harness"
	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
	"github.com/busbar-mq/busbar/protocols/bridge"
)

// keepsIDs reports whether a message that was sent with an ID can be pulled. See testForeignID.
func (r *rig) keepsIDs(protocol string) bool { return r.isArtemis() || protocol == "amqp" }

func (r *rig) sendForPull(t *testing.T, protocol string, to client.Destination, count int) {
	t.Helper()
	id := ""
	if r.keepsIDs(protocol) {
		id = to.Address
	}
	harness.Check(t, sendEach(patient(t), r.server.URL(), to, 0, count, func(n int) []byte { return numbered(id, n) }))
}

// testForeignID shows that a message that Classic would never let go of is not stored again and again.
func (r *rig) testForeignID(t *testing.T) {
	send(t, r.server.URL(), queue("foreign"), 0, 1)
	r.create(t, "stomp", bridge.Spec{Name: "foreign", Mode: bridge.Pull, Remote: "foreign"})
	status := r.await(t, "foreign", func(s bridge.Status) bool { return s.Error != "" })
	if !strings.Contains(status.Error, "pull over AMQP") || status.Moved != 0 {
		t.Errorf("%+v", status)
	}
	r.delete(t, "foreign")
	listen(t, r.server.URL(), queue("foreign")).expect(0, 1, 1)
}

// testUnnoticedLoss reconnects a pull while Classic still holds messages for the connection that was lost.
func (r *rig) testUnnoticedLoss(t *testing.T, protocol string) {
	name, cable := protocol+".cut", newCable(t, r.address(protocol))
	send := func(first, end int) {
		harness.Check(t, sendEach(patient(t), r.server.URL(), queue(name), first, end, func(n int) []byte { return numbered("", n) }))
	}
	r.run(t, protocol, bridge.Spec{Name: name, Mode: bridge.Pull, Remote: name, URL: protocol + "://" + cable.address})
	send(0, 5)
	notice := cable.cut()
	r.await(t, name, func(s bridge.Status) bool { return s.Failures > 1 || s.Failures == 1 && isRunning(s) })
	send(5, 10)
	cable.allow(math.MaxInt)
	notice()
	listen(t, r.busbar.URL(), queue(name)).expect(0, 10, 1)
}

func (r *rig) testQueues(t *testing.T, protocol string) {
	const count = 100
	in, out := protocol+".in", protocol+".out"
	r.sendForPull(t, protocol, queue(in), count)
	send(t, r.busbar.URL(), queue(out), 0, count)
	r.run(t, protocol, bridge.Spec{Name: in, Mode: bridge.Pull, Remote: in, Selector: "parity = 'odd'"})
	r.run(t, protocol, bridge.Spec{Name: out, Mode: bridge.Push, Local: out, Selector: "parity = 'odd'"})

	pulled := listen(t, r.busbar.URL(), queue(in))
	var m message.Message
	harness.Check(t, m.Parse(pulled.next()))
	if id, _ := m.Field(message.MessageID).Text(); len(id) == 0 || r.keepsIDs(protocol) && string(id) != "ID:"+in+"-1" || !bytes.Equal(m.Property("parity"), encoding.String("odd")) {
		t.Errorf("the first message has lost its ID or its property: %q", m.Raw)
	}
	pulled.expect(3, count, 2)
	listen(t, r.server.URL(), queue(out)).expect(1, count, 2)
	// The sources keep what was not selected, and nothing else.
	listen(t, r.server.URL(), queue(in)).expect(0, count, 2)
	listen(t, r.busbar.URL(), queue(out)).expect(0, count, 2)
	for _, name := range []string{in, out} {
		if status := r.await(t, name, func(s bridge.Status) bool { return s.Moved >= count/2 }); status.Counts != (bridge.Counts{Moved: count / 2}) {
			t.Errorf("%+v", status)
		}
	}
}

// testTopics joins a topic in both directions, which must not make a message go round.
func (r *rig) testTopics(t *testing.T, protocol string) {
	name := protocol + ".prices"
	pull := bridge.Spec{Name: name + ".in", Mode: bridge.Pull, Remote: "topic://" + name}
	r.create(t, protocol, pull)
	r.await(t, pull.Name, isRunning)
	r.delete(t, pull.Name)
	here, there := listen(t, r.busbar.URL(), topic(name)), listen(t, r.server.URL(), topic(name))
	r.run(t, protocol, bridge.Spec{Name: name + ".out", Mode: bridge.Push, Remote: "topic://" + name})

	r.sendForPull(t, protocol, topic(name), 10) // kept by the durable subscription
	there.expect(0, 10, 1)
	r.run(t, protocol, pull)
	here.expect(0, 10, 1)

	send(t, r.busbar.URL(), topic(name), 10, 20)
	here.expect(10, 20, 1)
	there.expect(10, 20, 1)
	for _, name := range []string{name + ".in", name + ".out"} {
		if status := r.await(t, name, func(s bridge.Status) bool { return s.Moved+s.Echoes >= 20 }); status.Counts != (bridge.Counts{Moved: 10, Echoes: 10}) {
			t.Errorf("%+v", status)
		}
	}
}

func (r *rig) testCopy(t *testing.T, protocol string) {
	const count = 1200 // more than one grant of credit
	name := protocol + ".tried"
	spec := bridge.Spec{Name: name, Mode: bridge.Copy, Remote: name}
	if protocol == "stomp" && r.isArtemis() {
		if status := r.create(t, protocol, spec); !strings.Contains(status.Error, "not known to browse") {
			t.Errorf("Artemis would have consumed the messages: %+v", status)
		}
		r.delete(t, name)
		return
	}
	send(t, r.server.URL(), queue(name), 0, count)
	r.run(t, protocol, spec)
	copies := listen(t, r.busbar.URL(), queue(name))
	copies.expect(0, count, 1)
	send(t, r.server.URL(), queue(name), count, count+1)
	copies.expect(count, count+1, 1) // and not the first again

	originals := listen(t, r.server.URL(), queue(name))
	var m message.Message
	for want := range count + 1 {
		if harness.Check(t, m.Parse(originals.next())); numberOf(t, m.Raw) != want || m.Header.DeliveryCount != 0 {
			t.Fatalf("original %d is now %q", want, m.Raw)
		}
	}
}

// testBytes sends what a decoder would alter, and a large message.
func (r *rig) testBytes(t *testing.T) {
	odd, start := encoding.Begin(nil)
	odd = encoding.AppendChar(encoding.AppendSymbol(odd, "z"), 'é')
	odd = append(encoding.AppendSymbol(odd, "a"), encoding.CodeDecimal32, 1, 2, 3, 4)
	odd = append(encoding.AppendSymbol(odd, "wide"), encoding.CodeLong, 0, 0, 0, 0, 0, 0, 0, 1)
	header := &message.Header{Durable: true, Priority: message.DefaultPriority}
	sent := [][]byte{
		(&message.Draft{Header: header, BodyType: encoding.DescValue, Body: encoding.EndMap(odd, start, 3)}).Append(nil),
		(&message.Draft{Header: header, BodyType: encoding.DescData, Body: encoding.AppendBinary(nil, strings.Repeat("0123456789", 1<<20))}).Append(nil),
	}
	if !r.isArtemis() { // Classic decodes what it gets, and takes only JMS's types
		sent = sent[1:]
	}
	harness.Check(t, sendEach(patient(t), r.busbar.URL(), queue("bytes.out"), 0, len(sent), func(n int) []byte { return sent[n] }))
	r.run(t, "amqp", bridge.Spec{Name: "bytes.out", Mode: bridge.Push, Local: "bytes.out", Remote: "bytes"})
	r.run(t, "amqp", bridge.Spec{Name: "bytes.in", Mode: bridge.Pull, Local: "bytes.in", Remote: "bytes"})
	back := listen(t, r.busbar.URL(), queue("bytes.in"))
	for _, want := range sent {
		// Classic puts properties of its own before the body.
		if got := bare(back.next()); !bytes.HasSuffix(got, bare(want)) || r.isArtemis() && len(got) != len(bare(want)) {
			t.Errorf("sent %.200q\ngot %.200q", bare(want), got)
		}
	}
}

//go:embed testdata/JmsValues.java
var jmsSource string

func (r *rig) testJMS(t *testing.T) {
	program := peers.QpidJMS("JmsValues", jmsSource)
	harness.Check(t, program.Install(t.Context()))
	r.run(t, "amqp", bridge.Spec{Name: "jms.in", Mode: bridge.Pull, Remote: "jms.in"})
	r.run(t, "amqp", bridge.Spec{Name: "jms.out", Mode: bridge.Push, Remote: "jms.out"})
	command := append(program.Command("-XX:TieredStopAtLevel=1"), r.server.URL(), r.busbar.URL())
	jms := exec.CommandContext(patient(t), command[0], command[1:]...)
	var complaints bytes.Buffer
	jms.Stderr = &complaints
	goOn, err := jms.StdinPipe()
	harness.Check(t, err)
	said, err := jms.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, jms.Start())
	lines := bufio.NewScanner(said)
	expect := func(wanted ...string) {
		for _, want := range wanted {
			if lines.Scan(); lines.Text() != want {
				goOn.Close()
				ended := jms.Wait()
				t.Fatalf("got %q, want %q: %v\n%s", lines.Text(), want, ended, &complaints)
			}
		}
	}
	expect("jms.in: 5 unchanged", "jms.out: 5 unchanged", "jms.kept: 5 sent")
	r.testMessageFiles(t, "jms.kept")
	goOn.Close()
	expect("jms.kept.replayed: 5 unchanged", "jms.kept.replayed: 5 unchanged")
	harness.Check(t, jms.Wait())
}
