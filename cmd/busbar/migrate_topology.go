package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate/topology"
	"github.com/busbar-mq/busbar/migrate/topology/importer"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
	"github.com/busbar-mq/busbar/server/config"
)

func newImportCommand() *cobra.Command {
	var (
		options  importer.Options
		settings []string
	)
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Turn another broker's configuration into Busbar's",
		Long: `Read ActiveMQ's activemq.xml, Artemis's broker.xml, IBM MQ's MQSC, TIBCO EMS's queues.conf,
topics.conf, durables.conf and bridges.conf, or an Azure Resource Manager template and its
parameter file. Write a YAML file for "busbar serve --config", and list all that did not map.

The files of one run belong to one broker. No broker needs to be running.`,
		Example: `  busbar migrate import conf/activemq.xml -o busbar.yaml
  busbar migrate import queues.conf topics.conf durables.conf bridges.conf
  busbar migrate import azuredeploy.json --set environment=test`,
		Args: argumentsAsInUsage,
		// A variable that was set for another command must not change what is read.
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil },
		RunE: func(cmd *cobra.Command, names []string) error {
			options.Values = map[string]string{}
			for _, setting := range settings {
				name, value, found := strings.Cut(setting, "=")
				if options.Values[name] = value; !found {
					return usagef("--set takes NAME=VALUE")
				}
			}
			if err := importer.CheckFormat(options.Format); err != nil {
				return usagef("--from: %v", err)
			}
			return deliverTopology(cmd, newOutput(cmd), func() (topology.Result, error) { return importFiles(names, options) })
		},
	}
	cmd.Flags().StringVar(&options.Format, "from", "", "read the files as `KIND`: activemq, artemis, mqsc, ems or arm (default: as they look)")
	cmd.Flags().StringArrayVar(&settings, "set", nil, "give a template's parameter, or a ${placeholder} in XML, as `NAME=VALUE`")
	cmd.Flags().Bool("json", false, "print the result and the notes as one JSON object")
	addTopologyFlags(cmd)
	return cmd
}

func importFiles(names []string, options importer.Options) (topology.Result, error) {
	files := make([]importer.File, len(names))
	for i, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			return topology.Result{}, err
		}
		files[i] = importer.File{Name: name, Text: text}
	}
	notes := new(topology.Notes)
	t, err := importer.Import(files, options, notes)
	if err != nil {
		return topology.Result{}, err
	}
	return t.Write(config.WriteYAML, notes), nil
}

func newExportCommand() *cobra.Command {
	cmd := apiCommand("export", "Write a running broker's entities for Busbar, Azure or its emulator", func(c *call) error {
		return deliverTopology(c.cmd, c.output, func() (topology.Result, error) { return exportFrom(c) })
	})
	cmd.Long = `Write every queue, topic, subscription and rule that a running broker has, those that clients made
included, and list all that the format cannot hold. For Azure and its emulator, JMS selectors become rules.`
	cmd.Example = `  busbar migrate export -o busbar.yaml
  busbar migrate export --format bicep -o main.bicep`
	cmd.Flags().String("format", "yaml", "write `FORMAT`: yaml, emulator (its Config.json) or bicep")
	cmd.Flags().Bool("secrets", false, "put the keys of queues and topics in the YAML")
	addTopologyFlags(cmd)
	return cmd
}

func exportFrom(c *call) (result topology.Result, err error) {
	query := url.Values{"format": {c.text("format")}, "secrets": {c.text("secrets")}}
	// It has no time limit, as a large broker takes a while.
	reply, err := c.client.Call(c.cmd.Context(), api.Request{Path: []string{"export"}, Query: query})
	if err == nil {
		err = json.Unmarshal(reply, &result)
	}
	return result, interruptedOr(c.cmd.Context(), err)
}

func addTopologyFlags(cmd *cobra.Command) {
	cmd.Flags().StringP("output", "o", "", "write to `FILE`, not to standard output")
	cmd.Flags().Bool("force", false, "replace that file if it exists")
	cmd.Flags().Bool("strict", false, "exit with 1 if anything was left out or changed")
}

// deliverTopology writes a result where the flags say, and its notes to standard error.
func deliverTopology(cmd *cobra.Command, o *output, produce func() (topology.Result, error)) error {
	flag := func(name string) string { return cmd.Flag(name).Value.String() }
	file := flag("output")
	if _, err := os.Lstat(file); err == nil && flag("force") != "true" {
		return usagef("%s exists; add --force to replace it", file)
	}
	result, err := produce()
	if err != nil {
		return err
	}
	if file != "" {
		if err := writeTopology(file, result.Text, cmd.Flag("secrets") != nil && flag("secrets") == "true"); err != nil {
			return err
		}
	}
	if o.json {
		err = o.result(result, "")
	} else if file == "" {
		_, err = o.out.WriteString(result.Text)
	}
	if err = o.close(err); err != nil {
		return err
	}
	counts := map[topology.Level]int{}
	for _, note := range result.Notes {
		o.note("%s: %s: %s", placesOf(note), note.Level, note.Text)
		counts[note.Level] += len(note.Places)
	}
	o.note("queues %d, topics %d, subscriptions %d; left out %d, changed %d, ignored %d",
		result.Queues, result.Topics, result.Subscriptions, counts[topology.LeftOut], counts[topology.Changed], counts[topology.Ignored])
	if flag("strict") == "true" && counts[topology.LeftOut]+counts[topology.Changed] > 0 {
		return failure{exitFailed, errors.New("not everything was carried over as it is")}
	}
	return nil
}

func writeTopology(name, text string, private bool) error {
	mode := os.FileMode(0o666)
	if private {
		// A file that is there already would keep its mode.
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
			if err := os.Remove(name); err != nil {
				return err
			}
		}
		mode = 0o600
	}
	return os.WriteFile(name, []byte(text), mode)
}

// placesOf names each file once. It cuts the list short only for what does not matter.
func placesOf(note topology.Note) string {
	const mostIgnored = 10
	var text strings.Builder
	for i, place := range note.Places {
		switch {
		case i == mostIgnored && note.Level == topology.Ignored:
			return fmt.Sprintf("%s and %d more (--json has all)", text.String(), len(note.Places)-i)
		case i == 0:
			text.WriteString(place.String())
		case place.Line > 0 && place.File == note.Places[i-1].File:
			text.WriteString("," + strconv.Itoa(place.Line))
		default:
			text.WriteString(", " + place.String())
		}
	}
	return text.String()
}
