package job

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/photon"
)

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func fluxText(flux, overlapped float64) string {
	return fmt.Sprintf("Flux: %.3g photons per pixel and frame, of which %s overlapped", flux, percent(overlapped))
}

// writeClusterPileUp is for a result with one photon for each cluster.
func writeClusterPileUp(w io.Writer, p cluster.PileUp) {
	fmt.Fprintf(w, "%s. Pile-up cost %s of the photons a cluster of their own.\n", fluxText(p.Flux, p.Overlapped), percent(p.Lost))
}

// writePileUpFields takes nil where a file cannot tell.
func writePileUpFields(w io.Writer, p *cluster.PileUp) {
	if p == nil {
		return
	}
	WriteField(w, "flux", "%.3g photons per pixel and frame", p.Flux)
	WriteField(w, "overlapped", "%s of the run's photons", percent(p.Overlapped))
	if p.Lost > 0 {
		WriteField(w, "pile-up cost", "%s of the run's photons", percent(p.Lost))
	}
}

func writeLight(w io.Writer, light photon.Light) {
	var lines []string
	for _, line := range light.Lines {
		lines = append(lines, fmt.Sprintf("%.4g (%.0f%%)", line.Energy, 100*line.Share))
	}
	if len(lines) == 0 {
		fmt.Fprintf(w, "The spectrum of %s has no lines, so only shapes tell photons apart.\n", words.CountOf(light.Photons, "lone photon"))
		return
	}
	fmt.Fprintf(w, "The spectrum of %s has %s at %s.\n", words.CountOf(light.Photons, "lone photon"), words.Pick(len(lines), "a line", "lines"), strings.Join(lines, ", "))
}

// pileUpOf estimates that of several files together.
func pileUpOf(ctx context.Context, sources []cluster.Source, sensor frame.Shape) (all cluster.PileUp, err error) {
	frames := 0
	for _, src := range sources {
		p, err := cluster.EstimatePileUp(ctx, src, sensor)
		if err != nil {
			return all, err
		}
		all, frames = all.Joined(frames, p, src.Len()), frames+src.Len()
	}
	return all, nil
}
