package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// AfterKill returns a copy of the disk as a killed process leaves it: all that
// was written is there, and what was not synced can still be lost.
func (d *Disk) AfterKill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.clone()
}

// AfterReboot returns a copy of the disk as a power cut leaves it: all that was
// synced, and a part, chosen by seed, of the other sectors, lengths and names.
func (d *Disk) AfterReboot(seed uint64) *Disk {
	after := d.AfterKill()
	random := rand.New(rand.NewPCG(seed, 0))
	for _, change := range after.unsynced {
		if random.IntN(2) == 0 {
			change.apply(after.syncedNames)
		}
	}
	after.names, after.unsynced = maps.Clone(after.syncedNames), nil
	for _, name := range slices.Sorted(maps.Keys(after.names)) {
		node := after.names[name]
		node.current = node.survivor(random)
		node.synced, node.abandoned = node.current, contents{}
	}
	return after
}

// survivor mixes a file's two versions.
func (n *inode) survivor(random *rand.Rand) contents {
	// Even odds for each sector would hardly ever keep or lose a whole write.
	odds := []float64{0, 0.5, 0.9, 1}[random.IntN(4)]
	size := n.synced.size
	if random.Float64() < odds {
		size = n.current.size
	} else if grown := n.current.size - size; grown > 0 && odds > 0 {
		size += random.Int64N(grown) / sectorSize * sectorSize
	}
	left := contents{size: size, sectors: make([]*sector, sectorsFor(size))}
	for i := range sectorsFor(size) {
		left.sectors[i] = n.synced.sector(i)
		if written := n.current.sector(i); written != left.sectors[i] && random.Float64() < odds {
			left.sectors[i] = written
		}
	}
	return left
}

// KeepHistory starts keeping a copy of the disk after each step, so that one run
// yields every point at which it could have crashed.
func (d *Disk) KeepHistory() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.history = []*Disk{d.clone()}
}

// History returns what AfterKill would have given 0, 1, 2 and more steps after KeepHistory.
func (d *Disk) History() []*Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.history)
}

func (d *Disk) clone() *Disk {
	copies := map[*inode]*inode{}
	copyOf := func(node *inode) *inode {
		if _, done := copies[node]; !done {
			copies[node] = new(*node)
		}
		return copies[node]
	}
	clone := New()
	for name, node := range d.names {
		clone.names[name] = copyOf(node)
	}
	for name, node := range d.syncedNames {
		clone.syncedNames[name] = copyOf(node)
	}
	for _, change := range d.unsynced {
		change.node = copyOf(change.node)
		clone.unsynced = append(clone.unsynced, change)
	}
	return clone
}
