package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// argumentsAsInUsage checks the arguments against a usage line such as "show TOPIC [NAME...]".
func argumentsAsInUsage(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	usage := strings.Join(append([]string{cmd.CommandPath()}, names...), " ")
	if len(args) < len(names) && names[len(args)][0] != '[' {
		return fmt.Errorf("%s is missing; write: %s", strings.TrimSuffix(names[len(args)], "..."), usage)
	}
	if len(args) > len(names) && !strings.Contains(cmd.Use, "...") {
		return fmt.Errorf("%q is one argument too many; write: %s (a switch takes a value only after =)", args[len(names)], usage)
	}
	for i, arg := range args {
		// An unset shell variable must not make a request of the whole collection.
		if name := strings.Trim(names[min(i, len(names)-1)], "[.]"); arg == "" {
			return fmt.Errorf("%s is empty", name)
		} else if name != "FILE" && !utf8.ValidString(arg) {
			return fmt.Errorf("%s is not UTF-8: %q", name, arg)
		}
	}
	return nil
}

// needUTF8 refuses text that JSON would change without a word.
func needUTF8(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(flag); kind != "FILE" && !utf8.ValidString(flag.Value.String()) {
			err = usagef("--%s is not UTF-8", flag.Name)
		}
	})
	return err
}

func needDestination(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || args[0] == "" {
		return fmt.Errorf("name a queue or topic, as in: %s orders", cmd.CommandPath())
	}
	return nil
}

// noDetachedPersistence catches "--persistent false", which parses as the opposite and a stray argument.
func noDetachedPersistence(cmd *cobra.Command, args []string) error {
	if persistent, err := cmd.Flags().GetBool("persistent"); !persistent || !onCommandLine(cmd.Flags(), "persistent") {
		return err
	}
	if slices.Contains(args, "false") || slices.Contains(args, "true") {
		return errors.New("write --persistent=false with its equals sign, or leave the flag out for persistent messages")
	}
	return nil
}

func chooseByFlag[T any](setting *T, flag *pflag.Flag, choices map[string]T) error {
	if !flag.Changed {
		return nil
	}
	choice, known := choices[strings.ToLower(flag.Value.String())]
	if !known {
		return usagef("--%s must be one of %s, not %q", flag.Name, strings.Join(slices.Sorted(maps.Keys(choices)), ", "), flag.Value)
	}
	*setting = choice
	return nil
}
