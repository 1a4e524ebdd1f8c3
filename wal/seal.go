package wal

import "hash/crc32"

// The seal file says how far the log is known to reach, so that a log file which has lost its
// end, and with it the batches that vouched for the rest, cannot pass for a torn write:
//
//	segment u64 | offset u32 | index u64 | term u64 | checksum u32, seeded with the salt
const sealName = "seal"

// Vouch notes that the log is stored up to a position, and will never be cut before it.
// It is for the goroutine that writes checkpoints, and delays no append.
func (l *Log) Vouch(upTo Position) error {
	if upTo.Index <= l.sealed.Index {
		return nil
	}
	return l.writeSeal(upTo)
}

func (l *Log) writeSeal(upTo Position) error {
	data := upTo.append(nil)
	err := ReplaceFile(l.disk, sealName, le.AppendUint32(data, crc32.Update(l.salt, castagnoli, data)))
	if err == nil {
		l.sealed = upTo
	}
	return err
}

// readSeal reads the seal file, if there is one.
func (l *Log) readSeal(files map[string]int64) error {
	size, ok := files[sealName]
	if !ok {
		return nil
	}
	data, err := readRange(l.disk, sealName, 0, min(size, BlockSize))
	if err != nil {
		return err
	}
	if len(data) != positionSize+4 || le.Uint32(data[positionSize:]) != crc32.Update(l.salt, castagnoli, data[:positionSize]) {
		return l.damage(sealName, 0, "its checksum is wrong")
	}
	l.sealed = decodePosition(data)
	return nil
}
