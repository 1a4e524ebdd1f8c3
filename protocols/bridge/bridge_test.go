package bridge

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/protocols/auth"
)

func TestMessagesCrossInOrderAndLeaveTheSource(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		const count = 2*window + 1
		source := w.source.queue("q", core.Properties{})
		w.source.send("q", letters(0, count)...)
		b, _ := w.start(Spec{Remote: "q"})
		if m := w.target.open("q").expect(0, count); !m.Header.Durable {
			t.Error("another broker would not have stored a message that this one did")
		}
		b.awaitCounts(Counts{Moved: count})
		b.await(func(Status) bool { return source.Info().Active == 0 })
	})
}

func TestSelector(t *testing.T) {
	eachWay(t, func(_ *testing.T, w way) {
		w.source.send("q", letter(0, 1), letter(1, 1, message.Entry{Key: "site", Value: encoding.String("a:b")}))
		w.start(Spec{Remote: "q", Selector: "site = 'a:b'"})
		w.target.open("q").expect(1, 2)
		w.source.open("q").expect(0, 1)
	})
}

func TestLargeMessagesAndTimeToLive(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		large := letter(1, batchBytes+3*core.ChunkSize/2)
		lasting := append((&message.Draft{Header: &message.Header{Priority: message.DefaultPriority, TTL: 3_600_000}}).Append(nil), letter(2, 1)...)
		w.source.send("q", letter(0, 1), large, lasting)
		w.start(Spec{Remote: "q"})
		in := w.target.open("q")
		if m := in.expect(0, 2); !bytes.HasSuffix(m.Raw, large[30:]) {
			t.Errorf("%d bytes arrived as %d", len(large), len(m.Raw))
		}
		if m := in.expect(2, 3); m.Header.TTL == 0 {
			t.Error("the message no longer expires")
		}
	})
}

func TestBareMessageCrossesByteForByte(t *testing.T) {
	body, start := encoding.Begin(nil)
	body = encoding.AppendChar(encoding.AppendSymbol(body, "z"), 'é')
	body = append(encoding.AppendSymbol(body, "a"), encoding.CodeLong, 0, 0, 0, 0, 0, 0, 0, 1)
	bare := (&message.Draft{
		Fields:     message.Fields{message.MessageID: encoding.AppendUUID(nil, [16]byte{1})},
		Properties: []message.Entry{{Key: "d", Value: encoding.Value{encoding.CodeDecimal32, 1, 2, 3, 4}}},
		BodyType:   encoding.DescValue, Body: encoding.EndMap(body, start, 2),
	}).Append(nil)
	for _, mode := range []Mode{Pull, Push, Copy} {
		w := newWay(t, "amqp", mode)
		w.source.send("q", append((&message.Draft{Annotations: message.JMSAnnotations(false, 2)}).Append(nil), bare...))
		w.start(Spec{Remote: "q"})
		if m := w.target.open("q").next(); !bytes.HasSuffix(m.Raw, bare) || m.Annotation(message.AnnotationJMSMessageType) == nil || m.Header.Durable {
			t.Errorf("%s: got %q", mode, m.Raw)
		}
	}
}

func TestRefusedMessageIsSetAsideAndTheRestGoOn(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		w.target.queue("q", core.Properties{MaxMessageSize: 1000})
		w.source.send("q", append(append(letters(0, 20), letter(99, 2000)), letters(20, 40)...)...)
		b, _ := w.start(Spec{Remote: "q"})
		w.target.open("q").expect(0, 40)
		wantAside(t, w.aside("q").expect(99, 100), reasonRefused, "at most 1000")
		b.awaitCounts(Counts{Moved: 40, SetAside: 1})
	})
}

func TestMessageWithoutASessionIsSetAside(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		w.target.queue("q", core.Properties{RequiresSession: true})
		grouped := message.Draft{Fields: message.Fields{message.MessageID: encoding.String("1"), message.GroupID: encoding.String("g")}}
		w.source.send("q", letter(0, 1), grouped.Append(nil))
		w.start(Spec{Remote: "q"})
		w.target.open("q").expect(1, 2)
		wantAside(t, w.aside("q").expect(0, 1), reasonRefused, "session")
	})
}

