package report

import (
	"fmt"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/report/plot"
	"github.com/sluice-xray/sluice/pedestal"
)

func (b *builder) addPedestal(path string) error {
	p, err := format.ReadPedestal(path)
	if err == nil {
		b.drawPedestal(path, p)
	}
	return err
}

func (b *builder) drawPedestal(path string, p *pedestal.Pedestal) *Section {
	s, unit := b.section(pedestalPlace, "Pedestal and noise", path, pedestalTopic), "ADU"
	if p.Step != 0 {
		unit = unknownUnit
	}
	mean, noise := robust.RoughMedian(p.Mean), robust.RoughMedian(p.Noise)
	s.fact("Median pedestal", "%s %s", rounded(mean), unit)
	s.fact("Median noise", "%s %s", rounded(noise), unit)
	s.fact("Darks", "%s", words.Grouped(p.Darks))
	s.fact("Pixels without a pedestal", "%s", words.Grouped(p.Masked()))
	if p.CommonMode != "" {
		s.fact("Common mode", "%s", p.CommonMode)
	}
	b.draw(s, "Pedestal", plot.Map(pixelAxes("Pedestal"), "mean ("+unit+")", p.Shape, p.Mean), "Each pixel's mean in the dark. Pixels without one are grey.")
	b.draw(s, "Noise", plot.Map(pixelAxes("Noise"), "σ ("+unit+")", p.Shape, p.Noise), "Each pixel's standard deviation in the dark.")
	for stage := 1; p.Stages != nil && stage < len(p.Stages.Mean); stage++ {
		title := fmt.Sprintf("Pedestal in G%d", stage)
		b.draw(s, title, plot.Map(pixelAxes(title), "mean (ADU)", p.Shape, p.Stages.Mean[stage]), "Grey where the darks never had this gain stage.")
	}
	return s
}
