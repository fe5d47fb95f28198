package job

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/internal/job/shard"
	"github.com/sluice-xray/sluice/region"
	"github.com/sluice-xray/sluice/sum"
)

// sumOutputs is where the results of a sum go: to files, to the front end, or both.
type sumOutputs struct {
	*Sum
	run     *run
	files   sumfile.Outputs
	regions *region.Set // nil without any, and while a stream is awaited
	facts   sumfile.Facts

	// These are for a series of frames.
	held, kept seriescsv.Table // the rows that wait for the file, and those for the front end
}

func (s *Sum) createOutputs(r *run, sensor frame.Info) (out *sumOutputs, err error) {
	out = &sumOutputs{Sum: s, run: r, facts: sumfile.Facts{Mean: s.Mean}}
	if out.regions, err = r.loadRegions(s.Regions, sensor); err != nil {
		return nil, err
	} else if out.regions == nil && s.wantsSeries() && sensor.Shape != (frame.Shape{}) {
		out.regions = region.Whole(sensor.Shape)
	}
	for _, window := range s.Windows {
		out.facts.Windows = append(out.facts.Windows, window.text)
	}
	if _, err := r.loadRule(s.Grouping); err != nil { // so that no output replaces the table
		return nil, err
	}
	if out.files, err = sumfile.CreateOutputs(s.Output, s.csv(r), r.policy); err == nil {
		r.keep(out.files)
	}
	return out, err
}

func (out *sumOutputs) hasRowsOfFrames() bool { return out.wantsSeries() && out.By == "" }

// wanted is without the groups.
func (out *sumOutputs) wanted(mask frame.Mask) sum.Wanted {
	w := sum.Wanted{Mask: mask, Regions: out.regions, NoImages: out.Output == "" && !out.KeepsImages}
	if out.KeepsImages {
		w.Copies = 1
	}
	if out.run.in.Kept != nil {
		w.Copies++ // for a checkpoint
	}
	if out.hasRowsOfFrames() {
		w.EachFrame = func(p *sum.Point) error {
			out.hold(p)
			for _, v := range p.Regions {
				out.held.Cells = append(out.held.Cells, sumfile.CellOf(v, false))
			}
			return out.release(false)
		}
	}
	return w
}

// settings are those of frames and of lists alike.
func (out *sumOutputs) settings(first int) map[string]any {
	settings := Settings(out.Sum)
	maps.DeleteFunc(settings, func(name string, _ any) bool { return name == "series" || strings.HasPrefix(name, "keeps_") })
	settings["data"], settings["first_position"], settings["mask"] = out.Data, first, out.Mask
	if record := out.run.behind.record(); record != nil {
		settings["assembly"] = record
	}
	if out.LabelMap != "" {
		settings["regions_fingerprint"] = shard.Fingerprint(frame.Bytes(out.regions.Zones))
	}
	return settings
}

