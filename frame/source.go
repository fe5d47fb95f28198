package frame

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// ErrCorrupt marks errors about a file whose contents break its format.
var ErrCorrupt = errors.New("damaged file")

// Source is a stack of frames of one shape and type.
type Source interface {
	// Info describes the stack. It is cheap, and does not change.
	Info() Info
	// Read fills the batch with the frames from position first on. Several
	// goroutines may call it at once, with different batches.
	Read(first int, into Batch) error
	// Close releases the source's files.
	Close() error
}

// Info describes a Source.
type Info struct {
	Name     string // what messages call the source; for a file, its path
	Format   string // such as "npy"
	Shape    Shape
	Type     Type
	Detector Detector
	Frames   int
	Geometry Geometry
	Fields   Fields // the values that its frames' headers have

	Validity Validity // which of its values are measurements
	// Converted marks whole numbers from which the pedestal has been subtracted, such as
	// photon counts or scaled energies. They may be negative, and carry no gain bits.
	Converted  bool
	Layout     *Layout    // where the stored pixels lie in the frames, or nil if they are as stored
	Experiment Experiment // the beam, and the detector's place in it

	Starts   []int          // positions at which a further input begins, with numbers of its own
	Inputs   []Input        // of a source that joins or slices others; see AllInputs
	Files    []string       // every file that the source reads
	Skipped  int            // frames that are left out, being bad, unwritten or cut short
	Warnings []error        // what is wrong with the files; each names its file
	Details  map[string]any // the format's own facts, with snake_case keys
}

// FrameBytes returns the size of one frame.
func (i Info) FrameBytes() int { return i.Shape.Pixels() * i.Type.Size() }

// CheckRange returns an error unless there are count frames from position first on.
func (i Info) CheckRange(first, count int) error {
	if first < 0 || first > i.Frames-count {
		return fmt.Errorf("%s: frames %d:%d are outside its %s", i.Name, first, first+count, words.Count(i.Frames, "frame"))
	}
	return nil
}

// CheckRead returns an error unless the batch fits the frames from position
// first on. It is the first step of a Source's Read.
func (i Info) CheckRead(first int, into Batch) error {
	if err := i.CheckRange(first, into.Len()); err != nil {
		return err
	}
	if len(into.Pixels) != into.Len()*i.FrameBytes() {
		return fmt.Errorf("%s: %d bytes do not fit %s of %v %s", i.Name, len(into.Pixels), words.Count(into.Len(), "frame"), i.Shape, i.Type)
	}
	return nil
}

// Span is a half-open range of pixels, counted through a frame in row-major order.
type Span struct{ Start, End int }

// Meta is what is known about one frame besides its pixels.
type Meta struct {
	Number      uint64
	Header      Header
	LostPackets int
	// Lost lists the pixels of the lost packets, which hold whatever the file
	// holds. Sources reuse its storage.
	Lost []Span
}

// Reset makes m describe a complete frame without a header, keeping the storage of Lost.
func (m *Meta) Reset(number uint64) { *m = Meta{Number: number, Lost: m.Lost[:0]} }

// Renumber resets consecutive frames, numbered from first on, for a source that
// knows nothing else of them.
func Renumber(first int, frames []Meta) {
	for i := range frames {
		frames[i].Reset(uint64(first + i))
	}
}

// Batch holds consecutive frames.
type Batch struct {
	Pixels []byte // (frames, rows, columns)
	Meta   []Meta // one for each frame
}

// NewBatch returns a batch for that many frames of a source.
func NewBatch(info Info, frames int) Batch {
	return Batch{hostmem.Large[byte](frames * info.FrameBytes()), make([]Meta, frames)}
}

// Len returns the number of frames.
func (b Batch) Len() int { return len(b.Meta) }

// Slice returns frames [first, end), sharing b's storage.
func (b Batch) Slice(first, end int) Batch {
	size := len(b.Pixels) / max(1, b.Len())
	return Batch{b.Pixels[first*size : end*size], b.Meta[first:end]}
}

// Frame returns the pixels of frame i, sharing b's storage.
func (b Batch) Frame(i int) []byte { return b.Slice(i, i+1).Pixels }

// Fields is a set of the values of a Header.
type Fields uint8

// The values that a Header may have.
const (
	HasTimestamp Fields = 1 << iota
	HasBunchID
	HasCell
	HasGainMode
	HasEventCode
)

// fieldNames are in the order of the bits.
var fieldNames = []string{"timestamp", "bunch_id", "storage_cell", "high_gain", "event_code"}

// Names returns the names that the values have in files and in Python.
func (f Fields) Names() (names []string) {
	for bit, name := range fieldNames {
		if f&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Header is what the detector said of a frame. A value that it lacks is 0.
type Header struct {
	// Fields includes the source's Info.Fields, unless no packet of the frame arrived.
	Fields    Fields
	Timestamp time.Duration // the start of the exposure, on the detector's clock
	BunchID   uint64
	Cell      int  // the storage cell of a JUNGFRAU, from 0 to 15
	HighGain  bool // the first gain stage of a JUNGFRAU is HG0, not G0
	EventCode uint8
}

// Losses counts what a run's frames lacked.
type Losses struct {
	MissingFrames    uint64 `json:"missing_frames"`    // numbers that an input jumps over
	SkippedFrames    int    `json:"skipped_frames"`    // bad, unwritten or cut short
	IncompleteFrames int    `json:"incomplete_frames"` // with lost packets
	LostPackets      int64  `json:"lost_packets"`
	// PulseStep is N for a run that records only every Nth pulse, so that the numbers between are not missing.
	PulseStep uint64 `json:"pulse_step,omitempty"`
}

// Sink receives frames in order, as a format.FrameWriter does. A batch is valid
// only until Write returns.
type Sink interface {
	Write(Batch) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(Batch) error

// Write calls f.
func (f SinkFunc) Write(b Batch) error { return f(b) }

// FromMemory returns a Source of the frames in pixels, which it shares. They
// are numbered from 0, and name no detector; see WithDetector.
func FromMemory[T Value](shape Shape, pixels []T) (Source, error) {
	if err := shape.Check(); err != nil {
		return nil, err
	}
	if len(pixels)%shape.Pixels() != 0 {
		return nil, fmt.Errorf("%s %s not a whole number of %v frames", words.Count(len(pixels), "pixel"), words.Pick(len(pixels), "is", "are"), shape)
	}
	info := Info{Name: "frames in memory", Format: "memory", Shape: shape, Type: Type(fmt.Sprintf("%T", T(0))), Frames: len(pixels) / shape.Pixels()}
	return &memory{info, Bytes(pixels)}, nil
}

type memory struct {
	info   Info
	pixels []byte
}

func (m *memory) Info() Info   { return m.info }
func (m *memory) Close() error { return nil }

func (m *memory) Read(first int, into Batch) error {
	if err := m.info.CheckRead(first, into); err != nil {
		return err
	}
	copy(into.Pixels, m.View(first, into.Meta))
	return nil
}

func (m *memory) View(first int, meta []Meta) []byte {
	Renumber(first, meta)
	size := m.info.FrameBytes()
	return m.pixels[first*size : (first+len(meta))*size]
}