func TestMessageOverTheBrokersLimitIsSetAside(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		w.target.queue("q", core.Properties{DetectDuplicates: true})
		w.source.send("q", letter(0, 1), letter(1, 1), letter(99, 100_000), letter(2, 1))
		var limits doorOptions
		if w.mode == Push {
			limits.messageSize = 1000
		}
		w.local.manage(Options{MaxMessageSize: 1000, Declared: []Spec{{Name: "b", Mode: w.mode, Remote: "q", URL: w.remote.listen(w.scheme, limits).url}}})
		w.target.open("q").expect(0, 3)
		wantAside(t, w.aside("q").expect(99, 100), reasonRefused, "")
	})
}

func TestMessageThatNoQueueTakesIsWrapped(t *testing.T) {
	local := newBroker(t)
	conn, err := local.provider.Connect("test", false, func() {})
	check(t, err)
	defer conn.Close()
	r := route{Spec: Spec{Name: "b"}, local: destination{name: "q"}}
	b := &bridge{route: r, options: &Options{MaxMessageSize: 1000}, log: slog.New(slog.DiscardHandler), forwarder: newForwarder(&r, "")}
	cron := letter(0, 1, message.Entry{Key: "AMQ_SCHEDULED_CRON", Value: encoding.String("* * * * *")})
	if n, err := (&intake{bridge: b, conn: conn}).store([]arrival{{raw: []byte("junk")}, {raw: cron}, {raw: letter(1, 1)}}); n != 3 || err != nil {
		t.Fatal(n, err)
	}
	local.open("q").expect(1, 2)
	aside := local.open("bridge.b.refused")
	for reason, raw := range [][]byte{[]byte("junk"), cron} {
		m := aside.next()
		if wantAside(t, m, []string{reasonMalformed, reasonRefused}[reason], ""); !bytes.HasSuffix(m.Raw, raw) {
			t.Errorf("got %q", m.Raw)
		}
	}
}

func TestFullOrDisabledTargetIsRetriedAndCostsNothing(t *testing.T) {
	for why, properties := range map[string]core.Properties{"maximum size": {MaxSize: 1000}, "disabled": {SendDisabled: true}} {
		t.Run(why, func(t *testing.T) {
			eachWay(t, func(t *testing.T, w way) {
				source, target := w.source.queue("q", core.Properties{MaxDeliveryCount: 1}), w.target.queue("q", properties)
				w.source.send("q", append([][]byte{letter(0, 2000)}, letters(1, 50)...)...) // the small ones would fit
				b, _ := w.start(Spec{Remote: "q"})
				b.await(func(s Status) bool { return s.Failures >= 5 && strings.Contains(s.Error, why) })
				check(t, target.Update(core.Properties{}))
				w.target.open("q").expect(0, 50)
				b.awaitCounts(Counts{Moved: 50})
				if b.awaitState(Running, ""); source.Info().DeadLetters > 0 {
					t.Errorf("%+v", source.Info())
				}
			})
		})
	}
}

func TestDeletedTargetIsFoundAgain(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		target := w.target.queue("q", core.Properties{})
		b, _ := w.start(Spec{Remote: "q"})
		w.source.send("q", letter(0, 1))
		b.awaitCounts(Counts{Moved: 1})
		check(t, target.Delete())
		w.source.send("q", letter(1, 1))
		w.target.open("q").expect(1, 2)
	})
}

func TestCutConnectionsLoseAndDoubleNothing(t *testing.T) {
	eachWay(t, func(_ *testing.T, w way) {
		const rounds, each = 5, 600
		w.target.queue("q", core.Properties{DetectDuplicates: true})
		b, door := w.start(Spec{Remote: "q"})
		in := w.target.open("q")
		for round := range rounds {
			door.setShut(true)
			b.awaitState(Retrying, "")
			w.source.send("q", letters(round*each, (round+1)*each)...)
			moved := b.awaitState(Retrying, "").Moved
			door.setShut(false)
			b.await(func(s Status) bool { return s.Moved > moved })
		}
		w.source.send("q", letter(0, 1), letter(rounds*each, 1), letter(rounds*each, 1), letter(rounds*each+1, 1))
		in.expect(0, rounds*each+2)
	})
}

func TestStoppingDoublesNothing(t *testing.T) {
	eachWay(t, func(_ *testing.T, w way) {
		const count = 3 * window
		w.source.send("q", letters(0, count)...)
		b, _ := w.start(Spec{Remote: "q"})
		b.await(func(s Status) bool { return s.Moved > 0 })
		b.manager.Close()
		w.start(Spec{Remote: "q"})
		w.target.open("q").expect(0, count)
	})
}

