package absence

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/frame"
)

// mostSpans bounds the memory of a Record. It is room for a million frames that each lose other packets.
const mostSpans = 1 << 21

// Record is what the frames of a list lacked.
type Record struct {
	Frames   int
	Masked   Spans
	Values   int64 // that frames lacked
	Unplaced int64 // those of them for which there was no room

	stretches []stretch
	spans     int
}

// stretch is consecutive frames that lack the same pixels.
type stretch struct {
	first, frames int
	lost          Spans
}

// Add notes what the frame at a position lacks. The positions must rise.
func (r *Record) Add(position int, lost Spans) { r.add(stretch{position, 1, lost}) }

func (r *Record) add(s stretch) {
	values := int64(s.frames) * int64(s.lost.Pixels())
	r.Values += values
	switch last := len(r.stretches) - 1; {
	case last >= 0 && r.stretches[last].first+r.stretches[last].frames == s.first && slices.Equal(r.stretches[last].lost, s.lost):
		r.stretches[last].frames += s.frames
	case r.spans+len(s.lost) > mostSpans:
		r.Unplaced += values
	default:
		r.stretches, r.spans = append(r.stretches, stretch{s.first, s.frames, slices.Clone(s.lost)}), r.spans+len(s.lost)
	}
}

// At returns what the frame at a position lacks.
func (r *Record) At(position int) Spans {
	at, _ := slices.BinarySearchFunc(r.stretches, position+1, func(s stretch, end int) int { return s.first + s.frames - end })
	if at < len(r.stretches) && r.stretches[at].first <= position {
		return r.stretches[at].lost
	}
	return nil
}

// Append adds the frames at the positions [first, end) of another record, which is nil if they lack nothing. What either masks is masked.
func (r *Record) Append(other *Record, first, end int) {
	if other != nil {
		r.Masked, r.Values, r.Unplaced = r.Masked.Or(other.Masked), r.Values+other.Unplaced, r.Unplaced+other.Unplaced
		for _, s := range other.stretches {
			if from, to := max(s.first, first), min(s.first+s.frames, end); from < to {
				r.add(stretch{r.Frames + from - first, to - from, s.lost})
			}
		}
	}
	r.Frames += end - first
}

// Joined returns the record of two lists of so many frames, one after the other. Each may be nil, and the first is used up.
func Joined(a *Record, frames int, b *Record, more int) *Record {
	if a == nil {
		a = &Record{Frames: frames}
	}
	a.Append(b, 0, more)
	return a.IfAny()
}

// IfAny returns nil for a record of nothing.
func (r *Record) IfAny() *Record {
	if r == nil || len(r.Masked) == 0 && r.Values == 0 {
		return nil
	}
	return r
}

// Fits reports whether it can be that of so many frames of a sensor.
func (r *Record) Fits(frames int, sensor frame.Shape) bool {
	isBeyond := func(s Spans) bool { return len(s) > 0 && s[len(s)-1].End > sensor.Pixels() }
	return r.Frames == frames && !isBeyond(r.Masked) && !slices.ContainsFunc(r.stretches, func(s stretch) bool { return isBeyond(s.lost) })
}

// stored is a Record in a file. Places is a zlib stream of varints: the masked spans, and then for each stretch the frames since
// the last, its own frames and its spans. Spans are their number, and for each the pixels since the last and its own.
type stored struct {
	Frames   int    `json:"frames"`
	Masked   int    `json:"masked_pixels"`
	Values   int64  `json:"absent_values"`
	Unplaced int64  `json:"unplaced_values,omitempty"`
	Places   []byte `json:"places"`
}

// MarshalJSON implements json.Marshaler.
func (r *Record) MarshalJSON() ([]byte, error) {
	plain, end := appendSpans(nil, r.Masked), 0
	for _, s := range r.stretches {
		plain, end = appendSpans(appendPair(plain, s.first-end, s.frames), s.lost), s.first+s.frames
	}
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write(plain) // a buffer takes anything
	_ = w.Close()
	return json.Marshal(stored{r.Frames, r.Masked.Pixels(), r.Values, r.Unplaced, packed.Bytes()})
}

func appendPair(text []byte, gap, length int) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(text, uint64(gap)), uint64(length))
}

func appendSpans(text []byte, spans Spans) []byte {
	text, end := binary.AppendUvarint(text, uint64(len(spans))), 0
	for _, span := range spans {
		text, end = appendPair(text, span.Start-end, span.End-span.Start), span.End
	}
	return text
}

var errDamaged = errors.New("its record of absent pixels is damaged")

// UnmarshalJSON implements json.Unmarshaler.
func (r *Record) UnmarshalJSON(text []byte) error {
	var s stored
	if json.Unmarshal(text, &s) != nil {
		return errDamaged
	}
	packed, err := zlib.NewReader(bytes.NewReader(s.Places))
	if err != nil {
		return errDamaged
	}
	const mostBytes = 64 << 20
	plain, err := io.ReadAll(io.LimitReader(packed, mostBytes+1))
	if err != nil || len(plain) > mostBytes {
		return errDamaged
	}
	return r.parse(s, plain)
}

func (r *Record) parse(s stored, plain []byte) error {
	p := parser{rest: plain, failed: s.Frames < 0 || s.Unplaced < 0}
	*r = Record{Frames: s.Frames, Masked: p.spans(0), Values: s.Unplaced, Unplaced: s.Unplaced}
	for end := 0; len(p.rest) > 0 && !p.failed; {
		first := end + p.number(0, s.Frames-end)
		end = first + p.number(1, s.Frames-first)
		r.add(stretch{first, end - first, p.spans(1)})
	}
	if p.failed {
		return errDamaged
	}
	return nil
}

type parser struct {
	rest   []byte
	failed bool
}

func (p *parser) number(least, most int) int {
	value, size := binary.Uvarint(p.rest)
	if p.failed = p.failed || size <= 0 || most < least || value < uint64(least) || value > uint64(most); p.failed {
		return 0
	}
	p.rest = p.rest[size:]
	return int(value)
}

func (p *parser) spans(least int) (spans Spans) {
	for count, end := p.number(least, len(p.rest)/2), 0; len(spans) < count && !p.failed; {
		start := end + p.number(0, math.MaxInt32-end)
		end = start + p.number(1, math.MaxInt32-start)
		spans = append(spans, frame.Span{Start: start, End: end})
	}
	return spans
}
