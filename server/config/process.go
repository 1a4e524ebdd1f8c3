package config

import (
	"log/slog"
	"net"
	"strconv"
)

// Process holds the settings that "busbar serve" also takes as flags, which win. A program that
// embeds the broker decides these for itself, in server.Options.
type Process struct {
	// Listen holds HOST:PORT addresses.
	Listen []string
	// Data is the folder that holds messages.
	Data           string
	AllowAnonymous bool
	LogLevel       slog.Level
	// LogJSON writes the log as JSON lines, and not as text.
	LogJSON bool
	// Pprof serves Go's profiles.
	Pprof   bool
	Cluster Cluster
}

// LogLevels names the values of Process.LogLevel.
var LogLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// LogFormats names the values of Process.LogJSON.
var LogFormats = map[string]bool{"text": false, "json": true}

func (p *Process) readLog(n node) error {
	return n.mapping(keys{"level": into(&p.LogLevel, oneOf(LogLevels)), "format": into(&p.LogJSON, oneOf(LogFormats))})
}

func readListeners(n node) ([]string, error) {
	return filledList(n, hostPort, "add an address, or remove the key for the default ones")
}

func hostPort(n node) (string, error) {
	address, err := text(n)
	if err != nil {
		return "", err
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", n.errorf(`expected HOST:PORT, such as 127.0.0.1:5672, ":5672" or "[::1]:5672"`)
	}
	return address, nil
}
