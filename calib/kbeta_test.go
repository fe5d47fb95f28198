package calib_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/calib"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestKBetaDoesNotMoveTheGains(t *testing.T) {
	testenv.Long(t)
	for _, c := range []struct {
		alpha, beta, given float64
	}{
		{4.51, 4.93, 4.51},
		{4.51, 4.51, 4.51},
		{6.4, 7.06, testenv.Must(calib.KAlpha("Fe"))},
		{6.4, 6.4, testenv.Must(calib.KAlpha("fe"))}, // behind a filter
		{5, 5.5, 5},
	} {
		lines, o := append(slices.Repeat([]float64{c.alpha}, 7), c.beta), calib.Options{Energies: []float64{c.given}}
		small, large := newSensor(0.27), newSensor(0.08)
		small.photons, large.photons = 150, 150
		for s, p := range map[*sensor]*calib.Peaks{
			small: testenv.Must(calib.FromClusters(t.Context(), small.clusters(lines...), o)),
			large: testenv.Must(calib.FromSpectra(t.Context(), large.spectra(hist.Raw, hist.Axis{Bins: 500, Lo: 4200, Hi: 6200}, append(make([]float64, 20), lines...)...), o)),
		} {
			ratios := testenv.Must(calib.Combine(p)).Gain
			for pixel := range ratios {
				ratios[pixel] /= s.gains[pixel]
			}
			if bias, share := robust.Median(ratios)-1, p.Lines[0].KBeta; math.Abs(bias) > 0.003 || share > 0.07 != (c.beta > c.alpha) {
				t.Errorf("%v with a cloud of %v: the gains are off by %.2f%%, with a Kβ of %.3f", c, s.cloud, 100*bias, share)
			}
		}
	}
}

func TestAnUnknownElementIsRefused(t *testing.T) {
	_, err := calib.KAlpha("Xx")
	testenv.WantError(t, err, "Fe, Co, Ni, Cu")
}
