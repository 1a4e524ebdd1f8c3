package bridge

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/busbar-mq/busbar/wal"
)

func TestADamagedStoreIsNamedAndRestoredFromItsCopy(t *testing.T) {
	dir := t.TempDir()
	want := stored{BrokerID: "ID", Bridges: []Spec{{Name: "b", Mode: Pull, URL: "amqp://localhost", Remote: "q <é>"}}}
	check(t, want.save(dir))
	path, sound := filepath.Join(dir, storeName), want.encode()
	rightOrNamed := func() {
		t.Helper()
		store, _, err, _ := readBoth(dir)
		if damage, ok := errors.AsType[*wal.DamageError](err); (!ok || damage.Path != path) && !reflect.DeepEqual(store, &want) {
			t.Fatalf("read %+v, %v", store, err)
		}
	}
	for offset := range sound {
		for _, bit := range []int{offset % 8, 5} { // the latter changes a letter's case
			flipped := bytes.Clone(sound)
			flipped[offset] ^= 1 << bit
			check(t, os.WriteFile(path, flipped, 0o600))
			rightOrNamed()
		}
		check(t, os.WriteFile(path, sound[:offset], 0o600))
		rightOrNamed()
	}
	check(t, os.Remove(path))
	rightOrNamed()
	if damage, lost, err := CheckStore(dir); len(damage) != 1 || lost || err != nil {
		t.Fatal(damage, lost, err)
	}
	check(t, RepairStore(dir))
	if got, err := load(dir); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("loaded %+v, %v", got, err)
	}
}

func TestStoresOfEarlierVersionsLoad(t *testing.T) {
	for _, text := range []string{
		`{"brokerId": "ID", "bridges": [{"name": "b"}]}`,
		`{"brokerId": "ID", "bridges": [{"name": "b"}], "checksum": "0d780e31"}`,
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, storeName), []byte(text), 0o600))
		if got, err := load(dir); err != nil || got.BrokerID != "ID" || len(got.Bridges) != 1 {
			t.Errorf("loaded %+v, %v", got, err)
		}
	}
}
