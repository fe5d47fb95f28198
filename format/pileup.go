package format

import (
	"context"
	"encoding/json"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/pileup"
)

// PileUp returns that of the run which the clusters came from: as the file states it, or else estimated from them.
// The result is nil where the clusters cannot tell, or the file does not state its sensor.
func (r *ClusterReader) PileUp(ctx context.Context) (*cluster.PileUp, error) {
	info := r.Info()
	stated, selected := statedPileUp(info.Settings, info.Summary)
	if stated != nil || selected || info.Shape.Check() != nil {
		return stated, nil
	}
	estimate, err := cluster.EstimatePileUp(ctx, r, info.Shape)
	return &estimate, err
}

// PileUp returns that of the run which the photons came from: as the list states it, or else from
// the number of its photons that overlapped. The result is nil where the photons cannot tell.
func (r *PhotonReader) PileUp(sensor frame.Shape, overlapped int64) *cluster.PileUp {
	stated, selected := statedPileUp(r.info.Settings, r.info.Summary)
	if stated != nil || selected || sensor.Check() != nil {
		return stated
	}
	return &cluster.PileUp{Flux: pileup.Rounded(r.Flux(sensor)), Overlapped: pileup.Rounded(float64(overlapped) / float64(max(1, r.info.Photons)))}
}

// statedPileUp looks in a file's description. A selection has fewer photons than
// its frames had, so for one it looks in the description of the source.
func statedPileUp(settings, summary any) (stated *cluster.PileUp, selected bool) {
	var own struct {
		PileUp cluster.PileUp `json:"pile_up"`
	}
	var made struct {
		ROI            string `json:"roi"`
		NoiseMap       string `json:"noise_map"`
		Energy         string `json:"energy"`
		Reduce         int    `json:"reduce"`
		Lone           bool   `json:"lone"`
		SourceSettings any    `json:"source_settings"`
		SourceSummary  any    `json:"source_summary"`
	}
	decode := func(part, into any) { // other programs may have written it, so what does not fit is left out
		text, _ := json.Marshal(part)
		_ = json.Unmarshal(text, into)
	}
	if decode(summary, &own); own.PileUp.Flux > 0 {
		return &own.PileUp, false
	}
	if decode(settings, &made); made.SourceSettings != nil || made.SourceSummary != nil {
		stated, selected = statedPileUp(made.SourceSettings, made.SourceSummary)
	}
	if !selected && made.ROI+made.NoiseMap+made.Energy == "" && made.Reduce == 0 && !made.Lone {
		return nil, false
	}
	return stated, true
}
