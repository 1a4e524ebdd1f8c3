package core

// cachePosition counts the bytes that have passed through the cache, from one block in. 0 means not cached.
type cachePosition uint64

// cache keeps the most recently stored or read bodies in a ring of blocks. A
// position goes stale by itself when the ring comes round, so there is nothing to evict or count.
type cache struct {
	blocks  [][]byte
	current uint64 // number of the block being filled
}

func (c *cache) block(number uint64) *[]byte { return &c.blocks[number%uint64(len(c.blocks))] }

// maxChunks is how much of one message is worth keeping: half the ring, so that a huge one leaves room for others.
func (c *cache) maxChunks() int { return len(c.blocks) }

// put copies data, of at most ChunkSize bytes, into the cache.
func (c *cache) put(data []byte) cachePosition {
	block := c.block(c.current)
	if *block == nil || len(*block)+len(data) >= sheetSize {
		c.current++
		if block = c.block(c.current); *block == nil {
			*block = make([]byte, 0, sheetSize)
		}
		*block = (*block)[:0]
	}
	at := cachePosition(c.current*sheetSize + uint64(len(*block)))
	*block = append(*block, data...)
	return at
}

// get returns what put copied, or nil if it has been overwritten.
func (c *cache) get(at cachePosition, size uint32) []byte {
	number, offset := uint64(at)/sheetSize, uint64(at)%sheetSize
	if number+uint64(len(c.blocks)) <= c.current {
		return nil
	}
	return (*c.block(number))[offset : offset+uint64(size)]
}

// empty gives the cache's memory back.
func (c *cache) empty() {
	clear(c.blocks)
	c.current += uint64(len(c.blocks))
}
