package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	httpprof "net/http/pprof"
	"os"
	"os/signal"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/busbar-mq/busbar/server"
)

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long:  "Run the broker until SIGTERM or SIGINT. SIGHUP reads the configuration file again.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withCPUProfile(f.cpuProfile, func() error { return runBroker(cmd, &f) })
		},
	}
	f.register(cmd.Flags())
	return cmd
}

// runBroker serves until the command's context ends or storage fails.
func runBroker(cmd *cobra.Command, f *serveFlags) error {
	// Untrapped, one that came during a long recovery would end the process.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	options, err := f.options(cmd.Flags())
	if err != nil {
		return err
	}
	process, level := options.Config.Process, new(slog.LevelVar)
	level.Set(process.LogLevel)
	logger := newLogger(cmd.ErrOrStderr(), process.LogJSON, level)
	options.Logger = logger
	if process.Pprof {
		options.Profiles = profiles()
	}
	limitCollector(options)
	broker, err := server.Start(options)
	if err != nil {
		return err
	}
	announce(cmd.OutOrStdout(), broker, f.emulator)

	for {
		select {
		case <-hangUps:
			if err := f.reload(cmd.Flags(), broker, logger, level); err != nil {
				logger.Error("the configuration was not reloaded, and the one before stays in force", "error", err)
			}
		case <-cmd.Context().Done():
			return broker.Close()
		case <-broker.Failed():
			return broker.Close()
		}
	}
}

// limitCollector has garbage collected in time to stay within the memory budget, unless GOMEMLIMIT says otherwise.
func limitCollector(o server.Options) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(o.CollectorLimit())
	}
}

func (f *serveFlags) reload(flags *pflag.FlagSet, broker *server.Server, logger *slog.Logger, level *slog.LevelVar) error {
	if f.config == "" {
		return errors.New("the broker was started without --config")
	}
	fresh, err := f.options(flags)
	if err != nil {
		return err
	}
	result, err := broker.Reload(fresh.Config)
	if err != nil {
		return err
	}
	level.Set(fresh.Config.Process.LogLevel)
	if len(result.NeedRestart) > 0 {
		logger.Warn("some changes take effect only at the next start", "settings", strings.Join(result.NeedRestart, ", "))
	}
	logger.Info("reloaded the configuration", "file", f.config, "closed-connections", result.Closed)
	return nil
}

func announce(stdout io.Writer, broker *server.Server, emulator bool) {
	for _, address := range broker.Addrs() {
		fmt.Fprintf(stdout, "listening on amqp://%s\n", address)
	}
	fmt.Fprintln(stdout, "Service Bus connection string:", cmp.Or(broker.ConnectionString(), "none, until the configuration has keys"))
	if emulator {
		fmt.Fprintln(stdout, emulatorReadyLine)
	}
	fmt.Fprintln(stdout, "busbar is ready")
}

func newLogger(w io.Writer, json bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if json {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// profiles is here because importing net/http/pprof adds routes to the default mux, which
// package server must not do to a program that embeds it.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", httpprof.Index)
	mux.HandleFunc("/debug/pprof/profile", httpprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", httpprof.Trace)
	return mux
}

func withCPUProfile(path string, run func() error) (err error) {
	if path == "" {
		return run()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("cannot write the CPU profile: %w", err)
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return run()
}
