package admin

import "runtime/metrics"

// memoryView is the memory budget, in bytes.
type memoryView struct {
	Limit       int64 `json:"limit"`
	Process     int64 `json:"process"`
	Room        int64 `json:"room"`
	Connections int64 `json:"connections"`
	Held        int64 `json:"held"`
	Entities    int64 `json:"entities"`
	Indexes     int64 `json:"indexes"`
	Evictions   int64 `json:"evictions"`
	Refusals    int64 `json:"refusals"`
}

func (c *call) memory() *memoryView {
	u := c.Budget.Usage()
	return &memoryView{u.Limit, processBytes(), u.Room, u.Connections, u.Held, u.Entities, u.Indexes, u.Evictions, u.Refusals}
}

// processBytes returns what the Go runtime holds.
func processBytes() int64 {
	read := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(read)
	return int64(read[0].Value.Uint64() - read[1].Value.Uint64())
}

func (c *call) writeMemoryMetrics(out *exposition) {
	m := c.memory()
	out.single("memory_bytes", "Memory that the Go runtime holds.", m.Process)
	out.single("memory_limit_bytes", "The memory budget.", m.Limit)
	out.single("memory_room_bytes", "The part of the budget that can be charged.", m.Room)
	out.family("memory_charged_bytes", "Memory that is charged to the budget.")
	out.sample(labels("use", "connections"), m.Connections)
	out.sample(labels("use", "held"), m.Held)
	out.sample(labels("use", "entities"), m.Entities)
	out.sample(labels("use", "indexes"), m.Indexes)
	out.single("memory_evictions_total", "Connections that were closed to stay within the budget.", m.Evictions)
	out.single("memory_refusals_total", "Requests, sends and connections that were refused to stay within the budget.", m.Refusals)
}
