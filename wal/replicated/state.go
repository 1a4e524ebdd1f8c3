package replicated

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/busbar-mq/busbar/wal"
)

// stateName is the member file: a line of JSON, and a line with its CRC-32C in hexadecimal.
const stateName = "member"

// state is what a node keeps beside its log. Its tags are part of the storage format.
type state struct {
	Name string `json:"name"`
	// ID is 0 if the folder has lost something that it had promised, and must join afresh.
	ID   uint64 `json:"id"`
	Term uint64 `json:"term"`
	Vote uint64 `json:"vote"`
	// Base is the entry with which the cluster was founded or the last snapshot ended.
	// It is 0 while a learner waits for its first snapshot; Membership then only tells it whom to ask.
	Base       uint64     `json:"base"`
	Membership Membership `json:"membership"`
	// Install is how far the replacement of the folder's files has come.
	Install installStep `json:"install,omitempty"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func withChecksum(line []byte) []byte {
	return fmt.Appendf(bytes.Clone(line), "\n%08x\n", crc32.Checksum(line, castagnoli))
}

func (s *state) save(disk wal.Disk) error {
	line, _ := json.Marshal(s) // it holds only text and numbers
	return wal.ReplaceFile(disk, stateName, withChecksum(line))
}

// loadState returns the zero state if the folder has never been a member's.
func loadState(disk wal.Disk) (s state, err error) {
	files, err := disk.List()
	if _, exists := files[stateName]; err != nil || !exists {
		return s, err
	}
	file, err := disk.Open(stateName)
	if err != nil {
		return s, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil {
		return s, err
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(data, withChecksum(line)) || json.Unmarshal(line, &s) != nil {
		return state{}, advise(&wal.DamageError{Path: disk.Path(stateName), Reason: "its checksum is wrong"})
	}
	return s, nil
}

// MemberName returns the name of the cluster node whose folder this is, or "" for a single node's.
func MemberName(disk wal.Disk) (string, error) {
	s, err := loadState(disk)
	return s.Name, err
}

// Disown makes a member's folder that is about to lose something join its cluster afresh,
// under a new ID. It does nothing to a single node's.
func Disown(disk wal.Disk) error {
	s, err := loadState(disk)
	if err != nil || s.Name == "" {
		return err
	}
	s.ID = 0
	return s.save(disk)
}

// advise adds to damage the remedy that only a cluster has.
func advise(err error) error {
	if _, damaged := errors.AsType[*wal.DamageError](err); damaged {
		return fmt.Errorf("%w; while the other nodes are whole, move this node's data folder aside and start it again to get a copy from them", err)
	}
	return err
}
