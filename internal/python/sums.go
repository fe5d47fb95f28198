package python

import (
	"encoding/json"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job"
)

func init() {
	Register("sum", runSum)
	Register("fit sums", func(c *Call, args struct {
		jobArgs
		Sums sums
	}) (any, error) {
		f, err := args.Sums.shared()
		if err != nil {
			return nil, err
		}
		_, results, err := args.runWith(c, func(j job.Job) { j.(*job.Fit).Sums = &f })
		return results, err
	})

	Register("load sums", func(c *Call, args struct {
		Path   string
		Unread []string // the arrays that Python reads itself
	}) (any, error) {
		d, err := sumfile.Describe(args.Path)
		if err != nil {
			return nil, err
		}
		f, err := d.Load(args.Path, slices.DeleteFunc(d.Names(), func(name string) bool { return slices.Contains(args.Unread, name) })...)
		if err != nil {
			return nil, err
		}
		return c.sumsOf(f.Contents())
	})
	Register("save sums", func(c *Call, args saving[sums]) (any, error) {
		f, err := args.Value.shared()
		if err != nil {
			return nil, err
		}
		file, err := sumfile.Create(args.Path, output.Policy{Force: args.Force})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return nil, file.Commit(c, f.Contents())
	})

	Register("load series", func(c *Call, args struct{ Path string }) (any, error) {
		t, err := seriescsv.Read(args.Path)
		if err != nil {
			return nil, err
		}
		return c.seriesOf(t)
	})
	Register("save series", func(_ *Call, args saving[series]) (any, error) {
		t := seriescsv.Table{Points: rowsOf[seriescsv.Point](args.Value.Points.Values), Cells: rowsOf[seriescsv.Cell](args.Value.Cells.Values)}
		if err := json.Unmarshal([]byte(args.Value.Description), &t.Description); err != nil {
			return nil, err
		}
		file, err := seriescsv.Create(args.Path, output.Policy{Force: args.Force})
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return nil, file.CommitTable(&t)
	})
}

// runWith is runJob for a job that has fields besides its options.
func (a jobArgs) runWith(c *Call, set func(job.Job)) (job.Report, Object, error) {
	j, err := a.decode()
	if err != nil {
		return nil, nil, err
	}
	set(j)
	in, err := a.Inputs.forJob()
	if err != nil {
		return nil, nil, err
	}
	if err := checkMemory(in, a.Options); err != nil {
		return nil, nil, err
	}
	results := Object{}
	report, err := j.Run(c, c, in, c.outputs(a.Keep, results))
	if err != nil {
		return nil, nil, err
	}
	results["report"] = job.WithWarnings(report, Keywords.Texts(c.warnings))
	return report, results, nil
}

// runSum also returns "sums" and "series", if the options keep them.
func runSum(c *Call, args jobArgs) (any, error) {
	report, results, err := args.runWith(c, func(job.Job) {})
	if err != nil {
		return nil, err
	}
	r := report.(*job.SumReport)
	if r.Sums != nil {
		results["sums"], err = c.sumsOf(*r.Sums)
	}
	if r.Series != nil && err == nil {
		results["series"], err = c.seriesOf(r.Series)
	}
	return results, err
}

// sums is a sluice.Sums. Its description stays text, which keeps the order of its keys.
type sums struct {
	Description string
	Arrays      map[string]*ndarray
}

func (s sums) shared() (f sumfile.File, err error) {
	if err := json.Unmarshal([]byte(s.Description), &f.Description); err != nil {
		return f, err
	}
	f.Loaded = map[string]npy.Array{}
	for _, name := range f.Names() {
		if s.Arrays[name] == nil {
			return f, fmt.Errorf("the Sums lack their array %q", name)
		}
		f.Loaded[name] = *s.Arrays[name].npy()
	}
	if err := f.Check(); err != nil {
		return f, fmt.Errorf("the Sums: %w", err)
	}
	return f, nil
}

func (c *Call) sumsOf(contents sumfile.Contents) (Object, error) {
	arrays := Object{}
	for _, name := range contents.Names() {
		block, bytes := c.NewBlock("the sums"), contents.BytesOf(name)
		if err := contents.Each(name, func(piece []byte) error { return block.Add(c, piece, bytes) }); err != nil {
			return nil, err
		}
		t, dims := contents.LayoutOf(name)
		if arrays[name] = (Object{"bytes": block, "dtype": t, "shape": dims}); name != sumfile.Data {
			contents.Arrays[name] = sumfile.Stored{}
		}
	}
	text, err := json.Marshal(contents.Description)
	return Object{"description": string(text), "arrays": arrays}, err
}

// series is a sluice.Series.
type series struct {
	Description   string
	Points, Cells Array[uint8]
}

func (c *Call) seriesOf(t *seriescsv.Table) (Object, error) {
	points, cells := c.NewBlock("the series"), c.NewBlock("the series")
	text, err := json.Marshal(t.Description)
	if err == nil {
		err = points.Add(c, bytesOf(t.Points), 0)
	}
	if err == nil {
		err = cells.Add(c, bytesOf(t.Cells), 0)
	}
	return Object{"description": string(text), "points": points, "cells": cells}, err
}

// rowsOf is the reverse of bytesOf.
func rowsOf[T any](stored []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(stored))), len(stored)/int(unsafe.Sizeof(*new(T))))
}
