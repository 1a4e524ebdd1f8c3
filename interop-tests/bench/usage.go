//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	clockTick      = 10 * time.Millisecond // the unit of CPU time in /proc
	sampleInterval = 50 * time.Millisecond
)

// Fields of /proc/PID/stat, numbered as in proc(5).
const (
	statGroup      = 5
	statUserTime   = 14
	statSystemTime = 15
	statResident   = 24
)

// readStat returns the numeric fields of /proc/PID/stat, or zeros if the process is gone.
func readStat(pid int) (fields [statResident + 1]int64) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The second field is a name in parentheses, and may hold anything.
	afterName := string(text)[strings.LastIndexByte(string(text), ')')+1:]
	for i, field := range strings.Fields(afterName) {
		if i+3 < len(fields) {
			fields[i+3], _ = strconv.ParseInt(field, 10, 64)
		}
	}
	return fields
}

// pids returns the server's processes and their children.
func (s *server) pids() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			group := int(readStat(pid)[statGroup])
			if slices.Contains(s.PIDs(), group) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

type sample struct {
	at       time.Time
	cpu      time.Duration
	resident int64
	unused   time.Duration // by the whole machine, over all its cores
}

// unusedCPU returns the time that the machine's cores have spent idle, waiting for a disk, or taken by its host.
func unusedCPU() time.Duration {
	text, _ := os.ReadFile("/proc/stat")
	var busy, idle, waiting, stolen int64
	_, _ = fmt.Sscanf(string(text), "cpu %d %d %d %d %d %d %d %d", &busy, &busy, &busy, &idle, &waiting, &busy, &busy, &stolen)
	return time.Duration(idle+waiting+stolen) * clockTick
}

func takeSample(pids []int) sample {
	s := sample{at: time.Now(), unused: unusedCPU()}
	for _, pid := range pids {
		stat := readStat(pid)
		s.cpu += time.Duration(stat[statUserTime]+stat[statSystemTime]) * clockTick
		s.resident += stat[statResident] * int64(os.Getpagesize())
	}
	return s
}

// samples is a record of a server's use of the machine. It spans a whole load,
// because only afterwards does the load say which part it measured.
type samples []sample

func (s *server) sampleDuring(load func()) samples {
	pids, done := s.pids(), make(chan struct{})
	record := samples{takeSample(pids)}
	go func() {
		defer close(done)
		load()
	}()
	for ticks := time.Tick(sampleInterval); ; {
		select {
		case <-ticks:
			record = append(record, takeSample(pids))
		case <-done:
			return append(record, takeSample(pids))
		}
	}
}

// at interpolates the CPU times up to t.
func (record samples) at(t time.Time) sample {
	for i, after := range record[1:] {
		if before := record[i]; after.at.After(t) {
			share := t.Sub(before.at).Seconds() / after.at.Sub(before.at).Seconds()
			between := func(from, to time.Duration) time.Duration { return from + time.Duration(float64(to-from)*share) }
			return sample{at: t, cpu: between(before.cpu, after.cpu), unused: between(before.unused, after.unused)}
		}
	}
	return record[len(record)-1]
}

func (record samples) peakResident() (peak int64) {
	for _, s := range record {
		peak = max(peak, s.resident)
	}
	return peak
}
