package records

import (
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// maxFrames bounds the index that metadata can ask for, since empty frames
// take no room in a table. It is 4 GB of index, and 37 hours at 2 kHz.
const maxFrames = 1 << 28

// Frame is the clusters or photons of a frame as writers take them: as records of one size.
type Frame struct {
	Number      uint64
	Records     []byte
	LostPackets int
}

// AppendClusters appends the frames of a batch, which share its storage.
func AppendClusters(frames []Frame, b *cluster.Batch) []Frame {
	for i := range b.Len() {
		f := b.Frame(i)
		frames = append(frames, Frame{f.Number, f.Records, b.LostPackets(i)})
	}
	return frames
}

// Run is a stretch of frames with consecutive numbers.
type Run struct {
	First  uint64 `json:"first"`
	Frames int64  `json:"frames"`
	Rows   int64  `json:"clusters"`
}

// Tally counts a file's frames, and their clusters or photons.
type Tally struct {
	Frames, Rows int64
	Runs         []Run
}

// Add counts a frame.
func (t *Tally) Add(number uint64, rows int) {
	last := len(t.Runs) - 1
	if last < 0 || number != t.Runs[last].First+uint64(t.Runs[last].Frames) {
		t.Runs, last = append(t.Runs, Run{First: number}), last+1
	}
	t.Runs[last].Frames++
	t.Runs[last].Rows += int64(rows)
	t.Frames, t.Rows = t.Frames+1, t.Rows+int64(rows)
}

// Check refuses a stored tally whose runs do not add up. unit is what a row is.
func (t Tally) Check(unit string) error {
	if t.Frames > maxFrames {
		return fmt.Errorf("%d frames are past the limit of %d", t.Frames, maxFrames)
	}
	frames, rows := t.Frames, t.Rows
	for _, run := range t.Runs {
		if run.Frames < 1 || run.Frames > frames || run.Rows < 0 || run.Rows > rows {
			return fmt.Errorf("the run from frame %d does not fit its totals", run.First)
		}
		frames, rows = frames-run.Frames, rows-run.Rows
	}
	if frames != 0 || rows != 0 {
		return fmt.Errorf("its runs do not add up to %s and %s", words.Count(t.Frames, "frame"), words.Count(t.Rows, unit))
	}
	return nil
}
