package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/migrate/traffic"
)

// maxExamples keeps a comparison's memory from growing with its files.
const maxExamples = 10_000

func newCompareCommand() *cobra.Command {
	var options traffic.CompareOptions
	cmd := &cobra.Command{
		Use: "compare FILE FILE", Short: "Find the lost, doubled, reordered and changed messages between two files", Args: argumentsAsInUsage,
		Long: `Find how the second file of messages differs from the first.

Messages are matched by entity and message ID, or by body if they have no ID. If each file
has only one entity, its name does not matter. One FILE may be - for standard input.

The exit status is 0 if they are alike, 1 if they differ, and 2 if one cannot be read.`,
		Example: `  busbar migrate compare before.jsonl after.jsonl
  busbar migrate compare sent.jsonl arrived.jsonl --ignore to,creation-time`,
		// No stray variable may hide a difference.
		PersistentPreRun: func(*cobra.Command, []string) {},
		RunE: func(cmd *cobra.Command, args []string) error {
			out := newOutput(cmd)
			return out.close(compare(cmd, out, args, options))
		},
	}
	cmd.Flags().StringSliceVar(&options.Ignore, "ignore", nil, "let the field, annotation or property `NAME` differ, or body, dead-letter or entity; repeat it or use commas")
	cmd.Flags().IntVarP(&options.Examples, "limit", "n", 10, "list at most `N` differences of each kind")
	cmd.Flags().Bool("json", false, "print the result as one JSON object")
	return cmd
}

// lockedWriter lets the readers of both files share one line of progress.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(data)
}

func compare(cmd *cobra.Command, out *output, names []string, o traffic.CompareOptions) error {
	switch {
	case o.Examples < 0 || o.Examples > maxExamples:
		return usagef("--limit must be from 1 to %d, or 0 for the most", maxExamples)
	case names[0] == "-" && names[1] == "-":
		return usagef("only one of the files can be standard input")
	}
	o.Examples = cmp.Or(o.Examples, maxExamples)
	var files [2]*messageFile
	for i, name := range names {
		var err error
		if files[i], err = openMessageFile(name); err != nil {
			return err
		}
		defer files[i].Close()
	}
	bar := newProgress(cmd, formatBytes)
	if files[0].size > 0 && files[1].size > 0 {
		bar.total = files[0].size + files[1].size
	}
	shared := &lockedWriter{to: bar}
	result, err := traffic.Compare(cmd.Context(), files[0].reader(shared), files[1].reader(shared), o)
	if bar.erase(); err == nil && bar.total > 0 {
		err = result.Describe(files[0].reader(nil), files[1].reader(nil), o)
	}
	if err != nil { // its status must not be that of a difference
		return asUsage(interruptedOr(cmd.Context(), err))
	}
	var counts []string
	for _, kind := range traffic.Kinds {
		counts = append(counts, fmt.Sprintf("%d %s", result.Counts[kind], kind))
	}
	for i := 0; i < len(result.Examples) && !out.json; i++ {
		printDifference(out, result.Examples[i], files)
	}
	err = out.result(result, "%s in the first file and %d in the second: %s", countOfMessages(result.First), result.Second, strings.Join(counts, ", "))
	if err == nil && result.Differences() > 0 {
		return errors.New("the files differ")
	}
	return err
}

func printDifference(out *output, d traffic.Difference, files [2]*messageFile) {
	var words []string
	for _, word := range []string{d.Entity, d.MessageID} {
		if word != "" {
			words = append(words, word)
		}
	}
	for i, line := range [...]int64{d.FirstLine, d.SecondLine} {
		if line != 0 {
			words = append(words, fmt.Sprintf("%s:%d", files[i].name, line))
		}
	}
	out.line("%-10s %s", d.Kind, strings.Join(words, "  "))
	for _, change := range d.Changes {
		if change.First == "" && change.Second == "" {
			out.line("%10s %s differs", "", change.Part)
		} else {
			out.line("%10s %s: %s, then %s", "", change.Part, cmp.Or(change.First, "none"), cmp.Or(change.Second, "none"))
		}
	}
}
