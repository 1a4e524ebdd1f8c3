package replicated

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/busbar-mq/busbar/wal"
)

// installStep is how far the replacement of a folder's log by the staged one has come.
// Each step can be done again, so a crash only delays it.
type installStep string

const (
	installed installStep = ""
	clearing  installStep = "clearing"
	moving    installStep = "moving"
)

const stagedPrefix = "incoming-"

// staged is the files of a snapshot, as a folder within the node's.
type staged struct{ wal.Disk }

func (s staged) Create(name string) (wal.File, error)  { return s.Disk.Create(stagedPrefix + name) }
func (s staged) Open(name string) (wal.File, error)    { return s.Disk.Open(stagedPrefix + name) }
func (s staged) OpenLog(name string) (wal.File, error) { return s.Disk.OpenLog(stagedPrefix + name) }
func (s staged) Remove(name string) error              { return s.Disk.Remove(stagedPrefix + name) }
func (s staged) Path(name string) string               { return s.Disk.Path(stagedPrefix + name) }
func (s staged) Close() error                          { return nil }

func (s staged) Rename(from, to string) error {
	return s.Disk.Rename(stagedPrefix+from, stagedPrefix+to)
}

func (s staged) List() (map[string]int64, error) {
	all, err := s.Disk.List()
	own := map[string]int64{}
	for name, size := range all {
		if name, ok := strings.CutPrefix(name, stagedPrefix); ok {
			own[name] = size
		}
	}
	return own, err
}

// stoppable opens no more files once ctx has ended, so that a large snapshot does not keep a node from stopping.
type stoppable struct {
	wal.Disk
	ctx context.Context
}

func (s stoppable) Create(name string) (wal.File, error) { return s.unlessStopped(s.Disk.Create, name) }
func (s stoppable) Open(name string) (wal.File, error)   { return s.unlessStopped(s.Disk.Open, name) }

func (s stoppable) unlessStopped(open func(string) (wal.File, error), name string) (wal.File, error) {
	if s.ctx.Err() != nil {
		return nil, errStopped
	}
	return open(name)
}

// eachFile changes a folder's files, and then syncs their names.
func eachFile(disk wal.Disk, change func(name string) error) error {
	files, err := disk.List()
	if err != nil || len(files) == 0 {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := change(name); err != nil {
			return err
		}
	}
	return disk.SyncFolder()
}

func dropStaged(disk wal.Disk) error { return eachFile(staged{disk}, staged{disk}.Remove) }

// resumeInstall finishes or undoes what a crash has interrupted.
func (n *Node) resumeInstall() error {
	// A killed process can leave a member file that a power cut would still take back.
	if err := n.disk.SyncFolder(); err != nil {
		return err
	}
	if err := n.finishInstall(); err != nil {
		return err
	}
	return dropStaged(n.disk)
}

func (n *Node) finishInstall() error {
	for n.state.Install != installed {
		var err error
		switch {
		case n.state.Install == clearing:
			n.state.Install, err = moving, eachFile(n.disk, n.removeIfOfLog)
		case n.state.Base > 0:
			n.state.Install, err = installed, eachFile(staged{n.disk}, func(name string) error { return n.disk.Rename(stagedPrefix+name, name) })
		default: // a learner starts with nothing
			n.state.Install = installed
		}
		if err == nil {
			err = n.saveState()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) removeIfOfLog(name string) error {
	if wal.IsLogFile(name) {
		return n.disk.Remove(name)
	}
	return nil
}
