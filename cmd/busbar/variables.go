package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// fromVariable is the annotation of a flag whose value came from the environment.
const fromVariable = "from-variable"

// applyVariables gives each flag that is not on the command line the value of its variable.
func applyVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := "BUSBAR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if err != nil || value == "" || flag.Name == "help" || overruled(flags, flag) {
			return
		}
		if err = flags.Set(flag.Name, value); err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
			return
		}
		err = flags.SetAnnotation(flag.Name, fromVariable, []string{variable})
	})
	return err
}

// applyBrokerVariables reads only the variables that say how to reach the broker. One that was
// set for another command, such as BUSBAR_SELECTOR, must not change an entity or a rule.
func applyBrokerVariables(cmd *cobra.Command) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range []string{"url", "ca", "cert", "key"} {
		flags.AddFlag(cmd.Flags().Lookup(name))
	}
	return applyVariables(flags)
}

// overruled reports whether the command line has flag, or a flag that excludes it.
func overruled(flags *pflag.FlagSet, flag *pflag.Flag) bool {
	// This is where MarkFlagsMutuallyExclusive keeps its groups, as names joined by spaces.
	groups := flag.Annotations["cobra_annotation_mutually_exclusive"]
	return flag.Changed || slices.ContainsFunc(strings.Fields(strings.Join(groups, " ")), func(name string) bool {
		return onCommandLine(flags, name)
	})
}

// onCommandLine reports whether the flag was typed, and not just set by its variable.
func onCommandLine(flags *pflag.FlagSet, name string) bool {
	flag := flags.Lookup(name)
	return flag.Changed && flag.Annotations[fromVariable] == nil
}
