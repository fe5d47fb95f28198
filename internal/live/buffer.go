package live

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
)

const (
	// blocks is how many parts the buffer has. One holds at least a frame, which
	// leaves room for the frames that a stage keeps and for ports that lag.
	blocks = 64
	// maxFrames bounds the bookkeeping where frames are tiny.
	maxFrames = 1 << 17
)

// block is a stretch of the buffer. A batch lies within one.
type block struct {
	memory []byte
	used   int // bytes handed out
	frames int // not yet given back
}

// buffer is the memory for frames. Blocks are made when they are first needed,
// and the last one freed is the next one used. So a stream that is kept up with
// goes round a few blocks, which stay in the cache.
type buffer struct {
	blockBytes int
	gpu        *cuda.Device // pins the blocks, if set
	made       int
	free       []*block
	current    *block
	frameBytes int // of the last frame taken
	frames     int
	spare      []*entry
}

// entry is a frame, from its first payload until it is released.
type entry struct {
	frame.Meta
	block   *block // nil if the frame was dropped
	offset  int
	pixels  []byte
	arrived moment
	present []bool // for each port of the detector
	speaker int    // the port that gave the Header
	writers int    // ports that are reading into pixels

	readers    int  // the stage and the recording, once it has left assembly
	unrecorded bool // the recording is still among them
	completed  bool // guarded by the acquisition's completing
}

// stretch returns the pixels of so many frames that follow each other in the block.
func (e *entry) stretch(frames int) []byte { return e.block.memory[e.offset:][:frames*len(e.pixels)] }

// take returns a new entry, which has no pixels if the buffer is full.
func (b *buffer) take(frameBytes, ports int) *entry {
	e := pop(&b.spare)
	if e == nil {
		e = new(entry)
	}
	*e = entry{Meta: frame.Meta{Lost: e.Lost[:0]}, present: e.present[:0]}
	for range ports {
		e.present = append(e.present, false)
	}
	if b.current == nil || frameBytes != b.frameBytes || !b.current.hasRoom(frameBytes) {
		if b.current != nil && b.current.frames == 0 {
			b.free = append(b.free, b.current)
		}
		b.current, b.frameBytes = b.emptyBlock(), frameBytes
	}
	if c := b.current; c != nil && b.frames < maxFrames {
		e.block, e.offset, e.pixels = c, c.used, c.memory[c.used:][:frameBytes]
		c.used, c.frames, b.frames = c.used+frameBytes, c.frames+1, b.frames+1
	}
	return e
}

// hasRoom says whether take would find room.
func (b *buffer) hasRoom(frameBytes int) bool {
	c := b.current
	return b.frames < maxFrames && (len(b.free) > 0 || b.made < blocks || c != nil && (c.frames == 0 || frameBytes == b.frameBytes && c.hasRoom(frameBytes)))
}

func (k *block) hasRoom(bytes int) bool { return k.used+bytes <= len(k.memory) }

func (b *buffer) emptyBlock() *block {
	if k := pop(&b.free); k != nil {
		k.used = 0
		return k
	}
	if b.made == blocks {
		return nil
	}
	b.made++
	k := new(block)
	if b.gpu != nil {
		// If that fails, the pipeline copies from ordinary memory to its own ring.
		_ = b.gpu.Do(func() (err error) {
			k.memory, err = b.gpu.AllocPinned(b.blockBytes)
			return err
		})
	}
	if k.memory == nil {
		k.memory = unsafeslice.Aligned[byte](b.blockBytes)
		// A block is first touched when the run is behind, with no time for page faults.
		hostmem.PreferHugePages(k.memory)
	}
	return k
}

// letGo gives a frame back when its last reader is done.
func (b *buffer) letGo(e *entry) {
	if e.readers--; e.readers == 0 {
		b.giveBack(e)
	}
}

func (b *buffer) giveBack(e *entry) {
	if k := e.block; k != nil {
		b.frames--
		k.frames--
		if k.frames == 0 && k != b.current {
			b.free = append(b.free, k)
		}
	}
	b.spare = append(b.spare, e)
}

// capacity returns how many frames of a size the buffer holds.
func (b *buffer) capacity(frameBytes int) int { return min(maxFrames, b.blockBytes/frameBytes*blocks) }

// share returns how much of the buffer is in use.
func (b *buffer) share() float64 {
	return min(1, float64(b.frames)/float64(b.capacity(max(1, b.frameBytes))))
}

func pop[T any](stack *[]*T) (top *T) {
	if last := len(*stack) - 1; last >= 0 {
		top, *stack = (*stack)[last], (*stack)[:last]
	}
	return top
}
