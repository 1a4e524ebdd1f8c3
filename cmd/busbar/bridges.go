package main

import (
	"strings"

	"github.com/spf13/cobra"
)

var bridges = &resource{
	noun: "bridge", collection: "bridges", about: "Manage bridges to other brokers",
	columns: []column{
		textColumn("NAME", "name"), textColumn("MODE", "mode"), textColumn("LOCAL", "local"), textColumn("URL", "url"), textColumn("REMOTE", "remote"),
		textColumn("STATE", "state"), countColumn("MOVED", "moved"), countColumn("SET ASIDE", "setAside"), textColumn("ERROR", "error").abridged(),
	},
	settings: bridgeSettings,
	example:  `  busbar bridge create orders-in --mode pull --remote-url amqps://old.example.com --remote orders --user busbar --password -`,
}

// origin says where a bridge's setting is taken from.
type origin int

const (
	asTyped origin = iota
	secret         // as typed, or - for standard input, which process listings do not show
	inFile
)

// bridgeFlags are named as in the configuration file, but with "remote-" where they could be taken for brokerFlags.
var bridgeFlags = []struct {
	name   string
	origin origin
	help   string
}{
	{"mode", asTyped, "the `MODE`: pull, push or copy"},
	{"remote-url", asTyped, "the other broker's `URL`, with the scheme amqp, amqps, stomp or stomps"},
	{"user", asTyped, "the `NAME` to log in there with"},
	{"password", secret, "its `PASSWORD`; - reads standard input"},
	{"connection-string", secret, "a Service Bus namespace's `TEXT`, in place of URL and login; - reads standard input"},
	{"remote", asTyped, "the `NAME` of the queue there, or topic://NAME (default as --local)"},
	{"local", asTyped, "the `NAME` of the queue here, or topic://NAME (default as --remote)"},
	{"selector", asTyped, "take only messages that match this JMS `SELECTOR`"},
	{"subscription", asTyped, "the `NAME` of a source topic's durable subscription (default the bridge's)"},
	{"client-id", asTyped, "the `ID` that owns that subscription on the other broker"},
	{"id-property", asTyped, "a pushed message also carries its ID in the property `NAME`"},
	{"virtual-host", asTyped, "the `HOST` that AMQP or STOMP asks for"},
	{"remote-ca", inFile, "trust the authorities in the PEM `FILE` for the other broker"},
	{"remote-certificate", inFile, "a client certificate for the other broker, in a PEM `FILE`"},
	{"remote-key", inFile, "its private key, in a PEM `FILE`"},
}

func bridgeSettings(cmd *cobra.Command, _ bool) func(*call, object) error {
	for _, flag := range bridgeFlags {
		cmd.Flags().String(flag.name, "", flag.help)
	}
	completeFlag(cmd, "mode", "pull", "push", "copy")
	return func(c *call, body object) (err error) {
		if !c.given("remote-url") && !c.given("connection-string") {
			return usagef("name the other broker with --remote-url or --connection-string; --url is the broker that runs the bridge")
		}
		for _, flag := range bridgeFlags {
			if !c.given(flag.name) {
				continue
			}
			value := c.text(flag.name)
			if flag.origin == inFile || flag.origin == secret && value == "-" {
				if value, err = c.readFile(flag.name); err != nil {
					return err
				}
				value = strings.TrimRight(value, "\r\n")
			}
			body[camelCase(strings.TrimPrefix(flag.name, "remote-"))] = value
		}
		return nil
	}
}

func newBridgeCommand() *cobra.Command {
	list := apiCommand("list", "List bridges", func(c *call) error { return c.listWhole(bridges.path(nil), bridges.columns) })
	return newFamily(bridges.noun, bridges.about, bridges.createCommand(), list, bridges.showCommand(), bridges.deleteCommand())
}
