//go:build linux

package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/busbar-mq/busbar/interop-tests/peers"
	"github.com/busbar-mq/busbar/interop-tests/soak/load"
)

// broker is "busbar serve" with the load's entities and otherwise its defaults. It keeps its port and folder over restarts.
type broker struct {
	*peers.Server
	binary, store string
}

func newBroker(binary, parent string) (*broker, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	server, err := peers.NewServer("busbar", parent)
	if err != nil {
		return nil, err
	}
	return &broker{server, binary, server.Store()}, peers.WriteFiles(server.Dir, map[string]string{"busbar.yaml": load.Entities})
}

func (b *broker) spawn() error {
	return b.Spawn(nil, b.binary, "serve", "--listen", b.Address, "--data", b.store, "--config", "busbar.yaml", "--pprof")
}

func (b *broker) start(ctx context.Context) error {
	if err := b.spawn(); err != nil {
		return err
	}
	return b.Await(ctx, b.SpeaksAMQP)
}

// kill first makes sure that the broker has not ended by itself, which a restart would hide.
func (b *broker) kill(ctx context.Context) error {
	if _, err := load.Get(ctx, b.Address, "/health"); err != nil {
		return fmt.Errorf("the broker is not healthy: %w: %s", err, peers.Tail(b.Log()))
	}
	b.Kill()
	return nil
}

// command runs a client command of busbar's against the broker, and returns what it printed.
func (b *broker) command(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, b.binary, append(args, "--url", b.URL())...)
	cmd.Env = peers.Environment()
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("busbar %s: %w: %s", args[0], err, peers.Tail(string(output)))
	}
	return string(output), err
}
