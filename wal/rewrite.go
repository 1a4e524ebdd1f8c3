package wal

import "errors"

// rewrite stores a batch, if any, once more. If the last run ended on a failed sync, the system
// may still show the batch and yet have given up on writing it, and then a further sync does nothing.
// Only the last batch can be in that state. The bytes are the same, so a torn write harms none.
func (l *Log) rewrite(batch Location) error {
	if batch.Segment == 0 {
		return nil
	}
	source, err := l.disk.Open(batch.Segment.String())
	if err != nil {
		return err
	}
	defer source.Close()
	blocks := alignedBuffer(wholeBlocks(batchHeaderSize + int(batch.Size)))
	if _, err := readUpTo(source, blocks, int64(batch.Offset)); err != nil {
		return err
	}
	file, err := l.disk.OpenLog(batch.Segment.String())
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(blocks, int64(batch.Offset)); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
