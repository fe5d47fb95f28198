package job

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job/convert"
	"github.com/sluice-xray/sluice/photon"
)

func (c *Convert) convertPhotons(ctx context.Context, r *run) (Report, error) {
	if c.NoiseMap != "" || c.Reduce != 0 {
		return nil, fmt.Errorf("%s holds photons, and %w and %w apply only to clusters", c.Files[0], named("noise-map"), named("reduce"))
	}
	if _, err := kindOf(c.Files[0], c.Reading, c.ClusterReading != ClusterReading{}); err != nil {
		return nil, err
	}
	if err := c.checkForList(c.Files[0], format.Photons); err != nil {
		return nil, err
	}
	o := format.PhotonOptions{ROI: c.ROI.area, Lone: c.Lone}
	if c.Energy.given() {
		o.Energy = &cluster.EnergyRange{Lo: c.Energy.lo, Hi: c.Energy.hi}
	}
	lists, err := r.openAllPhotons(c.Files, o, stated(c.Shape))
	if err != nil {
		return nil, err
	}
	file, shape := lists.all[0].Source.(*format.PhotonReader), lists.sensor.shape
	if err := r.checkRange(c.Frames, c.Files[0], file.Len()); err != nil {
		return nil, err
	}
	facts := file.Info().PhotonFacts
	out, err := format.CreatePhotons(c.Output, facts, r.createOptions())
	if err != nil {
		return nil, err
	}
	r.keep(out)
	first, end := c.Frames.First, min(c.Frames.end(), file.Len())
	totals, err := convert.Photons(ctx, photon.OnSensor(photon.Slice(file, first, end), shape), out, r.env.Progress("converting", end-first))
	if err != nil {
		return nil, err
	}
	report := convertedPhotons{c.Output, format.Photons, totals, -totals.Photons}
	for position := first; position < end; position++ {
		report.LeftOut += int64(file.Count(position))
	}
	d := c.describe(file.Info().Description, first, end)
	d.Shape = shape
	return report, out.Commit(d)
}

type convertedPhotons struct {
	Output string      `json:"output"`
	Kind   format.Kind `json:"kind"`
	convert.PhotonTotals
	LeftOut int64 `json:"left_out"`
}

func (r convertedPhotons) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Converted %s in %s.\n", words.CountOf(r.Photons, "photon"), words.CountOf(r.Frames, "frame"))
	if r.LeftOut > 0 {
		fmt.Fprintf(w, "The selection left out %s.\n", words.CountOf(r.LeftOut, "photon"))
	}
	WriteWritten(w, r.Output)
}
