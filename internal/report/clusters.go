package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
)

func (b *builder) addClusters(path string) error {
	file, err := format.OpenClusters(path, b.Clusters)
	if err != nil {
		return err
	}
	defer file.Close()
	info := file.Info()
	s := b.section(photonsPlace, "Clusters", path, spectrumTopic, hitsTopic, etaTopic)
	s.Warnings = info.Warnings
	run := provenance{path: path, shape: info.Shape, settings: marshalled(info.Settings), summary: marshalled(info.Summary), tellsPhotonsApart: true}
	if run.corrections = correctionsIn(run.summary); info.Layout.Type == frame.Int32 || info.Layout.Type == frame.Int16 {
		run.unit = "ADU"
	}
	p := photons{noun: "clusters", energy: fmt.Sprintf("%d×%[1]d sum", info.Layout.Size), unit: b.addProvenance(s, run),
		count: info.Clusters, hits: newHitMap(info.Shape), rate: rateOf(file)}

	sums, etas, err := b.sampleClusters(file)
	if err != nil {
		return err
	}
	p.spectrum = newSpectrum(sums)
	if err := b.countClusters(file, p); err != nil {
		return err
	}
	pileUp, err := file.PileUp(b.ctx)
	if err != nil {
		return err
	}
	s.AddFact("Clusters", "%s", words.Grouped(info.Clusters))
	s.AddFact("Frames", "%s", words.Grouped(info.Frames))
	s.AddFact("Clusters per frame", "%s", rounded(float64(info.Clusters)/float64(max(1, info.Frames))))
	s.addPileUp(pileUp)
	if info.Shape.Check() == nil {
		s.AddFact("Sensor", "%d × %d", info.Shape.Rows, info.Shape.Cols)
	}
	s.AddFact("Window", "%v", info.Layout)
	b.drawPhotons(s, p)
	if len(sums) > 0 {
		axes := plot.Axes{Title: "Eta distribution", X: "ηx (share of the charge, right column)", Y: "ηy (share of the charge, lower row)"}
		b.draw(s, axes.Title, plot.Plane(axes, "clusters per bin", frame.Shape{Rows: etaBins, Cols: etaBins}, etas,
			plot.Extent{Left: etaLo, Right: etaHi, Top: etaLo, Bottom: etaHi}),
			fmt.Sprintf("Full eta2, of the best 2×2 block, for %s from all over the run.", words.CountOf(len(sums), "cluster")))
	}
	return nil
}

// indexed is a file of clusters or photons.
type indexed interface {
	Len() int
	Number(position int) uint64
	Count(position int) int
}

// rateOf needs only the file's index.
func rateOf(file indexed) *rate {
	frames := file.Len()
	if frames == 0 {
		return nil
	}
	first, last := file.Number(0), file.Number(0)
	for i := range frames {
		first, last = min(first, file.Number(i)), max(last, file.Number(i))
	}
	r := newRate(first, last)
	for i := range frames {
		r.hits[r.bin(file.Number(i))] += float64(file.Count(i))
		r.frames[r.bin(file.Number(i))]++
	}
	return r
}

// Noise takes η a little past its range of 0 to 1.
const (
	etaLo, etaHi = -0.2, 1.2
	etaBins      = 70
)

// sampleClusters returns the sums and the eta histogram of frames that are
// evenly spaced by their clusters. Saturated clusters have no η, and are left out.
func (b *builder) sampleClusters(file *format.ClusterReader) (sums, etas []float64, err error) {
	var batch cluster.Batch
	var values []eta.Value
	info, passed := file.Info(), int64(0)
	etas = make([]float64, etaBins*etaBins)
	for position := range info.Frames {
		count := file.Count(position)
		passed += int64(count)
		if count == 0 || float64(len(sums)) >= sampleSize*float64(passed)/float64(info.Clusters) {
			continue
		}
		f, err := file.ReadFrame(position, &batch)
		if err := cmp.Or(err, b.stopped(info.Name)); err != nil {
			return nil, nil, err
		}
		if values, err = eta.FullEta2.Append(values[:0], f); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", info.Name, err)
		}
		for i, v := range values {
			sum := f.At(i).Sum()
			if holdsMarks(sum) {
				continue
			}
			sums = append(sums, sum)
			if x, y := (v.X-etaLo)*etaBins/(etaHi-etaLo), (v.Y-etaLo)*etaBins/(etaHi-etaLo); min(x, y) >= 0 && max(x, y) < etaBins {
				etas[int(y)*etaBins+int(x)]++
			}
		}
	}
	return sums, etas, file.SeekFrame(0)
}

func (b *builder) countClusters(file *format.ClusterReader, p photons) error {
	var batch cluster.Batch
	info := file.Info()
	for done, progress := 0, b.Progress("clusters", info.Frames); ; progress(done) {
		if err := cmp.Or(file.Read(&batch, 4096), b.stopped(info.Name)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i := range batch.Len() {
			f := batch.Frame(i)
			for j := range f.Len() {
				c := f.At(j)
				p.spectrum.add(c.Sum())
				p.hits.add(c.X(), c.Y())
			}
		}
		done += batch.Len()
	}
}
