package operations

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

// Each benchmark is one measurement of a new broker: run them with -benchtime 1x.
const (
	idleCount = 10_000
	idleTime  = 10 * time.Second
)

// usage returns the broker's resident memory in bytes, and the processor time that it has had.
func (b *broker) usage(t testing.TB) (resident float64, processor time.Duration) {
	stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.Cmd.Process.Pid)))(t))
	// Fields are numbered as in proc(5). The third follows the program's name.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	field := func(number int) int { return must(strconv.Atoi(fields[number-3]))(t) }
	const tick = 10 * time.Millisecond
	return float64(field(24) * os.Getpagesize()), time.Duration(field(14)+field(15)) * tick
}

// rest leaves the broker alone, reports the processor time that it takes meanwhile, and returns its memory.
func (b *broker) rest(bench *testing.B) (resident float64) {
	time.Sleep(time.Second) // what the last client asked for is not idle work
	_, before := b.usage(bench)
	time.Sleep(idleTime)
	resident, after := b.usage(bench)
	bench.ReportMetric(0, "ns/op")
	bench.ReportMetric(100*(after-before).Seconds()/idleTime.Seconds(), "%CPU")
	return resident
}

// populate calls add with each number below idleCount, several at a time.
func populate(b *testing.B, add func(int) error) {
	var (
		failures [50]error
		workers  sync.WaitGroup
	)
	for w := range failures {
		workers.Go(func() {
			for i := w; i < idleCount && failures[w] == nil; i += len(failures) {
				failures[w] = add(i)
			}
		})
	}
	workers.Wait()
	check(b, cmp.Or(failures[:]...))
}

// BenchmarkIdleConnections measures logged-in connections that each have one consumer waiting.
func BenchmarkIdleConnections(b *testing.B) {
	for _, name := range []string{"AMQP", "STOMP", "AMQP+TLS", "STOMP+TLS"} {
		b.Run(name, func(b *testing.B) {
			ca := harness.Certify(b, "ca", nil)
			broker := serve(b, tlsSection(b, ca, "")+fmt.Sprintf("users: [{name: app, password-hash: %q}]", hashOf(b, "secret")))
			c := broker.as(b, "app", "secret")
			if strings.HasSuffix(name, "TLS") {
				c = c.secured(ca, nil)
			}
			empty, _ := broker.usage(b)
			populate(b, func(int) error {
				if strings.HasPrefix(name, "AMQP") {
					return amqpRead(c, "q")
				}
				s, err := c.stomp()
				if err != nil {
					return err
				}
				return s.do("SUBSCRIBE", "id:1", "destination:/queue/q")
			})
			b.ReportMetric((broker.rest(b)-empty)/idleCount/1e3, "KB/connection")
		})
	}
}

// BenchmarkIdleQueues measures a whole broker on disk, whose queues have each passed one message.
func BenchmarkIdleQueues(b *testing.B) {
	var declared strings.Builder
	declared.WriteString("queues:\n")
	for i := range idleCount {
		fmt.Fprintf(&declared, "  - name: queue.%d\n", i)
	}
	for name, configuration := range map[string]string{"declared": declared.String(), "made on use": "auto-create: true"} {
		b.Run(name, func(b *testing.B) {
			broker := serveFile(b, harness.WriteConfig(b, configuration), "--listen", "127.0.0.1:0")
			s := must(broker.as(b, "", "").amqp())(b)
			populate(b, func(i int) error {
				queue := fmt.Sprint("queue.", i)
				if err := s.send(queue, "x"); err != nil {
					return err
				}
				return errorOf(s.receive(queue))
			})
			check(b, s.conn.Close())
			b.ReportMetric(broker.rest(b)/1e6, "MB")
		})
	}
}
