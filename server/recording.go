package server

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/busbar-mq/busbar/migrate/traffic"
	"github.com/busbar-mq/busbar/protocols/admin"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/wal/journal"
)

const recordingFolder = "recording"

// recording is a broker's record of its traffic. Its methods accept nil, for a broker that keeps none.
type recording struct {
	journal  *journal.Stream
	recorder *traffic.Recorder
	// temporary is the folder of a broker that has none of its own.
	temporary string
}

// openRecording comes once the data folder is locked.
func openRecording(o Options) (r *recording, err error) {
	if o.RecordSize == 0 {
		return nil, nil
	}
	r, dir := &recording{}, filepath.Join(o.DataDir, recordingFolder)
	if o.DataDir == "" {
		if dir, err = os.MkdirTemp("", "busbar-recording-"); err != nil {
			return nil, fmt.Errorf("a broker in memory records to a temporary folder: %w", err)
		}
		r.temporary = dir
	}
	if r.journal, err = journal.OpenStream(journal.Options{Dir: dir, Capacity: int(o.RecordSize), Logger: o.Logger}); err != nil {
		r.close()
		return nil, err
	}
	r.recorder = traffic.NewRecorder(r.journal)
	o.Logger.Info("recording every message that is sent", "folder", dir, "bytes", o.RecordSize)
	return r, nil
}

func (r *recording) watchers() watch.Watchers {
	if r == nil {
		return nil
	}
	return watch.Watchers{r.recorder}
}

func (r *recording) traffic() admin.Traffic {
	if r == nil {
		return admin.Traffic{Dump: traffic.Dump}
	}
	return admin.Traffic{Dump: traffic.Dump, Recorder: r.recorder}
}

func (r *recording) close() {
	if r == nil {
		return
	}
	if r.journal != nil {
		r.journal.Close()
	}
	if r.temporary != "" {
		os.RemoveAll(r.temporary)
	}
}
