package bench

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

// IO measures reading frames into the ring, and writing clusters, each alone.
func IO(ctx context.Context, o Options) ([]Result, error) {
	if o.Read != "" {
		src, err := format.OpenFrames(o.Read, format.FrameOptions{})
		if err != nil {
			return nil, err
		}
		defer src.Close()
		s := &suite{Options: o, ctx: ctx}
		err = s.measureReads(src)
		return s.results, err
	}
	o.Compute.Device = compute.CPU // nothing here needs the GPU's floors
	return o.onStandard(ctx, func(s *suite) error {
		err := s.measureReads(s.file)
		for i := 0; i < len(o.Sizes) && err == nil; i++ {
			err = s.measureWrites(o.Sizes[i])
		}
		return err
	})
}

func (s *suite) measureReads(src frame.Source) error {
	info := src.Info()
	if info.Frames == 0 {
		return fmt.Errorf("%s has no frames to read", info.Name)
	}
	for _, readers := range slices.Compact([]int{cmp.Or(s.Compute.Threads, 1), cmp.Or(s.Compute.Threads, runtime.GOMAXPROCS(0))}) {
		if _, err := s.measureRead("read "+info.Format, src, readers); err != nil {
			return err
		}
	}
	return nil
}

// noWork is the step of a job that only reads.
var noWork = pipeline.Step{Do: func(*pipeline.Slot) error { return nil }}

func (s *suite) measureRead(name string, src frame.Source, readers int) (Result, error) {
	job := pipeline.Job{Source: src, Options: s.Compute, Ring: pipeline.Ring{Readers: readers}, Steps: []pipeline.Step{noWork}}
	return s.add(Result{Case: name, Threads: readers, BytesPerFrame: float64(src.Info().FrameBytes())}, 0,
		func(*Result) (*timeline.Timeline, error) { return job.Run(s.ctx) })
}

func (s *suite) measureWrites(size int) error {
	batches, err := s.clusters(s.ctx, size)
	if err != nil {
		return err
	}
	for _, extension := range []string{".clust", ".npy", ".parquet"} {
		_, err := s.add(Result{Case: "write " + extension, Size: size}, 0, func(r *Result) (*timeline.Timeline, error) {
			path, frames := filepath.Join(s.dir, "out"+extension), s.file.Info().Frames
			line, err := timed(frames, func() error { return writeFile(s.ctx, path, batches) })
			if err != nil {
				return nil, err
			}
			file, err := os.Stat(path)
			if err != nil {
				return nil, err
			}
			r.BytesPerFrame = float64(file.Size()) / float64(frames)
			return line, os.Remove(path)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func writeFile(ctx context.Context, path string, batches []*cluster.Batch) error {
	file, err := format.CreateClusters(path, batches[0].Layout(), format.CreateOptions{Force: true})
	if err != nil {
		return err
	}
	defer file.Close()
	if err := writeAll(ctx, file, batches); err != nil {
		return err
	}
	return file.Commit(format.Description{})
}
