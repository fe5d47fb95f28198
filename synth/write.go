package synth

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/format/npy"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sls"
)

// Files are the paths of a written run.
type Files struct {
	Dark  string `json:"dark"`  // the master of the dark frames
	Data  string `json:"data"`  // the master of the frames with photons
	Truth string `json:"truth"` // a .npy with the frame, x, y and energy of each photon
	Gains string `json:"gains"` // a .npy with what a photon of the first line gives in each pixel, in ADU
	// BadPixels is a .npy with 1 for a hot pixel and 2 for a noisy one. A sensor without bad pixels has none.
	BadPixels string `json:"bad_pixels,omitempty"`
	Raster    string `json:"raster,omitempty"` // a CSV table with the frame, x and y of a Raster's points
}

// WriteOptions are the settings of Write.
type WriteOptions struct {
	Darks, Frames int
	Force         bool           // replace existing files
	Progress      func(done int) // counts darks, then frames
}

// Write makes the folder dir, and writes the run there as slsReceiver would.
func (r Run) Write(ctx context.Context, dir string, o WriteOptions) (Files, error) {
	darks, darkErr := r.Darks(o.Darks)
	data, dataErr := r.Data(o.Frames)
	if err := cmp.Or(darkErr, dataErr); err != nil {
		return Files{}, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Files{}, err
	}
	darkMaster, darkFiles := layoutOf(darks).Files(filepath.Join(dir, "dark"))
	dataMaster, dataFiles := layoutOf(data).Files(filepath.Join(dir, "data"))
	paths := Files{Dark: darkMaster, Data: dataMaster, Truth: filepath.Join(dir, "photons.npy"), Gains: filepath.Join(dir, "photon_adu.npy")}

	// Masters come last, so that a run is whole once it can be opened.
	var files []*output.File
	for _, path := range []string{paths.Truth, paths.Gains, darkFiles[0], dataFiles[0], darkMaster, dataMaster} {
		file, err := output.Policy{Force: o.Force}.Create(path)
		if err != nil {
			return Files{}, err
		}
		defer file.Discard()
		files = append(files, file)
	}
	var extras []*output.File
	if r.Hot.Pixels+r.Noisy.Pixels > 0 {
		paths.BadPixels = filepath.Join(dir, "bad_pixels.npy")
		file, err := output.Policy{Force: o.Force}.Create(paths.BadPixels)
		if err != nil {
			return Files{}, err
		}
		defer file.Discard()
		if err := r.writeBadPixels(file); err != nil {
			return Files{}, err
		}
		extras = append(extras, file)
	}
	if r.Raster != (Raster{}) {
		paths.Raster = filepath.Join(dir, "raster.csv")
		file, err := output.Policy{Force: o.Force}.Create(paths.Raster)
		if err != nil {
			return Files{}, err
		}
		defer file.Discard()
		if err := r.Raster.writeTable(file, o.Frames); err != nil {
			return Files{}, err
		}
		extras = append(extras, file)
	}
	progressFrom := func(before int) func(int) {
		return func(done int) {
			if o.Progress != nil {
				o.Progress(before + done)
			}
		}
	}
	if err := writeRun(ctx, darks, Scan{}, files[2], files[4], progressFrom(0)); err != nil {
		return Files{}, err
	}
	if err := writeRun(ctx, data, r.Scan, files[3], files[5], progressFrom(o.Darks)); err != nil {
		return Files{}, err
	}
	if err := r.writeTruth(ctx, files[0], o.Frames); err != nil {
		return Files{}, err
	}
	peaks := r.Gains()
	for i := range peaks {
		peaks[i] *= r.mainEnergy()
	}
	if err := npy.WriteArray(files[1], npy.Array{Shape: []int{r.Shape.Rows, r.Shape.Cols}, Type: frame.Float64, Data: unsafeslice.Bytes(peaks)}); err != nil {
		return Files{}, err
	}
	return paths, output.Commit(append(extras, files...)...)
}

func (r Run) writeBadPixels(file *output.File) error {
	flaws := make([]uint8, r.Shape.Pixels())
	hot, noisy := r.BadPixels()
	for _, pixel := range hot {
		flaws[pixel] = 1
	}
	for _, pixel := range noisy {
		flaws[pixel] = 2
	}
	return npy.WriteArray(file, npy.Array{Shape: []int{r.Shape.Rows, r.Shape.Cols}, Type: frame.Uint8, Data: flaws})
}

func layoutOf(src frame.Source) sls.Run {
	return sls.Run{Detector: frame.Moench, Shape: src.Info().Shape, Frames: src.Info().Frames}
}

func writeRun(ctx context.Context, src frame.Source, scan Scan, data, master *output.File, progress func(int)) error {
	layout, out := layoutOf(src), bufio.NewWriterSize(data, 1<<16)
	layout.Scan = [3]int{scan.Start, scan.Stop, scan.Step}
	write := pipeline.Step{Engine: pipeline.Write, Do: func(slot *pipeline.Slot) error {
		// The buffer keeps the first error for Flush.
		for i, meta := range slot.Frames.Meta {
			_, _ = out.Write(layout.AppendHeader(out.AvailableBuffer(), meta.Number))
			_, _ = out.Write(slot.Frames.Frame(i))
		}
		return out.Flush()
	}}
	if _, err := (pipeline.Job{Source: src, Options: compute.Options{Progress: progress}, Steps: []pipeline.Step{write}}).Run(ctx); err != nil {
		return err
	}
	_, err := master.Write(layout.Master())
	return err
}

var truthFields = []npy.Field{
	{Name: "frame", Type: frame.Uint64}, {Name: "x", Type: frame.Float64}, {Name: "y", Type: frame.Float64}, {Name: "energy", Type: frame.Float64},
}

func (r Run) writeTruth(ctx context.Context, file *output.File, frames int) error {
	records := npy.RecordHeader(truthFields, r.TotalPhotons(frames))
	var photons []Photon
	var generator rand.PCG
	for position := range frames {
		if _, err := file.Write(records); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("stopped writing %s: %w", file.Path(), context.Cause(ctx))
		}
		records, photons = records[:0], r.appendPhotons(photons[:0], &generator, dataStreams, position)
		for _, p := range photons {
			for _, field := range [...]uint64{uint64(position + 1), math.Float64bits(p.X), math.Float64bits(p.Y), math.Float64bits(p.Energy)} {
				records = binary.LittleEndian.AppendUint64(records, field)
			}
		}
	}
	_, err := file.Write(records)
	return err
}
