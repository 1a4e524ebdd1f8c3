package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/server"
	"github.com/busbar-mq/busbar/wal"
)

// folderCommand returns a command on a data folder, whose run reports its reading to a progress line.
func folderCommand(use, short string, run func(*cobra.Command, server.Folder, *progress) error) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: use, Short: short, Args: argumentsAsInUsage,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return usagef("--data is empty")
			}
			bar := newProgress(cmd, formatBytes)
			defer bar.erase()
			return run(cmd, server.Folder{Dir: dir, Progress: func(bytes int) { bar.set(bar.done + int64(bytes)) }}, bar)
		},
	}
	cmd.Flags().StringVar(&dir, "data", defaultDataDir, "the data folder `DIR`, on which no broker may be running")
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func newCheckCommand() *cobra.Command {
	cmd := folderCommand("check", "Verify a data folder, without changing it", func(cmd *cobra.Command, folder server.Folder, bar *progress) error {
		report, err := folder.Check(cmd.Context())
		if bar.erase(); is[*wal.DamageError](err) { // to what says whose folder it is
			return failure{exitDamaged, err}
		} else if err != nil {
			return err
		}
		out := newOutput(cmd)
		out.damage(report)
		if len(report.Damage) == 0 {
			return out.close(out.result(report, "%s is sound, with %s", folder.Dir, holds(report)))
		}
		if err := out.close(out.result(report, "a repair would leave %s", holds(report))); err != nil {
			return err
		}
		return failure{exitDamaged, errors.New(folder.Dir + " is damaged in " + plural(len(report.Damage), "place") + `; "busbar repair" saves the rest`)}
	})
	cmd.Long = `Read every message, index page, session state and duplicate history in a data folder, and its other files.
List each damaged place by file and offset, with what "busbar repair" would lose by it.

The exit status is 0 if the folder is sound, and 6 if it is damaged.`
	return cmd
}

func newRepairCommand() *cobra.Command {
	var keep string
	cmd := folderCommand("repair", "Salvage a damaged data folder, and keep the original", func(cmd *cobra.Command, folder server.Folder, bar *progress) error {
		report, original, err := folder.Repair(cmd.Context(), keep)
		if bar.erase(); err != nil {
			return err
		}
		out := newOutput(cmd)
		out.damage(report)
		result := struct {
			*core.Report
			Original string `json:"original,omitempty"`
		}{report, original}
		if original == "" {
			return out.close(out.result(result, "%s is sound, with %s; nothing was changed", folder.Dir, holds(report)))
		}
		return out.close(out.result(result, "repaired %s, which has %s; the original is in %s", folder.Dir, holds(report), original))
	})
	cmd.Long = `Copy a damaged data folder, mend it so that a broker starts on it, and list what was lost.

Messages that were settled, and entities that were deleted, can come back: the list says when.
"busbar check" shows the same list beforehand. A sound folder is left alone.`
	cmd.Flags().StringVar(&keep, "keep", "", "the new folder `DIR` for the original (default before-repair-N inside the data folder)")
	return cmd
}

// damage lists a report's findings for people.
func (o *output) damage(report *core.Report) {
	if o.json {
		return
	}
	for _, damage := range report.Damage {
		o.line("%s, offset %d: %s", damage.File, damage.Offset, damage.Reason)
		for _, effect := range damage.Effects {
			o.line("  %s", effect.Text)
		}
		if len(damage.Effects) == 0 {
			o.line("  nothing is lost by this")
		}
	}
	if torn := report.Torn; torn != nil {
		o.line("%s, offset %d: %s, as after a power cut; this is no damage, and a start or a repair saves it aside", torn.File, torn.Offset, torn.Reason)
	}
}

func holds(report *core.Report) string {
	entities := fmt.Sprint(report.Entities, " entities")
	if report.Entities == 1 {
		entities = "1 entity"
	}
	return entities + " and " + plural(report.Messages, "message")
}
