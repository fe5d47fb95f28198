package bench

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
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
		return measureReads(ctx, src, o)
	}
	s, err := newStandard(ctx, o)
	defer s.close()
	if err != nil {
		return nil, err
	}
	results, err := measureReads(ctx, s.file, o)
	if err != nil {
		return nil, err
	}
	for _, size := range o.Sizes {
		writes, err := measureWrites(ctx, s, size, o)
		if err != nil {
			return nil, err
		}
		results = append(results, writes...)
	}
	return results, nil
}

func measureReads(ctx context.Context, src frame.Source, o Options) (results []Result, err error) {
	info := src.Info()
	if info.Frames == 0 {
		return nil, fmt.Errorf("%s has no frames to read", info.Name)
	}
	counts := slices.Compact([]int{1, runtime.GOMAXPROCS(0)})
	if o.Compute.Threads > 0 {
		counts = []int{o.Compute.Threads}
	}
	for _, readers := range counts {
		r, err := measureRead(ctx, src, readers, o)
		if err != nil {
			return nil, err
		}
		results = append(results, r)
	}
	return results, nil
}

func measureRead(ctx context.Context, src frame.Source, readers int, o Options) (Result, error) {
	job := pipeline.Job{Source: src, Options: o.Compute, Ring: pipeline.Ring{Readers: readers},
		Steps: []pipeline.Step{{Do: func(*pipeline.Slot) error { return nil }}}}
	return o.measure(Result{Case: "read " + src.Info().Format, Threads: readers, BytesPerFrame: float64(src.Info().FrameBytes())},
		func(*Result) (*timeline.Timeline, error) { return job.Run(ctx) })
}

func measureWrites(ctx context.Context, s *standard, size int, o Options) (results []Result, err error) {
	batches, err := s.clusters(ctx, size)
	if err != nil {
		return nil, err
	}
	for _, extension := range []string{".clust", ".npy", ".parquet"} {
		r, err := o.measure(Result{Case: "write " + extension, Size: size}, func(r *Result) (*timeline.Timeline, error) {
			path, frames := filepath.Join(s.dir, "out"+extension), s.file.Info().Frames
			line, err := timed(frames, func() error { return writeFile(ctx, path, batches) })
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
			return nil, err
		}
		results = append(results, r)
	}
	return results, nil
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