// marshalled is for values that hold only what JSON can.
func marshalled(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// begin comes before the first of so many frames.
func (out *sumOutputs) begin(q sum.Quantity, unit string, settings map[string]any, frames int) error {
	if out.facts.Unit, out.facts.Settings = unit, marshalled(settings); !out.hasRowsOfFrames() {
		return nil
	}
	layout := sumfile.LayoutOf(sum.Description{Quantity: q, Regions: out.regions.Regions}, out.facts)
	if out.files.Series != nil {
		out.files.Series.Begin(layout, out.facts.Settings)
	}
	if !out.KeepsSeries {
		return nil
	}
	what := fmt.Sprintf("a series of %s for %s", words.CountOf(layout.Cells(), "value"), words.CountOf(frames, "frame"))
	if err := hostmem.Check(what, 2*frames*(layout.Cells()+1)*int(unsafe.Sizeof(seriescsv.Cell{}))); err != nil {
		return fmt.Errorf("%w; give %w, or %w with a file", err, named("by"), named("series"))
	}
	out.kept.Header, out.kept.Layout = sidecar.HeaderOf(seriescsv.Kind), layout
	out.kept.Cells = make([]seriescsv.Cell, 0, frames*layout.Cells())
	return nil
}

// hold starts the rows of a frame.
func (out *sumOutputs) hold(p *sum.Point) {
	point := seriescsv.Point{Frame: p.Number, Timestamp: seriescsv.NoTimestamp, Frames: 1}
	if p.Header.Fields&frame.HasTimestamp != 0 {
		point.Timestamp = int64(p.Header.Timestamp)
	}
	out.held.Points = append(out.held.Points, point)
}

// release passes the rows on a few frames at a time, since a stream's journal gets a line each time.
func (out *sumOutputs) release(all bool) (err error) {
	const manyCells, manyFrames = 1 << 12, 32
	if !all && len(out.held.Cells) < manyCells && len(out.held.Points) < manyFrames {
		return nil
	}
	if out.KeepsSeries {
		out.kept.Points, out.kept.Cells = append(out.kept.Points, out.held.Points...), append(out.kept.Cells, out.held.Cells...)
	}
	if out.files.Series != nil && len(out.held.Points) > 0 {
		err = out.files.Series.Write(out.held.Points, out.held.Cells)
	}
	out.held.Points, out.held.Cells = out.held.Points[:0], out.held.Cells[:0]
	return err
}

// report takes one result, or one for each window.
func (out *sumOutputs) report(results []*sum.Result, outcome SumOutcome) *SumReport {
	results = out.takeOverMoments(results)
	first := results[0]
	r := &SumReport{Output: out.Output, SeriesFile: out.Series, Description: first.Description, Mean: out.Mean, Unit: out.facts.Unit,
		Windows: out.facts.Windows, Digest: sumfile.DigestOf(results, out.facts), SumOutcome: outcome, results: results}
	for _, masked := range first.Masked {
		if masked {
			r.MaskedPixels++
		}
	}
	if out.hasRegions() && !out.wantsSeries() && r.Values == nil && out.run.in.Part == nil {
		out.run.warnf("%s in %s are too many for the summary; give %w to get their values", words.CountOf(len(first.Regions), "region"),
			words.CountOf(first.Len(), "group"), named("series"))
	}
	if !out.Mean && slices.ContainsFunc(first.Images, func(im sum.Image) bool { return im.Absent != nil }) && out.run.in.Part == nil {
		out.run.warnf("%s absent, so some pixels have the sum of fewer frames than others; %w allows for that",
			words.CountOf(first.AbsentValues, "pixel value")+words.Pick(first.AbsentValues, " was", " were"), named("mean"))
	}
	r.SaturatedInRegions = 0
	for i := range first.Moments {
		r.SaturatedInRegions += first.Region(i/len(first.Regions), i%len(first.Regions)).Saturated
	}
	if r.SaturatedInRegions > 0 && out.run.in.Part == nil {
		out.run.warnf("the regions have %s, so the rows that count any under \"saturated\" are only lower bounds, and have no error", words.CountOf(r.SaturatedInRegions, "saturated value"))
	}
	out.warnOfRows(first)
	return r
}

// warnOfRows says where the values of groups cannot be compared as they stand.
func (out *sumOutputs) warnOfRows(r *sum.Result) {
	for region := 0; region < len(r.Regions) && r.Moments != nil && out.run.in.Part == nil; region++ {
		fewest, most := math.Inf(1), 0.0
		for g := range r.Len() {
			if v := r.Region(g, region); v.Present > 0 {
				fewest, most = min(fewest, v.Pixels), max(most, v.Pixels)
			}
		}
		if fewest < 0.99*most {
			out.run.warnf("some pixels are absent from all of the first frames, so the values of region %s are of %.0f to %.0f pixels; compare per_pixel, or mask those pixels",
				r.Regions[region].Name, fewest, most)
			return
		}
	}
}

func (out *sumOutputs) commit(ctx context.Context, report *SumReport, settings map[string]any) error {
	if err := out.release(true); err != nil {
		return err
	}
	out.facts.Settings, out.facts.Summary = marshalled(settings), marshalled(report.SumOutcome)
	if out.KeepsImages {
		report.Sums = new(sumfile.Encode(report.results[0], out.facts))
	}
	if out.KeepsSeries && out.By != "" {
		report.Series = sumfile.SeriesOf(report.results, out.facts)
	} else if out.KeepsSeries {
		out.kept.Description.Points, out.kept.Settings, out.kept.Summary = int64(len(out.kept.Points)), out.facts.Settings, out.facts.Summary
		report.Series = &out.kept
	}
	results := report.results
	report.results = nil // a live session keeps its reports
	if err := out.handOnMoments(ctx, results); err != nil {
		return err
	}
	return out.files.Commit(ctx, out.facts, results...)
}
