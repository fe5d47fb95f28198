package finder

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
)

// Tap is further work on the values and peaks of whole frames, on the finder's own device. A peak is the centre of a
// cluster of 3×3. With larger windows, peaks are found apart, by the threshold with which the run starts.
type Tap interface {
	// WantsClusters reports whether the clusters are needed too. Otherwise a Result may have no Data.
	WantsClusters() bool
	// Batches returns how many of the pipeline's batches should make one for the GPU, where that is free to choose.
	Batches() int
	// OnCPU returns what the members of a team call, once for each frame of a batch.
	OnCPU(host *offload.Host, plain bool) func(member int, batch *pipeline.Slot, i int, f Frame)
	// OnGPU returns what queues the work on a batch, and what then queues its download.
	OnGPU(s *offload.Setup) (launch func(*pipeline.Slot, FramesOnGPU) error, download offload.Part)
	// Deliver is called with each batch in order, when its steps have ended.
	Deliver(batch *pipeline.Slot) error
	// Finish is called once, before the stage is closed.
	Finish() error
}

// Frame is what the finder saw in a frame.
type Frame struct {
	Values []float32 // v, which is -0 where absent
	Stride int
	// Peaks has a bit for each pixel. Its rows are whole multiples of 8 bytes.
	Peaks      []byte
	PeakStride int
	// Places are the same peaks as from AppendPeaks, in their order, and in any number of parts.
	Places [][]uint32
}

// AppendPeaks appends the place of each bit in a row of peaks: x in the low half, and y in the high.
func AppendPeaks(places []uint32, row []byte, y int) []uint32 {
	places = slices.Grow(places, 8*len(row)+spareBits)
	return places[:len(places)+listBits(places[len(places):cap(places)], row, uint32(y)<<16)]
}

// listBits writes the place of each bit, counted from first, and returns their number. It may write spareBits more.
var listBits = func(places []uint32, row []byte, first uint32) (count int) {
	for ; len(row) >= 8; row, first = row[8:], first+64 {
		for set := binary.LittleEndian.Uint64(row); set != 0; set &= set - 1 {
			places[count] = first + uint32(bits.TrailingZeros64(set))
			count++
		}
	}
	return count
}

const spareBits = 4

// listPeaks ends a band's part of a frame. It counts the clusters too, if none were gathered.
func (b *band) listPeaks(k *keptFrame, counts *Counts) {
	c, places := b.cpu, k.Places[b.member][:0]
	for y := b.top; y < b.bottom; y++ {
		places = AppendPeaks(places, k.Peaks[y*k.PeakStride:][:k.PeakStride], y)
	}
	if k.Places[b.member] = places; c.countsOnly {
		for _, place := range places {
			c.state.Hits[int(place>>16)*c.stride+int(place&0xFFFF)]++
		}
		counts.Clusters = uint32(len(places))
	}
}

// FramesOnGPU is the same for a batch, one frame after another. Its rows of peaks are whole words of 32 bits.
type FramesOnGPU struct {
	Values, Peaks cuda.Pointer
	Stride        int
}

// keptFrame is a Frame whose rows take the place of the bands' lines.
type keptFrame struct {
	Frame
	lines [][]float32
}

func (c *CPU) newKeptFrame() *keptFrame {
	rows, radius, stride, peakStride := c.rule.Shape.Rows, c.rule.radius(), c.stride+margin, len(c.bands[0].hits)
	values := hostmem.Large[float32](rows*stride + margin)
	k := &keptFrame{Frame{values[margin:], stride, make([]byte, rows*peakStride), peakStride, make([][]uint32, len(c.bands))}, slices.Repeat(c.lines[0][:1], rows+2*radius)}
	for y := range rows {
		k.lines[radius+y] = values[y*stride:][:stride+margin]
	}
	return k
}

// startTap prepares for whole frames. One thread hands on each at once, while it is in the cache.
func (c *CPU) startTap(tap Tap, start State) {
	c.take, c.countsOnly = tap.OnCPU(c.Host, c.name == "go"), !tap.WantsClusters() && c.rule.Size == 3
	c.kept = slices.Repeat([]*keptFrame{c.newKeptFrame()}, c.Batch)
	for i := 1; len(c.bands) > 1 && i < c.Batch; i++ {
		c.kept[i] = c.newKeptFrame()
	}
	if c.rule.Size > 3 {
		c.peakGate, c.detectPeaks = c.padded(start.firstGate(), 1), kernelsFor(c.rule.forPeaks(), c.name == "go").detect
		c.peakFactors = c.rule.forPeaks().factors()
	}
}

func (r Rule) forPeaks() Rule {
	r.Size = 3
	return r
}

func (s State) firstGate() []float32 {
	if s.Gate != nil {
		return s.Gate
	}
	return s.Variance
}

// keepPeaks follows the decisions on a row.
func (b *band) keepPeaks(k *keptFrame, y int) {
	c := b.cpu
	if c.detectPeaks != nil {
		c.detectPeaks(k.lines[y+c.rule.radius()-1:][:3], b.sums, b.peaks, nil, nil, c.peakGate[y*c.stride:][:c.stride], b.hits, nil, &c.peakFactors)
	}
	copy(k.Peaks[y*k.PeakStride:], b.hits)
}

// shareFrames has the members take the batch's frames as they become free.
func (c *CPU) shareFrames(member int) {
	for i := int(c.taken.Add(1)) - 1; i < c.batch.Len(); i = int(c.taken.Add(1)) - 1 {
		c.take(member, c.slot, i, c.kept[i].Frame)
	}
}
