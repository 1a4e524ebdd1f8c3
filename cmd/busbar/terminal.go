package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

var errRawOnTerminal = usagef("--raw does not write to a terminal: redirect the output")

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func addYes(cmd *cobra.Command) { cmd.Flags().BoolP("yes", "y", false, "do not ask first") }

// confirm asks before something that cannot be undone. The action reads on from "this would".
func (c *call) confirm(format string, args ...any) error {
	action := oneLine(fmt.Sprintf(format, args...))
	if c.isOn("yes") {
		return nil
	}
	if !isTerminal(c.cmd.InOrStdin()) {
		return usagef("this would %s; add --yes to go ahead", action)
	}
	fmt.Fprintf(c.errOut, "This will %s. Go ahead? [y/N] ", action)
	answer, err := abandonable(c.cmd.Context(), func() ([]byte, error) { return bufio.NewReader(c.cmd.InOrStdin()).ReadBytes('\n') })
	if errors.Is(err, errInterrupted) {
		fmt.Fprintln(c.errOut)
	}
	if word := strings.ToLower(strings.TrimSpace(string(answer))); word == "y" || word == "yes" {
		return nil
	}
	return errors.New("nothing was changed")
}

// abandonable waits for a read that cannot be interrupted, as one from a terminal, and leaves it behind if ctx ends.
func abandonable(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, errInterrupted
	}
}
