package bridge

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/busbar-mq/busbar/wal"
)

// The copy is written second. It shows that the store must exist, and a repair restores the store from it.
const storeName, copyName = "bridges.json", "bridges.json.copy"

// stored is what outlives the broker.
type stored struct {
	// BrokerID keeps the marks of local queues and topics apart from those of other brokers.
	BrokerID string
	Bridges  []Spec
}

// storeFile is stored as JSON. One without a checksum is taken as it is.
type storeFile struct {
	BrokerID string          `json:"brokerId"`
	Bridges  json.RawMessage `json:"bridges"`
	Checksum string          `json:"checksum"`
}

func (f storeFile) sum() string {
	summed := bytes.NewBufferString(f.BrokerID)
	_ = json.Compact(summed, f.Bridges) // it has been parsed, or is absent
	return fmt.Sprintf("%08x", crc32.Checksum(summed.Bytes(), crc32.MakeTable(crc32.Castagnoli)))
}

func (s stored) encode() []byte {
	f := storeFile{BrokerID: s.BrokerID}
	f.Bridges, _ = json.Marshal(s.Bridges) // they hold only text
	f.Checksum = f.sum()
	text, _ := json.MarshalIndent(f, "", "  ")
	return text
}

// read returns nil if there is no such file.
func read(path string) (*stored, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the bridges: %w", err)
	}
	var f storeFile
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // or a damaged name could hide the checksum
	if err := decoder.Decode(&f); err != nil {
		damage := &wal.DamageError{Path: path, Reason: "it is not the JSON that was written"}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			damage.Offset = syntax.Offset - 1
		}
		return nil, damage
	}
	s := &stored{BrokerID: f.BrokerID}
	if f.Checksum != "" && f.Checksum != f.sum() || json.Unmarshal(f.Bridges, &s.Bridges) != nil {
		return nil, &wal.DamageError{Path: path, Reason: "its checksum is wrong"}
	}
	return s, nil
}

// readBoth returns the store and its copy, and what is wrong with each.
func readBoth(dir string) (store, spare *stored, storeErr, spareErr error) {
	store, storeErr = read(filepath.Join(dir, storeName))
	spare, spareErr = read(filepath.Join(dir, copyName))
	if store == nil && storeErr == nil && (spare != nil || spareErr != nil) {
		storeErr = &wal.DamageError{Path: filepath.Join(dir, storeName), Reason: "the file is missing"}
	}
	return store, spare, storeErr, spareErr
}

func load(dir string) (stored, error) {
	fresh := stored{BrokerID: rand.Text()}
	if dir == "" {
		return fresh, nil
	}
	store, spare, err, _ := readBoth(dir)
	if store == nil {
		return fresh, err
	}
	if spare == nil || !bytes.Equal(spare.encode(), store.encode()) {
		_ = store.save(dir) // a full disk must not stop a start
	}
	return *store, nil
}

func (s stored) save(dir string) error {
	if dir == "" {
		return nil
	}
	text := s.encode()
	if err := wal.ReplaceFileAt(filepath.Join(dir, storeName), text); err != nil {
		return fmt.Errorf("cannot store the bridges: %w", err)
	}
	_ = wal.ReplaceFileAt(filepath.Join(dir, copyName), text) // the change is made by now; the next start tries again
	return nil
}

// CheckStore returns the damage to the bridges in a data folder, and whether RepairStore would lose them. It writes nothing.
func CheckStore(dir string) (damage []*wal.DamageError, lost bool, err error) {
	store, spare, storeErr, spareErr := readBoth(dir)
	for _, err := range [...]error{storeErr, spareErr} {
		if found, ok := errors.AsType[*wal.DamageError](err); ok {
			damage = append(damage, found)
		} else if err != nil {
			return nil, false, err
		}
	}
	return damage, len(damage) > 0 && store == nil && spare == nil, nil
}

// RepairStore writes the bridges in a data folder anew from whichever file is sound, or else as none.
func RepairStore(dir string) error {
	store, spare, _, _ := readBoth(dir) // CheckStore says what is wrong
	return cmp.Or(store, spare, &stored{BrokerID: rand.Text()}).save(dir)
}
