// Package compare finds the differences between two files of clusters. It
// holds one frame of each at a time, whatever their order in the files.
package compare

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
)

// Options say how to compare.
type Options struct {
	Tolerance  float64 // the largest difference in a cell that counts as none
	ByPosition bool    // pair frames by their order, not their numbers
	Examples   int     // how many differences to list
	Spectra    bool
	Progress   func(done int) // told how many of the first file's frames are done; may be nil
}

// Side is what a Result says about one file.
type Side struct {
	Path string `json:"path"`
	cluster.Layout
	Frames         int   `json:"frames"`
	Clusters       int64 `json:"clusters"`
	UnpairedFrames int   `json:"unpaired_frames"` // their clusters count as only in this file
}

// The kinds of Difference.
const (
	OnlyInA = "only_in_a"
	OnlyInB = "only_in_b"
	Values  = "values"
)

// Difference is a cluster on which the files disagree.
type Difference struct {
	Kind  string `json:"kind"`
	Frame uint64 `json:"frame"` // as the second file numbers it for OnlyInB, else as the first does
	X     int    `json:"x"`
	Y     int    `json:"y"`
}

// Result is the outcome of a comparison. Two clusters match if they have the
// same frame and centre.
type Result struct {
	// Identical means that every cluster has a match within the tolerance.
	Identical    bool  `json:"identical"`
	A            Side  `json:"a"`
	B            Side  `json:"b"`
	Matched      int64 `json:"matched"`
	OnlyInA      int64 `json:"only_in_a"`
	OnlyInB      int64 `json:"only_in_b"`
	ValuesDiffer int64 `json:"values_differ"` // among the matched clusters
	// MaxDifference is the largest finite difference in a cell of a match.
	MaxDifference float64      `json:"max_difference"`
	Examples      []Difference `json:"examples"`
	Warnings      []error      `json:"-"`
	Spectra       *Spectra     `json:"-"`
}

// side reads one file's frames in any order.
type side struct {
	*format.ClusterReader
	batch cluster.Batch
	frame cluster.Frame
	order []place
}

// place is a cluster's centre and its index in the frame.
type place struct {
	centre uint32
	index  int
}

// load reads the frame at a position; unpaired loads one without clusters.
func (s *side) load(position int) error {
	s.frame = cluster.Frame{Layout: s.Layout()}
	if position == unpaired {
		return nil
	}
	if err := s.SeekFrame(position); err != nil {
		return err
	}
	if err := s.Read(&s.batch, 1); err != nil {
		return err
	}
	s.frame = s.batch.Frame(0)
	return nil
}

// sort orders the frame's clusters by centre, and those of one centre by value.
func (s *side) sort() {
	s.order = s.order[:0]
	for i := range s.frame.Len() {
		c := s.frame.At(i)
		s.order = append(s.order, place{uint32(c.Y())<<16 | uint32(c.X()), i})
	}
	slices.SortFunc(s.order, func(p, q place) int {
		order := cmp.Compare(p.centre, q.centre)
		for cell := 0; order == 0 && cell < s.frame.Layout.Size*s.frame.Layout.Size; cell++ {
			order = cmp.Compare(s.frame.At(p.index).Value(cell), s.frame.At(q.index).Value(cell))
		}
		return order
	})
}

func (s *side) describe() Side {
	return Side{Path: s.Info().Name, Layout: s.Layout(), Frames: s.Info().Frames}
}

type comparison struct {
	Result
	options Options
	a, b    side
}

// Files compares two files with clusters of one size. Their types may differ.
func Files(ctx context.Context, a, b *format.ClusterReader, o Options) (Result, error) {
	if a.Layout().Size != b.Layout().Size {
		return Result{}, fmt.Errorf("%s holds clusters of %v and %s of %v; %w compares their middles",
			a.Info().Name, a.Layout(), b.Info().Name, b.Layout(), option.Named("reduce"))
	}
	c := comparison{options: o, a: side{ClusterReader: a}, b: side{ClusterReader: b}}
	c.A, c.B, c.Examples = c.a.describe(), c.b.describe(), []Difference{}
	if o.Spectra {
		var err error
		if c.Spectra, err = newSpectra(&c.a, &c.b); err != nil {
			return Result{}, err
		}
	}
	for done, p := range pairFrames(a, b, o.ByPosition) {
		if ctx.Err() != nil {
			return Result{}, context.Cause(ctx)
		}
		if err := c.frames(p); err != nil {
			return Result{}, err
		}
		if o.Progress != nil {
			o.Progress(min(done+1, c.A.Frames))
		}
	}
	c.Identical = c.OnlyInA+c.OnlyInB+c.ValuesDiffer == 0
	c.Warnings = c.pairingAdvice()
	return c.Result, nil
}

func (c *comparison) frames(p pair) error {
	if err := c.a.load(p.a); err != nil {
		return err
	}
	if err := c.b.load(p.b); err != nil {
		return err
	}
	if p.a == unpaired {
		c.B.UnpairedFrames++
	} else if p.b == unpaired {
		c.A.UnpairedFrames++
	}
	a, b := c.a.frame, c.b.frame
	c.A.Clusters += int64(a.Len())
	c.B.Clusters += int64(b.Len())
	if c.Spectra != nil {
		c.Spectra.add(a, b)
	}
	if a.Layout == b.Layout && bytes.Equal(a.Records, b.Records) {
		c.Matched += int64(a.Len())
		return nil
	}
	c.a.sort()
	c.b.sort()
	for restA, restB := c.a.order, c.b.order; len(restA)+len(restB) > 0; {
		switch {
		case len(restB) == 0 || len(restA) > 0 && restA[0].centre < restB[0].centre:
			c.OnlyInA++
			c.note(OnlyInA, a, restA[0])
			restA = restA[1:]
		case len(restA) == 0 || restB[0].centre < restA[0].centre:
			c.OnlyInB++
			c.note(OnlyInB, b, restB[0])
			restB = restB[1:]
		default:
			c.Matched++
			if c.differ(a.At(restA[0].index), b.At(restB[0].index)) {
				c.ValuesDiffer++
				c.note(Values, a, restA[0])
			}
			restA, restB = restA[1:], restB[1:]
		}
	}
	return nil
}

func (c *comparison) differ(a, b cluster.Cluster) (differ bool) {
	if c.A.Type == c.B.Type && bytes.Equal(a.Values(), b.Values()) {
		return false
	}
	for cell := range c.A.Size * c.A.Size {
		va, vb := a.Value(cell), b.Value(cell)
		if cmp.Compare(va, vb) == 0 { // also if both are NaN
			continue
		}
		difference := math.Abs(va - vb)
		differ = differ || math.IsNaN(difference) || difference > c.options.Tolerance
		if difference > c.MaxDifference && !math.IsInf(difference, 0) {
			c.MaxDifference = difference
		}
	}
	return differ
}

func (c *comparison) note(kind string, f cluster.Frame, p place) {
	if len(c.Examples) < c.options.Examples {
		c.Examples = append(c.Examples, Difference{kind, f.Number, f.At(p.index).X(), f.At(p.index).Y()})
	}
}