func TestSourceTopicIsKeptWhileTheBridgeIsDown(t *testing.T) {
	eachWay(t, func(_ *testing.T, w way) {
		spec := Spec{Remote: "topic://t", Local: "topic://t"}
		b, _ := w.start(spec)
		b.awaitState(Running, "")
		b.manager.Close()
		w.source.send("topic://t", letters(0, 3)...)
		in := w.target.open("topic://t")
		w.start(spec)
		in.expect(0, 3)
	})
}

// bothWays joins a name on two brokers in both directions.
func bothWays(local, remote *broker, scheme, name string) (in, out running) {
	url := remote.listen(scheme, doorOptions{}).url
	m := local.manage(Options{Declared: []Spec{{Name: "b", Mode: Pull, URL: url, Remote: name}, {Name: "out", Mode: Push, URL: url, Remote: name}}})
	in, out = running{local.t, m, "b"}, running{local.t, m, "out"}
	in.awaitState(Running, "")
	out.awaitState(Running, "")
	return in, out
}

func TestLoops(t *testing.T) {
	for _, scheme := range []string{"amqp", "stomp"} {
		t.Run(scheme, func(t *testing.T) {
			local, remote := newBroker(t), newBroker(t)
			in, out := bothWays(local, remote, scheme, "topic://t")
			local.send("topic://t", letters(0, 2)...)
			remote.send("topic://t", letters(2, 5)...)
			in.awaitCounts(Counts{Moved: 3, Echoes: 2})
			out.awaitCounts(Counts{Moved: 2, Echoes: 3})

			// A queue's message has no other copy, so it is kept.
			local, remote = newBroker(t), newBroker(t)
			bothWays(local, remote, scheme, "q")
			local.send("q", letter(0, 1))
			wantAside(t, local.open("bridge.b.refused").expect(0, 1), reasonLoop, "")
			remote.send("q", letter(1, 1))
			wantAside(t, local.open("q/$DeadLetterQueue").expect(1, 2), reasonLoop, "")
		})
	}
}

func TestChainOfBridgesIsNotALoop(t *testing.T) {
	local, remote := newBroker(t), newBroker(t)
	amqpURL, stompURL := remote.url, remote.listen("stomp", doorOptions{}).url
	local.manage(Options{Declared: []Spec{
		{Name: "1", Mode: Push, URL: stompURL, Local: "a", Remote: "b"}, {Name: "2", Mode: Pull, URL: amqpURL, Remote: "b", Local: "c"},
		{Name: "3", Mode: Push, URL: stompURL, Local: "c", Remote: "d"}, {Name: "4", Mode: Pull, URL: stompURL, Remote: "d", Local: "e"},
	}})
	local.send("a", letter(0, 1))
	if trail, _ := local.open("e").expect(0, 1).Annotation(trailAnnotation).Text(); bytes.Count(trail, []byte(",")) != 3 {
		t.Errorf("four bridges left the trail %s", trail)
	}
}

func TestCopyTakesEachMessageOnceAndLeavesTheQueue(t *testing.T) {
	for _, kind := range []string{"amqp", "stomp", "service-bus"} {
		t.Run(kind, func(t *testing.T) {
			const count = window + 10
			local, remote := newBroker(t), newBroker(t)
			source := remote.queue("q", core.Properties{MaxDeliveryCount: 1})
			nameless := (&message.Draft{BodyType: encoding.DescValue, Body: encoding.String("same")}).Append(nil)
			remote.send("q", append(letters(0, count), nameless, nameless)...)
			door := remote.listen(strings.Replace(kind, "service-bus", "amqp", 1), doorOptions{})
			spec := Spec{Mode: Copy, URL: door.url, Remote: "q"}
			if kind == "service-bus" {
				spec.URL, spec.ConnectionString = "", emulator(door)
			}
			b, copies := local.bridge(spec), local.open("q")
			copies.expect(0, count)
			copies.next()
			copies.next()
			door.setShut(true)
			b.awaitState(Retrying, "")
			remote.send("q", letter(count, 1))
			door.setShut(false)
			copies.expect(count, count+1)
			b.awaitCounts(Counts{Moved: count + 3})
			if info := source.Info(); info.Active != count+3 || remote.open("q").expect(0, 1).Header.DeliveryCount != 0 {
				t.Errorf("%+v", info)
			}
		})
	}
}

