package report

import (
	"cmp"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/photon"
)

// addPhotonList reads the list twice: for the spectrum's range, and to fill it.
func (b *builder) addPhotonList(path string) error {
	file, err := format.OpenPhotons(path, format.PhotonOptions{})
	if err != nil {
		return err
	}
	defer file.Close()
	info := file.Info()
	s := b.section(photonsPlace, "Photons", path, spectrumTopic, hitsTopic)
	s.Warnings = info.Warnings
	s.addTable("Settings", marshalled(info.Settings))
	s.addTable("Totals", marshalled(info.Summary), "windows", "flat_totals", "pile_up")
	p := photons{noun: "photons", energy: "energy", unit: cmp.Or(string(info.Unit), unknownUnit), count: info.Photons, hits: newHitMap(info.Shape), rate: rateOf(file)}
	if p.rate != nil && info.EmptyFramesUnknown {
		p.rate.countEveryNumber()
	}

	var sample []float64
	var seen, overlapped int64
	err = b.eachPhoton(file, func(one photon.Photon) {
		if seen++; seen%(info.Photons/sampleSize+1) == 0 {
			sample = append(sample, one.Energy)
		}
		if p.hits.add(int(one.X), int(one.Y)); one.Shared > 1 {
			overlapped++
		}
	})
	if err != nil {
		return err
	}
	p.spectrum = newSpectrum(sample)
	lone := spectrum{Axis: p.spectrum.Axis, counts: make([]float64, p.spectrum.Bins)}
	err = b.eachPhoton(file, func(one photon.Photon) {
		x, y := int(one.X), int(one.Y)
		if p.spectrum.add(one.Energy); one.Shared <= 1 && min(x, y) > 0 && x != info.Shape.Cols-1 && y != info.Shape.Rows-1 {
			lone.add(one.Energy)
		}
	})
	if err != nil {
		return err
	} else if overlapped > 0 {
		p.lone = lone.counts
	}
	s.AddFact("Photons", "%s", words.Grouped(info.Photons))
	s.AddFact("Photons that shared their patch", "%s", words.Grouped(overlapped))
	if !info.EmptyFramesUnknown {
		s.AddFact("Frames", "%s", words.Grouped(info.Frames))
	}
	s.addPileUp(file.PileUp(info.Shape, overlapped))
	if info.Shape.Check() == nil {
		s.AddFact("Sensor", "%d × %d", info.Shape.Rows, info.Shape.Cols)
	}
	b.drawPhotons(s, p)
	return nil
}

func (b *builder) eachPhoton(src photon.Source, visit func(photon.Photon)) error {
	return photon.Copy(b.ctx, src, photon.SinkFunc(func(batch *photon.Batch) error {
		for _, p := range batch.Photons() {
			visit(p)
		}
		return nil
	}), b.Progress("photons", src.Len()))
}
