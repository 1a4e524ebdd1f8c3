package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/core/encoding"
	"github.com/busbar-mq/busbar/core/message"
	"github.com/busbar-mq/busbar/server/config"
)

// BenchmarkReset times the API's call on a broker with 100 configured queues. Run it with a -benchtime such as 10x.
func BenchmarkReset(b *testing.B) {
	for _, storage := range []string{"memory", "disk"} {
		for _, backlog := range []int{0, 100_000, 1_000_000} {
			b.Run(fmt.Sprint(storage, "/", backlog), func(b *testing.B) {
				o := Options{TestControls: true}
				if storage == "disk" {
					o.DataDir = b.TempDir()
				}
				for i := range 100 {
					o.Config.Queues = append(o.Config.Queues, config.Entity{Name: fmt.Sprint("q", i)})
				}
				s := StartForTest(b, o)
				for b.Loop() {
					b.StopTimer()
					fillQueue(b, s.broker, "q0", backlog)
					b.StartTimer()
					reply, err := http.Post("http://"+s.Addrs()[0].String()+"/api/test/reset", "application/json", strings.NewReader("{}"))
					if err != nil || reply.StatusCode != http.StatusNoContent {
						b.Fatal(reply, err)
					}
					reply.Body.Close()
				}
			})
		}
	}
}

func fillQueue(b *testing.B, broker *core.Broker, name string, count int) {
	raw := (&message.Draft{BodyType: encoding.DescData, Body: encoding.AppendBinary(nil, make([]byte, 256))}).Append(nil)
	client, sends := broker.Connect("", func() {}), make([]core.Send, 1000)
	for i := range sends {
		sends[i].To = broker.Find(core.KindQueue, name)
		if err := sends[i].Message.Parse(raw); err != nil {
			b.Fatal(err)
		}
	}
	for range count / len(sends) {
		if _, err := client.SendAll(sends); err != nil {
			b.Fatal(err)
		}
		client.Drive(false)
	}
	if err := client.Sync(); err != nil {
		b.Fatal(err)
	}
}
