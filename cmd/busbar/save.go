package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/wal"
)

// fileCommand makes a command that writes the file that is its first argument.
func fileCommand(use, short string, run func(*call) error) *cobra.Command {
	cmd := apiCommand(use, short, run)
	cmd.ValidArgsFunction = nil
	cmd.Flags().Bool("force", false, "replace FILE if it exists")
	return cmd
}

// save writes a file that gets its name only once it is whole, or standard output for "-". It is for a fileCommand.
func (c *call) save(name string, write func(io.Writer) error) error {
	if name == "-" {
		if c.json {
			return usagef("- needs standard output for itself: leave out --json")
		}
		return write(c.cmd.OutOrStdout())
	}
	if existing, err := os.Lstat(name); err == nil && !existing.Mode().IsRegular() {
		return usagef("%s is not a plain file; name one, or - for standard output", name)
	} else if err == nil && !c.isOn("force") {
		return usagef("%s exists; add --force to replace it", name)
	}
	partial, err := os.CreateTemp(filepath.Dir(name), "."+filepath.Base(name)+".partial-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(partial.Name())
	if err = write(partial); err == nil {
		err = partial.Sync()
	}
	if err = cmp.Or(err, partial.Close()); err == nil {
		err = os.Rename(partial.Name(), name)
	}
	if err != nil {
		return err
	}
	return wal.SyncFolderAt(filepath.Dir(name))
}
