package wal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/wal"
	"github.com/busbar-mq/busbar/wal/simdisk"
)

// addCounting is addEach that returns the position before each batch, and after the last.
func (s *store) addCounting(t *testing.T, texts ...string) []wal.Position {
	positions := []wal.Position{s.Tail()}
	for _, text := range texts {
		s.addEach(t, text)
		positions = append(positions, s.Tail())
	}
	return positions
}

func TestACutThatACrashInterruptsLeavesAPrefix(t *testing.T) {
	texts := strings.Fields("a b c d e f g h i j")
	for kept := range len(texts) {
		onSimdisk(t, func(t *testing.T, disk *simdisk.Disk, s *store) {
			positions := s.addCounting(t, texts...)
			disk.KeepHistory()
			must(t, s.Cut(positions[kept:len(texts)]))
			for step, crashed := range disk.History() {
				if got := open(t, crashed.AfterReboot(uint64(step))).texts(); len(got) < kept || !slices.Equal(got, texts[:len(got)]) {
					t.Fatalf("cutting to %d batches, a crash after step %d left %q", kept, step, got)
				}
			}
			others := strings.Fields("k l m n o p")
			s.addEach(t, others...)
			open(t, disk.AfterReboot(0)).expect(t, slices.Concat(texts[:kept], others)...)
		})
	}
}

func TestEarlierBatchesAreFoundAsFarBackAsTheLogIsWhole(t *testing.T) {
	onSimdisk(t, func(t *testing.T, _ *simdisk.Disk, s *store) {
		positions := s.addCounting(t, strings.Fields("a b c d e f g h i j")...)
		for last := 1; last < len(positions); last++ {
			if got := s.PositionsUpTo(positions[last], 9); !slices.Equal(got, positions[1:last+1]) {
				t.Fatalf("up to batch %d: %v", last, got)
			}
		}
		must(t, s.Free(firstSegment))
		found := s.PositionsUpTo(s.Tail(), 9)
		var batch wal.Batch
		must(t, s.ReadBatch(found[0], &batch))
		if found[0].Segment != firstSegment.Next() || batch.End != found[1] {
			t.Errorf("found %v, and read a batch that ends at %v", found, batch.End)
		}
	})
}

func FuzzBatchFromAPeer(f *testing.F) {
	var seed wal.Batch
	seed.Add(1, []byte("record"))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		var batch wal.Batch
		if batch.SetBytes(data) != nil {
			return
		}
		size := 0
		for record := range batch.Records() {
			size += record.Location.Span()
		}
		if size != len(data) {
			t.Errorf("%d bytes became records of %d", len(data), size)
		}
	})
}
