package python

import (
	"encoding/json"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
)

const (
	hugePage = 2 << 20
	// checkedBytes is how far a block grows between looks at the free memory.
	checkedBytes = 128 << 20
	// Released blocks up to spareBytes are used again, which saves a loop over
	// batches their page faults.
	spareBytes, spareBlocks = 64 << 20, 4
	// A block that has grown this large has its next pages made ready by other cores.
	aheadBytes = 32 << 20
)

// Block is a result that may be large, or of a size not known beforehand. It lies
// outside Go's heap, so it costs at most aheadBytes beyond what is written, goes back
// to the system at once, and can be refused without a crash. Python takes it over as
// an array of bytes, without a copy.
type Block struct {
	what    string
	memory  []byte // the whole mapping
	used    int
	checked int
	cleanup runtime.Cleanup

	populated  int
	populating sync.WaitGroup
}

var spare struct {
	sync.Mutex
	mappings [][]byte
}

// NewBlock returns an empty block, which is freed if the operation fails.
func (c *Call) NewBlock(what string) *Block {
	b := &Block{what: what}
	c.blocks = append(c.blocks, b)
	return b
}

// extend returns so many more bytes at the block's end. If it has to move, it
// makes room for the expected size in all.
func (b *Block) extend(bytes, expected int) ([]byte, error) {
	end := b.used + bytes
	if end > b.checked+checkedBytes {
		if err := hostmem.Check("the next part of "+b.what, bytes+2*checkedBytes); err != nil {
			return nil, err
		}
		b.checked = end
	}
	if end > len(b.memory) {
		if err := b.move(end, max(end, 2*len(b.memory), expected)); err != nil {
			return nil, err
		}
	}
	if b.used >= aheadBytes {
		b.populateFrom(end)
	}
	b.used = end
	return b.memory[end-bytes : end : end], nil
}

func (b *Block) populateFrom(end int) {
	for b.populated = max(b.populated, end/hugePage*hugePage); b.populated+hugePage <= min(end+aheadBytes, len(b.memory)); b.populated += hugePage {
		page := b.memory[b.populated:][:hugePage]
		b.populating.Go(func() { hostmem.Populate(page) })
	}
}

// Add copies values to the block's end.
func (b *Block) Add(c *Call, values []byte, expected int) error {
	into, err := b.extend(len(values), expected)
	if err != nil {
		return err
	}
	return hostmem.Fill(c, into, values)
}

func (b *Block) move(needed, wanted int) error {
	if wanted > checkedBytes {
		if err := hostmem.Check(b.what, needed); err != nil {
			return err
		}
		wanted = max(needed, min(wanted, hostmem.Available()))
	}
	memory, err := mapping(wanted)
	if err != nil {
		return err
	}
	used := copy(memory, b.memory[:b.used])
	_ = b.Close()
	// The cleanup is for a block that an interrupted call never handed over.
	b.memory, b.used, b.cleanup = memory, used, runtime.AddCleanup(b, unmap, memory)
	return nil
}

// Close frees the memory.
func (b *Block) Close() error {
	b.populating.Wait()
	if b.memory != nil {
		b.cleanup.Stop()
		unmap(b.memory)
	}
	b.memory, b.used, b.populated = nil, 0, 0
	return nil
}

// MarshalJSON hands the memory over.
func (b *Block) MarshalJSON() ([]byte, error) {
	return json.Marshal(Object{"$array": addressOf(b.memory), "bytes": b.used, "dtype": "uint8", "shape": []int{b.used}, "owner": Hold(b)})
}

func mapping(bytes int) ([]byte, error) {
	spare.Lock()
	defer spare.Unlock()
	for i, memory := range spare.mappings {
		if bytes <= len(memory) && len(memory) <= 2*bytes {
			spare.mappings = append(spare.mappings[:i], spare.mappings[i+1:]...)
			return memory, nil
		}
	}
	bytes += bytes / 8 // so that it fits the next batch too
	if bytes >= hugePage {
		bytes = (bytes + hugePage - 1) / hugePage * hugePage
	}
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if bytes >= hugePage && err == nil {
		hostmem.PreferHugePagesInMapping(memory)
	}
	return memory, err
}

func unmap(memory []byte) {
	if len(memory) <= spareBytes {
		spare.Lock()
		defer spare.Unlock()
		spare.mappings = append(spare.mappings, memory)
		if len(spare.mappings) <= spareBlocks {
			return
		}
		memory, spare.mappings = spare.mappings[0], spare.mappings[1:]
	}
	_ = unix.Munmap(memory)
}
