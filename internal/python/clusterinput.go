package python

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/npyclusters"
	"github.com/sluice-xray/sluice/internal/job/inputs"
)

// clusterInput is an argument: a file of clusters, or the bytes of a structured array.
type clusterInput struct {
	Path string
	Rows array[uint8]
	cluster.Layout
}

// sensor is the shape on which the inputs of an operation agree. It is zero while none states it.
type sensor struct {
	shape frame.Shape
	by    string
}

func (s *sensor) agree(by string, shape frame.Shape) error {
	switch {
	case s.shape == frame.Shape{}:
		s.shape, s.by = shape, by
	case shape != frame.Shape{} && shape != s.shape:
		return fmt.Errorf("%s has a sensor of %v, but %s has one of %v (rows x columns)", cmp.Or(s.by, "`shape`"), s.shape, by, shape)
	}
	return nil
}

// openClusters opens inputs until the operation ends.
func (c *call) openClusters(s *sensor, given ...clusterInput) (sources []cluster.Source, err error) {
	var paths []string
	for _, in := range given {
		if in.Rows.shape != nil {
			if err := in.Check(); err != nil {
				return nil, err
			}
			sources = append(sources, newRowSource(in.Layout, in.Rows.values))
			continue
		}
		file, err := format.OpenClusters(in.Path, format.ClusterOptions{})
		if err != nil {
			return nil, err
		}
		c.opened = append(c.opened, file)
		c.warn(file.Info().Warnings...)
		if err := s.agree(in.Path, file.Info().Shape); err != nil {
			return nil, err
		}
		sources, paths = append(sources, file), append(paths, in.Path)
	}
	return sources, inputs.CheckDistinct(paths, paths)
}

// rowSource is a structured array as a cluster.Source. Each stretch of rows with one number is a frame.
type rowSource struct {
	layout cluster.Layout
	rows   []byte
	starts []int // of each frame in rows, and then their end
}

func newRowSource(layout cluster.Layout, rows []byte) rowSource {
	s, rowBytes := rowSource{layout: layout, rows: rows}, npyclusters.RowBytes(layout)
	for at := 0; at < len(rows); at += rowBytes {
		if at == 0 || s.number(at) != s.number(at-rowBytes) {
			s.starts = append(s.starts, at)
		}
	}
	s.starts = append(s.starts, len(rows))
	return s
}

func (s rowSource) number(at int) uint64   { return binary.LittleEndian.Uint64(s.rows[at:]) }
func (s rowSource) Name() string           { return "the array of clusters" }
func (s rowSource) Layout() cluster.Layout { return s.layout }
func (s rowSource) Len() int               { return len(s.starts) - 1 }

func (s rowSource) Count(position int) int {
	return (s.starts[position+1] - s.starts[position]) / npyclusters.RowBytes(s.layout)
}

func (s rowSource) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	scratch.Reset(s.layout)
	f := scratch.Add(s.number(s.starts[position]), s.Count(position))
	npyclusters.Take(f, s.rows[s.starts[position]:])
	return f, nil
}

// inOrder is a source that is read frame by frame, and reports that as progress.
type inOrder struct {
	cluster.Source
	call    *call
	advance func(done int)
}

func (c *call) inOrder(activity string, src cluster.Source) inOrder {
	return inOrder{src, c, c.count(activity, src.Len())}
}

func (r inOrder) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	f, err := r.Source.ReadFrame(position, scratch)
	r.advance(position + 1)
	return f, cmp.Or(err, r.call.Err())
}

// writeTo relies on both kinds of source leaving the frame in their scratch.
func (r inOrder) writeTo(sink cluster.Sink) (err error) {
	var batch cluster.Batch
	for position := 0; position < r.Len() && err == nil; position++ {
		if _, err = r.ReadFrame(position, &batch); err == nil {
			err = sink.Write(&batch)
		}
	}
	return err
}
