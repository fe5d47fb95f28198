package job

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/hist"
	"github.com/sluice-xray/sluice/internal/base/robust"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/engine/survey"
	"github.com/sluice-xray/sluice/internal/format/seriescsv"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/pedestal"
)

// Info describes a file.
type Info struct {
	File           string   `json:"data" arg:"" help:"Frames, clusters, photons, or any output with a JSON beside it."`
	More           []string `json:"more" arg:"" optional:"" sep:"none" help:"Further files of frames, which make one run with the first."`
	Reading        `group:"Reading frames"`
	ClusterReading `group:"Reading clusters"`
}

// Check implements Job.
func (cmd *Info) Check() error { return nil }

// Run implements Job.
func (cmd *Info) Run(ctx context.Context, env Env, _ Inputs, _ Outputs) (Report, error) {
	if cmd.More != nil {
		return cmd.describeFrames(ctx, env)
	}
	if sidecarKind(cmd.File) == seriescsv.Kind {
		return cmd.describeSeries()
	}
	if r := ownJSON(cmd.File); r != nil {
		_, _, err := sidecar.ReadSealed(cmd.File, sidecar.Whole) // of a PNG
		return r, err
	}
	if isTrace(cmd.File) { // or it would be taken for a misnamed master
		return nil, fmt.Errorf("%s is a trace; sluice report draws it, and Perfetto opens it", cmd.File)
	}
	switch kind, err := kindOf(cmd.File, cmd.Reading, cmd.ClusterReading != ClusterReading{}); {
	case err != nil:
		return nil, err
	case kind == format.Clusters:
		return cmd.describeClusters(ctx, env)
	case kind == format.Photons:
		return cmd.describePhotons(ctx, env)
	case kind == format.Pedestal:
		return cmd.describePedestal()
	case kind == format.Records || isMap(cmd.File):
		return cmd.describeRecords()
	case kind == format.Histogram:
		return cmd.describeHistogram()
	}
	return cmd.describeFrames(ctx, env)
}

func (cmd *Info) describeFrames(ctx context.Context, env Env) (Report, error) {
	src, err := cmd.Open(append([]string{cmd.File}, cmd.More...)...)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	info := src.Info()
	env.Warn(info.Warnings...)
	var headers headersReport
	losses, err := survey.Frames(ctx, src, env.Progress("reading", info.Frames), headers.add)
	r := newFramesReport(info, losses)
	if headers.fields != 0 {
		r.Headers = &headers
	}
	if err == nil && cmd.More == nil && sumfile.Is(cmd.File) {
		return describeSums(cmd.File, r)
	}
	return r, err
}

func writeNumbers(w io.Writer, frames int, l survey.Numbering) {
	if frames == 0 {
		WriteField(w, "frames", "0")
		return
	}
	WriteField(w, "frames", "%s, numbered %d to %d", words.Grouped(frames), l.FirstFrame, l.LastFrame)
	if l.OutOfOrder > 0 {
		WriteField(w, "out of order", "%s", words.CountOf(l.OutOfOrder, "frame"))
	}
}

func writeMissing(w io.Writer, l survey.Numbering) {
	if l.MissingFrames == 0 {
		return
	}
	var gaps []string
	unlisted := l.MissingFrames
	for _, gap := range l.Gaps {
		text := fmt.Sprint(gap.First)
		if gap.Last != gap.First {
			text += fmt.Sprint(" to ", gap.Last)
		}
		gaps, unlisted = append(gaps, text), unlisted-(gap.Last-gap.First+1)
	}
	WriteField(w, "missing frames", "%s (%s)", words.Grouped(l.MissingFrames), listed(gaps, unlisted > 0))
}

func listed(items []string, more bool) string {
	if more {
		items = append(items, "...")
	}
	return strings.Join(items, ", ")
}

type framesReport struct {
	Path   string      `json:"path"`
	Kind   format.Kind `json:"kind"`
	Format string      `json:"format"`
	Frames int         `json:"frames"`
	frame.Shape
	Dtype    frame.Type     `json:"dtype"`
	Detector frame.Detector `json:"detector"`
	survey.Losses
	validityReport
	Headers *headersReport `json:"headers,omitempty"`
	Skipped int            `json:"skipped_frames"`
	Files   []string       `json:"files"`
	Details map[string]any `json:"details,omitempty"`
}

