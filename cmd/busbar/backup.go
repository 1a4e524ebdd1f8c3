package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/busbar-mq/busbar/protocols/admin"
	api "github.com/busbar-mq/busbar/protocols/admin/client"
)

func newBackupCommand() *cobra.Command {
	cmd := fileCommand("backup FILE", "Save a running broker's messages and entities", backUp)
	cmd.Long = `Save all that a running broker had confirmed, as of one moment. Traffic goes on meanwhile.

FILE gets its name only once it is whole; - is standard output. A backup holds
entity keys and the passwords of bridges, but not the configuration file.`
	cmd.Example = `  busbar backup monday.tar
  busbar backup - | zstd > monday.tar.zst`
	return cmd
}

func backUp(c *call) error {
	var size int64
	name := c.args[0]
	if name == "-" && isTerminal(c.cmd.OutOrStdout()) {
		return usagef("a backup is not written to a terminal: redirect it")
	}
	err := c.save(name, func(to io.Writer) (err error) {
		size, err = download(c, to)
		return err
	})
	if err != nil || name == "-" {
		return err
	}
	return c.result(object{"file": name, "bytes": size}, "saved %s to %s", formatBytes(size), name)
}

func download(c *call, to io.Writer) (int64, error) {
	response, err := c.open(api.Request{Path: []string{"backup"}})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	bar := newProgress(c.cmd, formatBytes)
	defer bar.erase()
	if bar.total, err = strconv.ParseInt(response.Header.Get(admin.SizeHintHeader), 10, 64); err != nil {
		return 0, &api.Unreachable{Err: errors.New("the answer is not a Busbar backup; check --url")}
	}
	size, err := io.CopyBuffer(io.MultiWriter(to, bar), response.Body, make([]byte, 1<<20))
	if err != nil {
		return size, fmt.Errorf("the backup broke off after %s: %w", formatBytes(size), interruptedOr(c.cmd.Context(), err))
	}
	return size, nil
}
