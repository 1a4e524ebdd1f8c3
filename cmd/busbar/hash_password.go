package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/busbar-mq/busbar/protocols/auth"
)

func newHashPasswordCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hash-password",
		Short: "Print the hash of a password, for the configuration file",
		Long:  "Read a password from the terminal or from standard input, and print its bcrypt hash.",
		Args: func(_ *cobra.Command, args []string) error {
			// cobra.NoArgs would quote the argument, which is likely the password.
			if len(args) > 0 {
				return errors.New("hash-password takes no arguments: it reads the password from the terminal or standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			password, err := readPassword(cmd.Context(), cmd.InOrStdin(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			hash, err := auth.Hash(password)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), hash)
			return err
		},
	}
}

func readPassword(ctx context.Context, in io.Reader, prompts io.Writer) ([]byte, error) {
	read := func() ([]byte, error) { return readPipedPassword(in) }
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		terminal := int(file.Fd())
		state, err := term.GetState(terminal)
		if err != nil {
			return nil, err
		}
		// Ctrl-C must not leave the terminal with its echo off.
		defer func() { _ = term.Restore(terminal, state) }()
		read = func() ([]byte, error) { return askForPassword(terminal, prompts) }
	}
	return abandonable(ctx, read)
}

func askForPassword(terminal int, prompts io.Writer) ([]byte, error) {
	var answers [2][]byte
	for i, prompt := range []string{"Password: ", "Once more: "} {
		fmt.Fprint(prompts, prompt)
		answer, err := term.ReadPassword(terminal)
		fmt.Fprintln(prompts)
		if err != nil {
			return nil, fmt.Errorf("cannot read the password: %w", err)
		}
		answers[i] = answer
	}
	if !bytes.Equal(answers[0], answers[1]) {
		return nil, errors.New("the two passwords differ")
	}
	return answers[0], nil
}

func readPipedPassword(in io.Reader) ([]byte, error) {
	const farMoreThanAPassword = 4096
	input, err := io.ReadAll(io.LimitReader(in, farMoreThanAPassword))
	if err != nil {
		return nil, fmt.Errorf("cannot read the password: %w", err)
	}
	password := bytes.TrimRight(input, "\r\n")
	// SASL PLAIN separates its fields with NUL, so no client could send one.
	if bytes.ContainsAny(password, "\r\n\x00") {
		return nil, errors.New("the password must be one line of UTF-8 text")
	}
	return password, nil
}