func newFramesReport(i frame.Info, losses survey.Losses) framesReport {
	return framesReport{
		Path: i.Name, Kind: format.Frames, Format: i.Format, Frames: i.Frames, Shape: i.Shape, Dtype: i.Type, Detector: i.Detector,
		Losses: losses, validityReport: validityReportOf(i), Skipped: i.Skipped, Files: i.Files, Details: i.Details,
	}
}

func (r framesReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: frames (%s)\n", r.Path, r.Format)
	if r.Detector != "" {
		WriteField(w, "detector", "%s", r.Detector)
	}
	WriteField(w, "shape", "%v %s", r.Shape, r.Dtype)
	writeNumbers(w, r.Frames, r.Numbering)
	if r.IncompleteFrames+r.Skipped == 0 && r.MissingFrames == 0 {
		WriteField(w, "losses", "none recorded")
	}
	r.writeLosses(w)
	r.writeValidity(w)
	r.Headers.write(w)
	WriteField(w, "files", "%d", len(r.Files))
	writeDetails(w, r.Details)
}

func (r framesReport) writeLosses(w io.Writer) {
	writeMissing(w, r.Numbering)
	if r.IncompleteFrames > 0 {
		numbers := strings.Fields(strings.Trim(fmt.Sprint(r.Incomplete), "[]"))
		WriteField(w, "lost packets", "%s, in %s of the frames (%s)",
			words.Grouped(r.LostPackets), words.Grouped(r.IncompleteFrames), listed(numbers, r.IncompleteFrames > len(numbers)))
	}
	if r.Skipped > 0 {
		WriteField(w, "skipped frames", "%s, bad or not stored in full", words.Grouped(r.Skipped))
	}
}

type clustersReport struct {
	Path   string      `json:"path"`
	Kind   format.Kind `json:"kind"`
	Format string      `json:"format"`
	cluster.Layout
	Rows        int             `json:"rows,omitempty"`
	Cols        int             `json:"cols,omitempty"`
	Frames      int             `json:"frames"`
	EmptyFrames int             `json:"empty_frames"`
	Clusters    int64           `json:"clusters"`
	PileUp      *cluster.PileUp `json:"pile_up,omitempty"` // nil if the file cannot tell
	survey.Numbering
	Settings any `json:"settings,omitempty"`
	Summary  any `json:"summary,omitempty"`
}

func (cmd *Info) describeClusters(ctx context.Context, env Env) (Report, error) {
	options, err := cmd.clusterOptions(cmd.Dtype)
	if err != nil {
		return nil, err
	}
	reader, err := format.OpenClusters(cmd.File, options)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	i := reader.Info()
	env.Warn(i.Warnings...)
	r := clustersReport{
		Path: i.Name, Kind: format.Clusters, Format: i.Format, Layout: i.Layout, Rows: i.Shape.Rows, Cols: i.Shape.Cols,
		Frames: i.Frames, Clusters: i.Clusters, Settings: i.Settings, Summary: i.Summary,
	}
	r.Numbering, r.EmptyFrames = surveyList(reader, i.Description)
	r.PileUp, err = reader.PileUp(ctx)
	return r, err
}

// indexedList is a file of clusters or photons.
type indexedList interface {
	Len() int
	Number(position int) uint64
	Count(position int) int
}

// pulseStepIn returns that of the run that a list was made from, or 0. A list that was made from other lists quotes their descriptions.
func pulseStepIn(d format.Description) (step uint64) {
	text, _ := json.Marshal(d)
	for _, match := range pulseStepPattern.FindAllSubmatch(text, -1) {
		if stated, _ := strconv.ParseUint(string(match[1]), 10, 32); step == 0 || stated < step {
			step = stated
		}
	}
	return step
}

var pulseStepPattern = regexp.MustCompile(`[{,]"pulse_step":(\d+)`)

func surveyList(list indexedList, d format.Description) (_ survey.Numbering, emptyFrames int) {
	tally := survey.NewWholeTally(frame.Info{Details: map[string]any{"pulse_step": pulseStepIn(d)}})
	for position := range list.Len() {
		tally.AddNumber(list.Number(position))
		if list.Count(position) == 0 {
			emptyFrames++
		}
	}
	return tally.Losses().Numbering, emptyFrames
}

