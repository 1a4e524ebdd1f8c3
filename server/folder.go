package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/busbar-mq/busbar/core"
	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/bridge"
	"github.com/busbar-mq/busbar/server/localca"
	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/journal"
)

// Folder is a data folder on which no broker runs.
type Folder struct {
	Dir string
	// Progress, unless nil, is told of each further number of bytes that have been read.
	Progress func(bytes int)
}

// folderPart is the files of a data folder that one package keeps.
type folderPart struct {
	// check returns the damage, and what a repair loses by it, or nil.
	check  func() ([]*wal.DamageError, *core.Effect, error)
	repair func() error
}

// otherParts returns all but the core's.
func (f Folder) otherParts() []folderPart {
	tlsDir := DefaultTLSDir(f.Dir)
	return []folderPart{f.journalPart(journalFolder, "the audit trail"), f.journalPart(findingsFolder, "the journal of migration findings"), {
		check: func() ([]*wal.DamageError, *core.Effect, error) {
			damage, lost, err := bridge.CheckStore(f.Dir)
			if !lost {
				return damage, nil, err
			}
			return damage, &core.Effect{Kind: "bridges-lost", Text: "the bridges that were made at run time are lost"}, err
		},
		repair: func() error { return bridge.RepairStore(f.Dir) },
	}, {
		check: func() ([]*wal.DamageError, *core.Effect, error) {
			err := localca.Check(tlsDir)
			if damage, ok := errors.AsType[*wal.DamageError](err); ok {
				const text = "the local certificate authority is lost: clients must be given the new one"
				return []*wal.DamageError{damage}, &core.Effect{Kind: "authority-lost", Text: text}, nil
			}
			return nil, nil, err
		},
		repair: func() error { return localca.Remove(tlsDir) },
	}}
}

func (f Folder) journalPart(name, what string) folderPart {
	dir := filepath.Join(f.Dir, name)
	return folderPart{
		check: func() ([]*wal.DamageError, *core.Effect, error) {
			damage, intact, err := journal.Check(dir)
			return damage, &core.Effect{Kind: "events-lost", Text: fmt.Sprintf("%s keeps only its intact events, under new numbers: %d", what, intact)}, err
		},
		repair: func() error { return journal.Repair(dir) },
	}
}

// folderState is a report, and which parts of the folder it finds fault with.
type folderState struct {
	*core.Report
	coreDamaged bool
	damaged     []folderPart
}

// Check reports what is damaged in the folder, and what Repair would lose. It changes nothing.
func (f Folder) Check(ctx context.Context) (*core.Report, error) {
	state, err := f.check(ctx)
	return state.Report, err
}

func (f Folder) check(ctx context.Context) (state folderState, err error) {
	disk, err := wal.ReadFolder(f.Dir)
	if err != nil {
		return state, err
	}
	defer disk.Close()
	if state.Report, err = core.Check(f.coreOptions(ctx, disk)); err != nil {
		return state, err
	}
	state.coreDamaged = len(state.Damage) > 0
	for _, part := range f.otherParts() {
		found, effect, err := part.check()
		if err != nil {
			return state, err
		}
		for i, e := range found {
			damage := core.DamageFrom(e)
			if state.Damage = append(state.Damage, damage); i == len(found)-1 && effect != nil {
				damage.Effects = append(damage.Effects, effect)
			}
		}
		if len(found) > 0 {
			state.damaged = append(state.damaged, part)
		}
	}
	return state, nil
}

// Repair mends a damaged folder, after copying all of it to the new folder keep, or if that is empty
// to one inside it. It returns where the copy is, or "" if the folder was sound and has been left alone.
func (f Folder) Repair(ctx context.Context, keep string) (report *core.Report, original string, err error) {
	state, err := f.check(ctx)
	if err != nil || len(state.Damage) == 0 {
		return state.Report, "", err
	}
	disk, err := wal.OpenFolder(f.Dir)
	if err != nil {
		return nil, "", err
	}
	defer func() { err = cmp.Or(err, disk.Close()) }()
	if original, err = f.keepOriginal(ctx, keep); err != nil {
		return nil, "", fmt.Errorf("cannot keep the original, so nothing was repaired: %w", err)
	}
	if state.coreDamaged {
		_, err = core.Repair(f.coreOptions(ctx, disk))
	}
	for _, part := range state.damaged {
		if err == nil {
			err = part.repair()
		}
	}
	if err != nil {
		return nil, original, fmt.Errorf("the repair did not finish, and can be run again; the original is in %s: %w", original, err)
	}
	return state.Report, original, nil
}

func (f Folder) coreOptions(ctx context.Context, disk wal.Disk) core.Options {
	return core.Options{Disk: watchedDisk{disk, watcher{ctx, f.Progress}}, CompileSelector: jms.CompileSelector, Feed: jms.Feed}
}

// watcher follows long reading, and ends it with its context.
type watcher struct {
	ctx      context.Context
	progress func(bytes int)
}

func (w watcher) saw(bytes int) error {
	if w.progress != nil {
		w.progress(bytes)
	}
	return context.Cause(w.ctx)
}

type watchedDisk struct {
	wal.Disk
	watcher
}

func (d watchedDisk) Open(name string) (wal.File, error) {
	file, err := d.Disk.Open(name)
	return watchedFile{file, d.watcher}, err
}

type watchedFile struct {
	wal.File
	watcher
}

func (f watchedFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(into, offset)
	return n, cmp.Or(f.saw(n), err)
}
