package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

func newHealthCommand() *cobra.Command {
	var (
		address, url string
		timeout      time.Duration
	)
	cmd := &cobra.Command{
		Use:   "health",
		Short: "Exit with 0 if a broker is healthy, and 1 if not",
		Long:  "Ask a broker's /health, which needs no login and no TLS. It is meant for a container's health check.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An address beats a URL, except that a flag beats a variable.
			flags := cmd.Flags()
			if url != "" && !onCommandLine(flags, "address") && (onCommandLine(flags, "url") || !flags.Changed("address")) {
				u, err := api.ParseURL(url)
				if err != nil {
					return fmt.Errorf("--url or BUSBAR_URL: %w", err)
				}
				address = u.Host
			}
			if _, _, err := net.SplitHostPort(address); err != nil {
				return fmt.Errorf("--address must be HOST:PORT, such as 127.0.0.1:5672: %w", err)
			}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, "http://"+address+"/health", nil)
			if err != nil {
				return err
			}
			// A transport of its own ignores the proxy variables that containers often inherit.
			reply, err := (&http.Client{Transport: &http.Transport{}, Timeout: timeout}).Do(request)
			if err != nil {
				return fmt.Errorf("no broker answers at %s: %w", address, errors.Unwrap(err)) // without the URL
			}
			defer reply.Body.Close()
			if reply.StatusCode != http.StatusOK {
				return fmt.Errorf("the broker at %s is not healthy: %s", address, reply.Status)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "healthy")
			return err
		},
	}
	cmd.Flags().StringVar(&address, "address", defaultListeners[0], "ask the listener at `HOST:PORT`")
	cmd.Flags().StringVar(&url, "url", "", "without --address, ask at the host and port of this `URL`")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Second, "give up after this long")
	return cmd
}