func writeDescription(w io.Writer, settings, summary any) {
	for _, part := range []map[string]any{{"settings": settings}, {"summary": summary}} {
		maps.DeleteFunc(part, func(_ string, value any) bool { return value == nil })
		writeDetails(w, part)
	}
}

func (r clustersReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: clusters (%s)\n", r.Path, r.Format)
	WriteField(w, "clusters", "%s of %v, %.1f in a frame", words.Grouped(r.Clusters), r.Layout, float64(r.Clusters)/float64(max(1, r.Frames)))
	if r.Rows > 0 {
		WriteField(w, "shape", "%dx%d", r.Rows, r.Cols)
	}
	writePileUpFields(w, r.PileUp)
	writeNumbers(w, r.Frames, r.Numbering)
	WriteField(w, "empty frames", "%s", words.Grouped(r.EmptyFrames))
	writeMissing(w, r.Numbering)
	writeDescription(w, r.Settings, r.Summary)
}

type pedestalInfo struct {
	Path   string      `json:"path"`
	Kind   format.Kind `json:"kind"`
	Format string      `json:"format"`
	frame.Shape
	Samples      int     `json:"samples"`
	Darks        int     `json:"darks"`
	CommonMode   string  `json:"common_mode"`
	MedianMean   float64 `json:"median_mean"`
	MedianNoise  float64 `json:"median_noise"`
	MaskedPixels int     `json:"masked_pixels"`

	Auto *robustReport `json:"auto,omitempty"`
}

func (cmd *Info) describePedestal() (Report, error) {
	p, err := format.ReadPedestal(cmd.File)
	if err != nil {
		return nil, err
	}
	r := pedestalInfo{
		Path: cmd.File, Kind: format.Pedestal, Format: "npy", Shape: p.Shape,
		Samples: p.Samples, Darks: p.Darks, CommonMode: p.CommonMode, MaskedPixels: p.Masked(), Auto: robustReportOf(p),
	}
	r.MedianMean, r.MedianNoise = robust.RoughMedian(p.Mean), robust.RoughMedian(p.Noise)
	return r, nil
}

func (r pedestalInfo) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: pedestal (%s)\n", r.Path, r.Format)
	WriteField(w, "shape", "%v", r.Shape)
	WriteField(w, "darks", "%s, with a memory of %s samples", words.Grouped(r.Darks), words.Grouped(r.Samples))
	WriteField(w, "median", "%.1f ADU, with a noise of %.2f ADU", r.MedianMean, r.MedianNoise)
	WriteField(w, "masked pixels", "%s", words.Grouped(r.MaskedPixels))
	if a := r.Auto; a != nil {
		WriteField(w, "robust median", "%.1f ADU, with a noise of %.2f ADU", a.MedianLevel, a.MedianNoise)
		WriteField(w, "hot pixels", "%s", words.Grouped(a.HotPixels))
		if a.CommonMode == pedestal.NoCommonMode {
			WriteField(w, "common mode", "%s", a.CommonMode)
		} else {
			WriteField(w, "common mode", "%s, of %s ADU rms", a.CommonMode, figure(a.CommonModeRMS))
		}
	} else if r.CommonMode != "" {
		WriteField(w, "common mode", "%s", r.CommonMode)
	}
}

type histogramReport struct {
	Path string      `json:"path"`
	Kind format.Kind `json:"kind"`
	hist.Description
}

func (cmd *Info) describeHistogram() (Report, error) {
	d, err := format.DescribeHistogram(cmd.File)
	if err != nil {
		return nil, err
	}
	return histogramReport{cmd.File, format.Histogram, d}, nil
}

func (r histogramReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "%s: histogram (%s)\n", r.Path, r.Quantity)
	WriteField(w, "shape", "%v", r.Shape)
	WriteField(w, "bins", "%d over %.8g:%.8g", r.Bins, r.Lo, r.Hi)
	WriteField(w, "frames", "%s", words.Grouped(r.Frames))
	WriteField(w, "values", "%s", Counted([]Tally{
		{r.InRange, "in range"}, {r.Below, "below"}, {r.Above, "above"}, {r.Absent, "absent or NaN"}, {r.Infinite, "infinite"}, {r.Masked, "masked"},
	}))
}
