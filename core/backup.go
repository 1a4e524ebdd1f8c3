package core

import "github.com/busbar-mq/busbar/wal"

// Backup passes use a copy of all that was confirmed before the call, as of one moment.
// Traffic goes on meanwhile, but no disk space is freed until use returns. Any goroutine may call it.
func (b *Broker) Backup(use func(*wal.Backup) error) error {
	if err := b.logAllExpress(); err != nil {
		return err
	}
	return b.backUpApplied(use)
}

// backUpApplied is Backup for what the log already has. It is called without the lock.
func (b *Broker) backUpApplied(use func(*wal.Backup) error) error {
	backup, err := b.beginBackup()
	if err != nil {
		return err
	}
	defer func() {
		b.lock()
		defer b.mu.Unlock()
		b.maintenance.backups--
		b.reclaimSoon()
	}()
	return use(backup)
}

func (b *Broker) beginBackup() (*wal.Backup, error) {
	b.checkpointing <- struct{}{}
	defer func() { <-b.checkpointing }()
	checkpoint, err := b.storeCheckpoint(reclaimFreed)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	b.maintenance.backups++
	b.mu.Unlock()
	return b.log.NewBackup(checkpoint), nil
}
