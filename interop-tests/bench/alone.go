//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

const (
	backlogQueue = "backlog"
	idleTime     = 2 * time.Second
	// Disk use is taken as final once it has not changed for settleTime.
	settleTime  = 10 * time.Second
	settleLimit = time.Minute
)

// figure is one line of the result of a workload that only Busbar runs.
type figure struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func empty(ctx context.Context, b *bench) ([]figure, error) {
	s, err := b.newServer(busbar)
	if err != nil {
		return nil, err
	}
	defer s.Remove()
	started := time.Now()
	if err := b.startHealthy(ctx, s); err != nil {
		return nil, err
	}
	ready := time.Since(started)
	time.Sleep(idleTime)
	return []figure{
		{"Time until /health is 200", milliseconds(ready)},
		{"Resident memory when idle", megabytes(takeSample(s.pids()).resident)},
		{"Disk", megabytes(peers.DiskUse(s.Store()))},
	}, nil
}

func backlog(defaultCount int64, size int) func(context.Context, *bench) ([]figure, error) {
	return func(ctx context.Context, b *bench) ([]figure, error) {
		s, err := b.newServer(busbar)
		if err != nil {
			return nil, err
		}
		defer s.Remove()
		run := backlogRun{bench: b, server: s, count: cmp.Or(b.count, defaultCount), size: size}
		run.add("Messages", thousands(float64(run.count)))
		err = run.all(ctx)
		return run.figures, err
	}
}

type backlogRun struct {
	bench   *bench
	server  *server
	count   int64
	size    int
	figures []figure
}

func (r *backlogRun) add(name, value string) { r.figures = append(r.figures, figure{name, value}) }

func (r *backlogRun) all(ctx context.Context) error {
	if err := r.bench.startHealthy(ctx, r.server); err != nil {
		return err
	}
	if err := r.load(ctx, "Fill", "--consumers=0"); err != nil {
		return err
	}
	r.add("Disk when full", megabytes(peers.DiskUse(r.server.Store())))

	r.server.Kill()
	restarted := time.Now()
	if err := r.bench.startHealthy(ctx, r.server); err != nil {
		return err
	}
	r.add("After kill -9, time until /health is 200", milliseconds(time.Since(restarted)))
	served, err := r.firstMessage(ctx)
	if err != nil {
		return fmt.Errorf("after the restart: %w", err)
	}
	r.add("After kill -9, time until the first message", milliseconds(served.Sub(restarted)))

	if err := r.load(ctx, "Drain", "--producers=0"); err != nil {
		return err
	}
	bytes, after := settledDiskUse(ctx, r.server.Store())
	r.add("Disk when drained", fmt.Sprintf("%s, after %.0f s", megabytes(bytes), after.Seconds()))
	return context.Cause(ctx)
}

func (r *backlogRun) load(ctx context.Context, phase, mode string) error {
	result, err := runLoad(ctx, r.bench.perfCommand(r.server, backlogQueue, mode, "--count", fmt.Sprint(r.count), "--size", fmt.Sprint(r.size)))
	if err != nil {
		return fmt.Errorf("%s: %w", phase, err)
	}
	peak, err := peers.PeakMemory(r.server.PIDs()[0])
	if err != nil {
		return err
	}
	r.add(phase+", messages a second", thousands(result.Rate))
	r.add(phase+", peak resident memory", megabytes(peak))
	return nil
}

// firstMessage returns when a message came, and gives it back for the drain.
func (r *backlogRun) firstMessage(ctx context.Context) (at time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, peers.StartTimeout)
	defer cancel()
	conn, err := client.Dial(ctx, r.server.URL())
	if err != nil {
		return at, err
	}
	defer conn.Abort()
	receiver, err := conn.NewReceiver(ctx, client.Destination{Address: backlogQueue}, client.ReceiverOptions{Prefetch: 1})
	if err != nil {
		return at, err
	}
	batch, err := receiver.Receive(ctx)
	if err != nil {
		return at, err
	}
	at = time.Now()
	receiver.Release(batch...)
	return at, conn.Close(ctx)
}

// settledDiskUse returns the final disk use, and how long it took to get there.
func settledDiskUse(ctx context.Context, dir string) (bytes int64, after time.Duration) {
	bytes = peers.DiskUse(dir)
	for start := time.Now(); ctx.Err() == nil && time.Since(start) < min(after+settleTime, settleLimit); {
		time.Sleep(250 * time.Millisecond)
		if now := peers.DiskUse(dir); now != bytes {
			bytes, after = now, time.Since(start)
		}
	}
	return bytes, after
}

func (b *bench) startHealthy(ctx context.Context, s *server) error {
	if err := s.broker.launch(ctx, b, s); err != nil {
		return err
	}
	return s.Await(ctx, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.Address+"/health", nil)
		if err != nil {
			return err
		}
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("/health answers %s", response.Status)
		}
		return nil
	})
}
