package migrate

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/jms"
	"github.com/busbar-mq/busbar/protocols/watch"
	"github.com/busbar-mq/busbar/wal/journal"
)

func example() string { return "an example" }

func reopened(l *ledger, dir string, target *Target) *ledger {
	l.save()
	l.journal.Close()
	return openLedger(target.Name, journal.Options{Dir: dir})
}

func TestTheLedgerLastsUntilItIsClearedOrTheTargetChanges(t *testing.T) {
	dir, s := t.TempDir(), subject{"priority", "shop", "orders"}
	l := openLedger(servicebusPremium.Name, journal.Options{Dir: dir})
	defer func() { l.journal.Close() }()
	for run := range int64(3) {
		l.record(s, example)
		l.save()
		l.record(s, example)
		l.raise(peakDepth, 10-run, fmt.Sprint("q", run))
		l.countConnection()
		l = reopened(l, dir, servicebusPremium)
		if f, peak := l.findings[s], l.filledPeaks()[peakDepth]; f.Count != 2*(run+1) || peak.Value != 10 || peak.Destination != "q0" || l.traffic.Connections != run+1 {
			t.Fatalf("after run %d: %+v, %+v, %+v", run, f, peak, l.traffic)
		}
	}
	l.clear()
	if l = reopened(l, dir, servicebusPremium); len(l.findings) > 0 || l.peaks[peakDepth].value.Load() > 0 {
		t.Errorf("after clearing: %v", l.findings)
	}
	l.record(s, example)
	if l = reopened(l, dir, servicebusStandard); len(l.findings) > 0 {
		t.Errorf("under another target: %v", l.findings)
	}
}

func TestAFloodIsBoundedAndHidesNothing(t *testing.T) {
	dir, early := t.TempDir(), subject{"priority", "shop", "orders"}
	l := openLedger(servicebusPremium.Name, journal.Options{Dir: dir})
	defer func() { l.journal.Close() }()
	l.record(early, example)
	// JSON takes six bytes for each of these characters.
	worst := strings.Repeat("<", 10*maxText)
	const rounds, names = 7, 20
	for range rounds { // together they overfill the journal
		for _, check := range allChecks {
			for i := range names {
				l.record(subject{check.ID, worst, fmt.Sprint(i, worst)}, func() string { return worst })
			}
		}
		l.save()
	}
	l = reopened(l, dir, servicebusPremium)

	var total, onDisk int64
	for _, f := range l.findings {
		total += f.Count
	}
	if want := int64(1 + rounds*names*len(allChecks)); total != want || l.findings[early] == nil || l.findings[subject{"stomp", Others, Others}] == nil {
		t.Errorf("%d findings count %d, want %d", len(l.findings), total, want)
	}
	if first := l.journal.Events()[0].Number; first == 1 {
		t.Error("the journal never dropped anything, so this shows little")
	}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil {
			onDisk += info.Size()
		}
		return nil
	})
	if len(l.findings) >= names*len(allChecks) || onDisk > journalCapacity+1<<20 {
		t.Errorf("%d findings, %d bytes on disk", len(l.findings), onDisk)
	}
}

func TestAClientKeepsItsNameOverConnections(t *testing.T) {
	const unique = "0f8fad5b-d9cb-469f-a165-70867728950e:12"
	for clientID, want := range map[string]string{
		"billing": "billing", "shop-" + unique: "shop", "ID:" + unique: "QpidJMS at ann@::1", "": "QpidJMS at ann@::1",
	} {
		if got := nameOf(&watch.Connection{ClientID: clientID, Peer: jms.Peer{Address: "[::1]:40000", User: "ann", Product: "QpidJMS"}}); got != want {
			t.Errorf("%q is named %q, want %q", clientID, got, want)
		}
	}
}
