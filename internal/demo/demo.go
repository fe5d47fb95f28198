// Package demo goes from nothing to a picture: it makes a synthetic run, finds
// its photons, and draws their spectrum and hit map.
package demo

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/output"
	"github.com/sluice-xray/sluice/internal/plot"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

const (
	darks, frames = 300, 500
	binWidth      = 10 // ADU
	bins          = 300
)

// Result says what the demo made.
type Result struct {
	synth.Files
	Output  string           `json:"output"`
	Picture string           `json:"picture"`
	Photons int              `json:"photons"`
	Peak    float64          `json:"peak_adu"`
	Summary *cluster.Summary `json:"-"`
}

// Progress starts an activity of so many frames, and returns what advances it.
type Progress func(activity string, frames int) func(done int)

// Run writes the demo's files into dir.
func Run(ctx context.Context, dir string, force bool, progress Progress) (Result, error) {
	run := synth.Standard()
	r := Result{Output: filepath.Join(dir, "photons.clust"), Picture: filepath.Join(dir, "demo.png"), Photons: frames * run.Photons}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return r, err
	}
	picture, err := output.Policy{Force: force}.Create(r.Picture)
	if err != nil {
		return r, err
	}
	defer picture.Discard()
	out, err := format.CreateClusters(r.Output, cluster.Options{}.Layout(), format.CreateOptions{Force: force})
	if err != nil {
		return r, err
	}
	defer out.Close()
	r.Files, err = run.Write(ctx, dir, synth.WriteOptions{Darks: darks, Frames: frames, Force: force, Progress: progress("making", darks+frames)})
	if err != nil {
		return r, err
	}
	if r.Summary, err = find(ctx, r.Files, out, progress); err != nil {
		return r, err
	}
	if err := out.Commit(format.Description{Shape: run.Shape, Summary: r.Summary.Totals}); err != nil {
		return r, err
	}
	spectrum, err := spectrumOf(r.Output)
	if err != nil {
		return r, err
	}
	r.Peak = (float64(slices.Index(spectrum, slices.Max(spectrum))) + 0.5) * binWidth
	if err := draw(picture, spectrum, r.Summary); err != nil {
		return r, err
	}
	return r, output.Commit(picture)
}

func find(ctx context.Context, files synth.Files, out cluster.Sink, progress Progress) (*cluster.Summary, error) {
	dark, err := format.OpenFrames(files.Dark, format.OpenOptions{})
	if err != nil {
		return nil, err
	}
	defer dark.Close()
	data, err := format.OpenFrames(files.Data, format.OpenOptions{})
	if err != nil {
		return nil, err
	}
	defer data.Close()
	start, _, err := pedestal.Measure(ctx, dark, pedestal.Options{})
	if err != nil {
		return nil, err
	}
	return cluster.Find(ctx, data, start, out, cluster.Options{Compute: compute.Options{Progress: progress("photons", frames)}})
}

func spectrumOf(path string) ([]float64, error) {
	file, err := format.OpenClusters(path, format.ClusterOptions{})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	spectrum := make([]float64, bins)
	for batch := new(cluster.Batch); ; {
		if err := file.Read(batch, frames); err == io.EOF {
			return spectrum, nil
		} else if err != nil {
			return nil, err
		}
		for f := range batch.Len() {
			for clusters, i := batch.Frame(f), 0; i < clusters.Len(); i++ {
				if sum := clusters.At(i).Sum(); sum >= 0 && sum < bins*binWidth {
					spectrum[int(sum)/binWidth]++
				}
			}
		}
	}
}

func draw(w io.Writer, spectrum []float64, s *cluster.Summary) error {
	hits := make([]float64, len(s.Hits))
	for i, count := range s.Hits {
		hits[i] = float64(count)
	}
	return plot.WritePNG(w,
		plot.Steps(plot.Axes{Title: "Spectrum of a synthetic run", X: "3×3 cluster sum (ADU)", Y: "clusters per 10 ADU"},
			plot.Series{Hi: bins * binWidth, Values: spectrum}),
		plot.Map(plot.Axes{Title: "Hit map", X: "x (pixels)", Y: "y (pixels)"}, "clusters", s.Pedestal.Shape, hits))
}
