package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
	"github.com/busbar-mq/busbar/protocols/amqp/client"
)

// brokerTimeout bounds the wait for a broker to connect, attach or close.
const brokerTimeout = 30 * time.Second

// brokerFlags say how to reach a broker.
type brokerFlags struct {
	url, ca, cert, key string
}

func (f *brokerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "url", "amqp://127.0.0.1:5672", "the broker, as amqp[s]://[user:password@]host[:port]")
	cmd.Flags().StringVar(&f.ca, "ca", "", "for amqps://, trust the authorities in the PEM `FILE` in place of the system's")
	cmd.Flags().StringVar(&f.cert, "cert", "", "for amqps://, show the client certificate in the PEM `FILE`")
	cmd.Flags().StringVar(&f.key, "key", "", "the PEM `FILE` with that certificate's key (default as --cert)")
}

// brokerFlagsOf returns those that a command has registered.
func brokerFlagsOf(cmd *cobra.Command) *brokerFlags {
	text := func(flag string) string { return cmd.Flag(flag).Value.String() }
	return &brokerFlags{url: text("url"), ca: text("ca"), cert: text("cert"), key: text("key")}
}

func (f *brokerFlags) dialer() (client.Dialer, error) {
	config := &tls.Config{}
	if f.ca != "" {
		text, err := os.ReadFile(f.ca)
		if err != nil {
			return client.Dialer{}, usagef("--ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return client.Dialer{}, usagef("--ca: %s holds no PEM certificate", f.ca)
		}
	}
	if f.cert != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, cmp.Or(f.key, f.cert))
		if err != nil {
			return client.Dialer{}, usagef("--cert and --key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	} else if f.key != "" {
		return client.Dialer{}, usagef("--key is the key of a client certificate, and needs --cert")
	}
	return client.Dialer{TLS: config}, nil
}

func (f *brokerFlags) dial(ctx context.Context) (*client.Conn, error) {
	dialer, err := f.dialer()
	if err != nil {
		return nil, err
	}
	return dialer.Dial(ctx, f.url)
}

func (f *brokerFlags) apiClient() (*api.Client, error) {
	dialer, err := f.dialer()
	if err != nil {
		return nil, err
	}
	return api.New(f.url, dialer.TLS)
}

func noAnswer(d time.Duration) error {
	return failure{exitUnreachable, fmt.Errorf("the broker did not answer within %v", d)}
}

func withBrokerTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, brokerTimeout, noAnswer(brokerTimeout))
}
