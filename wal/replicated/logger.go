package replicated

import (
	"context"
	"fmt"
	"log/slog"
)

// raftLogger passes Raft's commentary on at the debug level: this package logs what an operator needs, by the nodes' names.
type raftLogger struct{ to *slog.Logger }

func (l raftLogger) logf(level slog.Level, format string, args []any) {
	if l.to.Enabled(context.Background(), level) {
		l.to.Log(context.Background(), level, "raft: "+fmt.Sprintf(format, args...))
	}
}

func (raftLogger) Debug(...any)                          {}
func (raftLogger) Debugf(string, ...any)                 {}
func (l raftLogger) Info(args ...any)                    { l.Infof("%s", fmt.Sprint(args...)) }
func (l raftLogger) Infof(format string, args ...any)    { l.logf(slog.LevelDebug, format, args) }
func (l raftLogger) Warning(args ...any)                 { l.Info(args...) }
func (l raftLogger) Warningf(format string, args ...any) { l.Infof(format, args...) }
func (l raftLogger) Error(args ...any)                   { l.Errorf("%s", fmt.Sprint(args...)) }
func (l raftLogger) Errorf(format string, args ...any)   { l.logf(slog.LevelError, format, args) }
func (l raftLogger) Fatal(args ...any)                   { l.Panic(args...) }
func (l raftLogger) Fatalf(format string, args ...any)   { l.Panicf(format, args...) }
func (raftLogger) Panic(args ...any)                     { panic(fmt.Sprint(args...)) }
func (raftLogger) Panicf(format string, args ...any)     { panic(fmt.Sprintf(format, args...)) }
