package eta_test

import (
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func TestGroupsHoldThePhotonsOfTheirFramesOnEveryBackEnd(t *testing.T) {
	const phases, zoom = 3, 5
	run := synth.Standard().Resized(frame.Shape{Rows: 24, Cols: 40})
	start, _, err := pedestal.Measure(t.Context(), must(run.Darks(200)), pedestal.Options{})
	check(err)
	data, flat := must(run.Data(150)), find(run.FlatField(), 600)
	for _, method := range []eta.Method{eta.Resolve, eta.Matched} {
		o := eta.Options{Shape: run.Shape, Method: method, Zoom: zoom, Windows: []cluster.EnergyRange{{Lo: 900, Hi: 1400}, {Lo: 1200, Hi: 3000}}}
		tables := learn(flat, o)
		search := func(o eta.Options, c compute.Options) *eta.Imager {
			imager := must(eta.NewImager(tables, o))
			must(imager.Find(t.Context(), &eta.Frames{Source: data, Pedestal: start, Options: cluster.Options{Compute: c}}, nil))
			return imager
		}
		var want [phases][2][24 * zoom * 40 * zoom]uint32
		listing := o
		listing.Photons = func(photons []eta.Photon) error {
			for _, p := range photons {
				for i, window := range o.Windows {
					if p.Energy >= window.Lo && p.Energy < window.Hi {
						want[p.Frame%phases][i][int(p.Y*zoom)*40*zoom+int(p.X*zoom)]++
					}
				}
			}
			return nil
		}
		whole := must(search(listing, compute.Options{Device: compute.CPU}).Images())

		t.Run(string(method), func(t *testing.T) {
			testenv.EachBackend(t, func(t *testing.T, _ string, c compute.Options) {
				c.Batch, o.Groups = 7, must(group.NewSorter(group.Rule{Kind: group.Cycle, N: phases}, group.RunOf(data)))
				imager := search(o, c)
				groups := imager.Groups()
				for window, image := range must(imager.Images()) {
					if !slices.Equal(image.Counts, whole[window].Counts) {
						t.Errorf("the groups changed the image of all frames in window %d", window)
					}
					for phase := range phases {
						got := groups.Images[phase][window]
						if !slices.Equal(got.Counts, want[phase][window][:]) || got.Photons() == 0 || got.Photons() != groups.Photons[phase][window] || groups.Groups[phase].Frames != 50 {
							t.Errorf("phase %d does not have the photons of its 50 frames in window %d", phase, window)
						}
					}
				}
			})
		})
	}
}
