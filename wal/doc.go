// Package wal keeps the broker's data on disk: an ordered commit log, the
// checkpoint that recovery starts from, and the side files that a checkpoint
// or a memory spill writes. It does not know what a record means.
//
// Every file but the checkpoint is a numbered Segment of checksummed records,
// and a Location names one record for as long as its owner keeps it, even after
// the segment has been squeezed down to its live records. docs/storage.md
// draws the bytes.
//
// Recovery rests on three invariants:
//
//   - A batch starts on a fresh block, so a torn write never harms an earlier one.
//   - A batch is written only after the one before it is synced, and says so. An
//     unreadable batch that a later one vouches for is damage, not a torn tail.
//     So is one that the seal file vouches for, which outlasts the end of a log file.
//   - A log segment is closed only once its successor's name is synced, so a
//     missing file is always noticed.
package wal
