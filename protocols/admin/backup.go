package admin

import (
	"net/http"
	"strconv"
	"time"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/wal"
)

// SizeHintHeader says about how many bytes a backup has.
const SizeHintHeader = "Busbar-Size-Hint"

// maxBackups bounds those under way, as each keeps a file of the data folder open.
const maxBackups = 8

func (c *call) backup() error {
	defer c.api.backups.Add(-1)
	if c.api.backups.Add(1) > maxBackups {
		return core.Errorf(core.OverLimit, "the limit of %d backups at once is reached", maxBackups)
	}
	further := c.Bridges.Files()
	begun := false
	err := c.Broker.Backup(func(b *wal.Backup) error {
		begun = true
		// Even a part of a backup gives away what it holds, so it is recorded first.
		c.record("backup", "", "")
		c.writer.Header().Set(SizeHintHeader, strconv.FormatInt(b.Size(), 10))
		return b.Write(c.beginDownload("application/x-tar", time.Now().UTC().Format("busbar-20060102-150405.tar")), further)
	})
	if err != nil && begun {
		c.Logger.Warn("a backup was cut short", "address", c.request.RemoteAddr, "error", err)
		panic(http.ErrAbortHandler) // net/http's way to break the connection, so that the reply does not look whole
	}
	return err
}
