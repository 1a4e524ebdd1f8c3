//go:build linux

package main

import (
	"context"
	_ "embed" // for the JMS load
	"fmt"
	"os"
	"slices"

	"github.com/busbar-mq/busbar/interop-tests/peers"
)

//go:embed files/JmsBench.java
var jmsSource string

var jmsProgram = peers.QpidJMS("JmsBench", jmsSource)

// install fetches whatever the run needs before anything is measured.
func (b *bench) install(ctx context.Context) error {
	if err := os.MkdirAll(b.dataRoot, 0o755); err != nil {
		return err
	}
	for _, br := range brokers {
		compared := slices.Contains(b.brokers, br) && b.hasWorkFor(br)
		needed := slices.Contains(b.brokers, busbar) && slices.ContainsFunc(b.workloads, func(w *workload) bool { return w.needs == br })
		if br.install != nil && (compared || needed) {
			if err := br.install(ctx); err != nil {
				return fmt.Errorf("cannot install %s (name brokers and workloads to leave it out): %w", br.name, err)
			}
		}
	}
	if slices.ContainsFunc(b.workloads, func(w *workload) bool { return w.jms }) {
		if err := jmsProgram.Install(ctx); err != nil {
			return fmt.Errorf("cannot install Qpid JMS (name workloads to leave it out): %w", err)
		}
	}
	for _, w := range b.workloads {
		if w.install != nil && slices.Contains(b.brokers, busbar) {
			if err := w.install(ctx); err != nil {
				return fmt.Errorf("cannot install the client of %s (name workloads to leave it out): %w", w.name, err)
			}
		}
	}
	return nil
}
