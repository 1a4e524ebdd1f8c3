package main

import (
	"cmp"
	"os"

	"github.com/spf13/pflag"

	"github.com/busbar-mq/busbar/migrate"
	"github.com/busbar-mq/busbar/server"
	"github.com/busbar-mq/busbar/server/config"
)

// defaultListeners are the ports that clients try unless told otherwise: those of AMQP,
// AMQP over TLS, STOMP, and the HTTP side of the Service Bus emulator.
var defaultListeners = []string{"127.0.0.1:5672", "127.0.0.1:5671", "127.0.0.1:61613", "127.0.0.1:5300"}

const allowAnonymousUsage = "serve addresses other than loopback with no users or keys configured"

type serveFlags struct {
	folderFlags
	testing                                 testingFlags
	cluster                                 clusterFlags
	enforce                                 bool
	listen                                  []string
	config, cpuProfile, logLevel, logFormat string
	memory, allowAnonymous, emulator, pprof bool
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.listen, "listen", defaultListeners, "serve on `HOST:PORT`; repeat it or use commas; port 0 picks a free one")
	f.folderFlags.register(flags)
	flags.BoolVar(&f.memory, "memory", false, "keep messages in memory, and nothing after stopping")
	flags.StringVar(&f.config, "config", "", "read settings, users, keys and entities from `FILE`: YAML, or the Service Bus emulator's Config.json")
	flags.BoolVar(&f.allowAnonymous, "allow-anonymous", false, allowAnonymousUsage)
	flags.BoolVar(&f.emulator, "emulator", false, "stand in for Microsoft's Service Bus emulator: in memory, on every interface, admitting anyone")
	f.cluster.register(flags)
	flags.String("target", "", "record what clients do that would break on `BROKER`: servicebus-premium or servicebus-standard")
	flags.BoolVar(&f.enforce, "enforce", false, "also behave like the target")
	f.testing.register(flags)
	flags.StringVar(&f.logLevel, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
	flags.StringVar(&f.logFormat, "log-format", "text", "write the log as `FORMAT`: text or json")
	flags.BoolVar(&f.pprof, "pprof", false, "serve Go's profiles at /debug/pprof/ to those who may manage the broker")
	flags.StringVar(&f.cpuProfile, "cpu-profile", "", "write a CPU profile to `FILE` on stopping")
	flags.Lookup("cpu-profile").Hidden = true
}

// options reads the configuration file, if there is one, and lays the flags over it. The
// result's Config.Process holds what is in force.
func (f *serveFlags) options(flags *pflag.FlagSet) (o server.Options, err error) {
	// An unset shell variable must not drop the users or the folder unnoticed.
	switch {
	case len(f.listen) == 0:
		return o, usagef("--listen is empty")
	case f.data == "":
		return o, usagef("--data is empty")
	case f.config == "" && flags.Changed("config"):
		return o, usagef("--config is empty")
	}
	if f.config == "" && f.emulator {
		f.config = mountedEmulatorConfig()
	}
	if f.config != "" {
		if o.Config, err = config.Load(f.config); err != nil {
			return o, err
		}
	}
	p := &o.Config.Process
	if err := f.overrule(p, flags); err != nil {
		return o, err
	}

	if flags.Changed("enforce") {
		o.Config.Enforce = f.enforce
	}
	if err := chooseByFlag(&o.Config.Target, flags.Lookup("target"), migrate.Targets); err != nil {
		return o, err
	}
	if err := f.testing.apply(&o, flags); err != nil {
		return o, err
	}

	o.Listen, o.AllowAnonymous, o.DataDir = p.Listen, p.AllowAnonymous, cmp.Or(p.Data, f.data)
	o.Cluster = p.Cluster
	o.TLSDir = cmp.Or(f.tls, server.DefaultTLSDir(o.DataDir))
	switch {
	case o.Listen != nil:
	case f.emulator:
		if o.Listen, o.ListenIfPossible, err = emulatorListeners(os.Getenv(emulatorPortVariable)); err != nil {
			return o, err
		}
	default:
		o.Listen = defaultListeners
	}

	dataTyped, memoryTyped := onCommandLine(flags, "data"), onCommandLine(flags, "memory")
	if f.memory && flags.Changed("data") && dataTyped == memoryTyped {
		return o, usagef("give either --data (BUSBAR_DATA) or --memory (BUSBAR_MEMORY), not both")
	}
	if f.memory && !dataTyped || f.emulator && p.Data == "" && !flags.Changed("memory") {
		o.DataDir = ""
	}
	return o, nil
}

// overrule replaces the file's settings by those that were given as flags or variables.
func (f *serveFlags) overrule(p *config.Process, flags *pflag.FlagSet) error {
	if flags.Changed("listen") {
		p.Listen = f.listen
	}
	if flags.Changed("data") {
		p.Data = f.data
	}
	if p.AllowAnonymous = p.AllowAnonymous || f.emulator; flags.Changed("allow-anonymous") {
		p.AllowAnonymous = f.allowAnonymous
	}
	if flags.Changed("pprof") {
		p.Pprof = f.pprof
	}
	return cmp.Or(f.cluster.overrule(&p.Cluster, flags), chooseByFlag(&p.LogLevel, flags.Lookup("log-level"), config.LogLevels), chooseByFlag(&p.LogJSON, flags.Lookup("log-format"), config.LogFormats))
}

const defaultDataDir = "./busbar-data"

// folderFlags are shared by serve and cert, so that both find the same authority.
type folderFlags struct {
	data, tls string
}

func (f *folderFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.data, "data", defaultDataDir, "the broker keeps its messages in the folder `DIR`")
	flags.StringVar(&f.tls, "tls-dir", "", "the local certificate authority is in the folder `DIR` (default tls in the data folder)")
}

func (f *folderFlags) tlsDir() string {
	return cmp.Or(f.tls, server.DefaultTLSDir(f.data))
}