func TestLedgerForgetsWhatHasLeftTheQueue(t *testing.T) {
	var l ledger
	news := l.filter(nil).(*news)
	gone, staying := news.identify(letter(0, 1)), news.identify(letter(1, 1))
	l.meet(gone)
	for range forgetAfter + 1 {
		l.filter(nil)
		l.meet(staying)
		l.endPass()
	}
	if _, kept := l.entries[staying]; !kept || len(l.entries) != 1 {
		t.Errorf("%+v", l)
	}
}

func emulator(d *door) string {
	return fmt.Sprintf("Endpoint=sb://%s;SharedAccessKeyName=bridge;SharedAccessKey=%s;UseDevelopmentEmulator=true", strings.TrimPrefix(d.url, "amqp://"), secret)
}

func guarded(t *testing.T) (o doorOptions, ca string) {
	web := httptest.NewTLSServer(nil) // for its certificate
	t.Cleanup(web.Close)
	return doorOptions{
		authority: auth.New(auth.Options{Keys: []core.Key{{Name: "bridge", Primary: secret, Rights: core.RightSend | core.RightListen}}}),
		tls:       &tls.Config{Certificates: web.TLS.Certificates},
	}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))
}

func TestTLSAndLogin(t *testing.T) {
	options, ca := guarded(t)
	eachWay(t, func(_ *testing.T, w way) {
		spec := Spec{Mode: w.mode, URL: w.remote.listen(w.scheme+"s", options).url, User: "bridge", Password: secret, Remote: "q"}
		w.source.send("q", letter(0, 1))
		w.local.bridge(spec).awaitState(Retrying, "certificate")
		spec.CA, spec.Password = ca, "wrong"
		w.local.bridge(spec).await(func(s Status) bool { return s.State == Retrying && !strings.Contains(s.Error, "certificate") })
		spec.Password = secret
		w.local.bridge(spec)
		w.target.open("q").expect(0, 1)
	})
}

func TestClientCertificate(t *testing.T) {
	options, ca := guarded(t)
	options.authority, options.tls.ClientAuth = nil, tls.RequireAnyClientCert
	key, err := x509.MarshalPKCS8PrivateKey(options.tls.Certificates[0].PrivateKey)
	check(t, err)
	local := newBroker(t)
	spec := Spec{Mode: Pull, URL: newBroker(t).listen("amqps", options).url, CA: ca, Remote: "q"}
	local.bridge(spec).awaitState(Retrying, "")
	spec.Certificate, spec.Key = ca, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	local.bridge(spec).awaitState(Running, "")
}

func TestServiceBusTopicByConnectionString(t *testing.T) {
	options, ca := guarded(t)
	local, remote := newBroker(t), newBroker(t)
	for _, d := range []core.Definition{{Kind: core.KindTopic, Name: "t"}, {Kind: core.KindSubscription, Topic: "t", Name: "audit"}} {
		_, err := remote.core.Create(d)
		check(t, err)
	}
	text := fmt.Sprintf("Endpoint=sb://%s/;SharedAccessKeyName=bridge;SharedAccessKey=%s", strings.TrimPrefix(remote.listen("amqps", options).url, "amqps://"), secret)
	local.bridge(Spec{Mode: Push, ConnectionString: text, CA: ca, Local: "out", Remote: "topic://t"})
	local.bridge(Spec{Mode: Pull, ConnectionString: text, CA: ca, Remote: "topic://t", Subscription: "audit", Local: "in"})
	local.send("out", letters(0, 3)...)
	local.open("in").expect(0, 3)
}

func TestDelayInAnAnnotationIsNotServedAgain(t *testing.T) {
	delay := []message.Entry{{Key: "x-opt-delivery-delay", Value: encoding.AppendLong(nil, 1)}}
	for _, mode := range []Mode{Pull, Push} {
		w := newWay(t, "amqp", mode)
		w.source.send("q", append((&message.Draft{Annotations: delay}).Append(nil), letter(0, 1)...))
		w.start(Spec{Remote: "q"})
		if m := w.target.open("q").expect(0, 1); m.Annotation(delay[0].Key) != nil {
			t.Errorf("%s: got %q", mode, m.Raw)
		}
	}
}
