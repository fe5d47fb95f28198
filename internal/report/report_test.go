package report

import (
	"bytes"
	"context"
	"errors"
	"image"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/testenv"
	"github.com/sluice-xray/sluice/internal/testenv/scenes"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/synth"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeClusters writes the clusters of a small run, with any settings and summary.
func writeClusters(t testing.TB, settings, summary any) string {
	run, path := synth.Standard().Resized(frame.Shape{Rows: 16, Cols: 24}), filepath.Join(t.TempDir(), "run.clust")
	start, _, err := pedestal.Measure(t.Context(), must(run.Darks(200)), pedestal.Options{})
	out := must(format.CreateClusters(path, cluster.Options{}.Output(frame.Info{}), format.CreateOptions{}))
	defer out.Close()
	must(cluster.Find(t.Context(), must(run.Data(300)), must(start, err), out, cluster.Options{}))
	if err := out.Commit(format.Description{Shape: run.Shape, Settings: settings, Summary: summary}); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestThePageIsSelfContainedAndUsersTextStaysText(t *testing.T) {
	const markup = `<script src="x.js">&`
	path := writeClusters(t, map[string]any{markup: markup, "dark": markup}, nil)
	page := must(Build(t.Context(), []string{path}, Options{Title: markup}))
	var html bytes.Buffer
	if err := page.WriteHTML(&html); err != nil {
		t.Fatal(err)
	}
	if text := html.String(); strings.Contains(text, "<script") || strings.Count(text, "&lt;script") < 5 {
		t.Errorf("the markup is not shown as text")
	}
	links := regexp.MustCompile(`(?:src|href)="(.{0,22})`).FindAllStringSubmatch(html.String(), -1)
	pictures := 0
	for _, link := range links {
		if link[1] == "data:image/png;base64," {
			pictures++
		} else if link[1][0] != '#' {
			t.Errorf("the page refers to %s", link[1])
		}
	}
	s := page.Sections[0]
	if pictures != 4 || math.Abs(s.Peak-1180) > 30 || len(s.Warnings) != 1 || !slices.Equal(page.Missing, []Topic{pedestalTopic, badTopic, imageTopic, timelineTopic}) {
		t.Errorf("%d pictures, peak %v, warnings %q, missing %v", pictures, s.Peak, s.Warnings, page.Missing)
	}
}

func TestBadPixelsAndLossesComeFromTheJSON(t *testing.T) {
	path := writeClusters(t, nil, map[string]any{"lost_packets": 12345, "health": map[string]any{
		"hot": pixelList{1500, []cluster.Pixel{{X: 3, Y: 4}, {X: -1, Y: 99}}}, "stalls": []cluster.Stall{{Frame: 77, Frames: 20}}}})
	page := must(Build(t.Context(), []string{path}, Options{}))
	clusters, bad := page.Sections[0], page.Sections[1]
	if !strings.Contains(testenv.Said(clusters.Warnings[0]), "12,345 packets") || bad.Facts[0] != (fact{"Hot", "1,500"}) || !strings.Contains(testenv.Said(bad.Warnings[1]), "frame 77") ||
		!strings.HasPrefix(bad.Tables[0].Rows[0][1], "(3,4)") || !strings.HasPrefix(bad.Figures[0].Caption, "Not all") {
		t.Errorf("got %q, %v, %q, %v", clusters.Warnings, bad.Facts, bad.Warnings, bad.Tables)
	}
}

func sectionOf(t *testing.T, page *Page, title string) *Section {
	t.Helper()
	at := slices.IndexFunc(page.Sections, func(s *Section) bool { return s.Title == title })
	if at < 0 {
		t.Fatalf("the page has no section %q", title)
	}
	return page.Sections[at]
}

func TestCorrectionsComeFromTheJSON(t *testing.T) {
	c := pedestal.Corrections{Frames: 300, Offset: -31.5, Drift: 12, CommonMode: "<b>", CommonModeRMS: 8.25, BrightFrames: 7, Restarts: 3,
		BrightPixels: 40, DeadPixels: 5, SaturatedValues: 1234, Hot: []cluster.Pixel{{X: 1, Y: 2}}, Shift: []float64{-31, -25, -20}, ShiftFrames: 100}
	page := must(Build(t.Context(), []string{writeClusters(t, nil, map[string]any{"corrections": c})}, Options{}))
	s := sectionOf(t, page, "Corrections")
	want := []fact{{"Offset at the start", "-31.5 ADU"}, {"Drift over the run", "12 ADU"}, {"Common mode", "8.25 ADU rms"}, {"Readout groups", "<b>"},
		{"Frames too bright to follow", "7 of 300"}, {"Pixels too bright to follow", "40"}, {"Dead pixels masked", "5"},
		{"Pixel restarts", "3"}, {"Hot pixels masked", "1"}, {"Saturated values", "1,234"}}
	if !slices.Equal(s.Facts, want) || len(s.Figures) != 1 || !strings.Contains(s.Figures[0].Caption, "100 frames") || !strings.Contains(testenv.Said(s.Warnings...), "in 7 frames") {
		t.Errorf("got %v with %d figures and %q", s.Facts, len(s.Figures), s.Warnings)
	}
	var html bytes.Buffer
	if err := page.WriteHTML(&html); err != nil || strings.Contains(html.String(), "<b>") || strings.Contains(html.String(), "shift frames") {
		t.Errorf("the page has markup from the file, or the corrections among the totals: %v", err)
	}

	for _, odd := range []map[string]any{{"shift": []float64{1e308, -1e308}, "shift_frames": math.MaxInt}, {"shift": []float64{0}, "shift_frames": 1}, {"shift": []float64{1}}} {
		odd["frames"] = 5
		sectionOf(t, must(Build(t.Context(), []string{writeClusters(t, nil, map[string]any{"corrections": odd})}, Options{})), "Corrections")
	}
}

func TestOnlyPixelsThatStayedInAreWarnedOf(t *testing.T) {
	hot, stuck := cluster.Pixel{X: 3, Y: 4}, cluster.Pixel{X: 5, Y: 6}
	for name, c := range map[string]struct {
		corrections *pedestal.Corrections
		want        string
	}{
		"a plain threshold": {nil, "hot, stuck or dead pixels were not masked"},
		"both masked":       {&pedestal.Corrections{Hot: []cluster.Pixel{hot, stuck}}, ""},
		"one masked":        {&pedestal.Corrections{Hot: []cluster.Pixel{hot}}, ": stuck or dead pixels were not masked"},
		"kept":              {&pedestal.Corrections{Hot: []cluster.Pixel{hot}, HotKept: true}, "were kept"},
	} {
		path := writeClusters(t, nil, map[string]any{"corrections": c.corrections, "masked_pixels": c.corrections.MaskedHot(),
			"health": map[string]any{"hot": pixelList{1, []cluster.Pixel{hot}}, "stuck": pixelList{1, []cluster.Pixel{stuck}}}})
		s := sectionOf(t, must(Build(t.Context(), []string{path}, Options{})), "Bad pixels")
		if said := testenv.Said(s.Warnings...); !strings.Contains(said, c.want) || (said == "") != (c.want == "") || strings.HasPrefix(s.Figures[0].Caption, "Not all") {
			t.Errorf("%s: %q, under %q", name, said, s.Figures[0].Caption)
		}
	}
}

func TestSaturatedClustersHaveNoEta(t *testing.T) {
	s, path := scenes.Of(t, scenes.Saturating(), 100, pedestal.Options{}), filepath.Join(t.TempDir(), "run.clust")
	var found cluster.Batch
	must(cluster.Find(t.Context(), s.Data, s.Start, &found, cluster.Options{}))
	out := must(format.CreateClusters(path, found.Layout(), format.CreateOptions{}))
	defer out.Close()
	testenv.Check(t, errors.Join(out.Write(&found), out.Commit(format.Description{Shape: s.Shape})))
	measured := 0
	for position := range found.Len() {
		for f, i := found.Frame(position), 0; i < f.Len(); i++ {
			if f.At(i).Sum() < cluster.Saturated/2 {
				measured++
			}
		}
	}
	file := must(format.OpenClusters(path, format.ClusterOptions{}))
	defer file.Close()
	sums, etas, err := (&builder{ctx: t.Context()}).sampleClusters(file)
	drawn := 0.0
	for _, count := range etas {
		drawn += count
	}
	if err != nil || measured > found.Clusters()-20 || len(sums) != measured || drawn > float64(measured) || drawn < 0.95*float64(measured) {
		t.Errorf("of %d clusters, %d are not saturated, and %v are drawn: %v", found.Clusters(), measured, drawn, err)
	}
}

func TestStopping(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	if _, err := Build(ctx, []string{writeClusters(t, nil, nil)}, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSpectrumBins(t *testing.T) {
	for _, c := range []struct {
		sample []float64
		width  float64
	}{{[]float64{3, 7}, 1}, {[]float64{8.05}, 0.05}, {[]float64{-100, 2400, math.NaN(), math.Inf(1)}, 10}, {nil, 1}, {[]float64{-0.5}, 0.002}} {
		s, odd := newSpectrum(slices.Clone(c.sample)), int64(0)
		for _, energy := range c.sample {
			s.add(energy)
			if energy-energy != 0 {
				odd++
			}
		}
		if width := s.Edge(1) - s.Lo; math.Abs(width-c.width) > 1e-9 || s.outside != odd {
			t.Errorf("%v: bins of %v, and %d outside", c.sample, width, s.outside)
		}
	}
}

func TestAHitMapGrowsWithoutLosingHits(t *testing.T) {
	h := newHitMap(frame.Shape{})
	for _, p := range []image.Point{{0, 0}, {3, 1}, {1023, 5}, {4000, 7}} {
		h.add(p.X, p.Y)
	}
	shape, values, side := h.perPixel()
	if shape != (frame.Shape{Rows: 2, Cols: 1001}) || side != 4 || values[0] != 2.0/16 || values[1001+255] != 1.0/16 || values[2001] != 1.0/4 {
		t.Errorf("got %v with cells of %d, starting with %v", shape, side, values[0])
	}
}

func TestRateCoversEveryFrameNumber(t *testing.T) {
	for _, last := range []uint64{5, 254, 255, 256, 1e6, math.MaxUint64} {
		if r := newRate(5, last); r.bin(5) != 0 || r.bin(last) != uint64(len(r.hits)-1) || len(r.hits) > 250 {
			t.Errorf("up to %d: %d bins of %d", last, len(r.hits), r.width)
		}
	}
}

func TestMomentsLeaveAbsentPixelsOut(t *testing.T) {
	src := must(frame.FromMemory(frame.Shape{Rows: 1, Cols: 2}, []uint16{4600, frame.Absent, frame.Absent, frame.Absent, 4604, frame.Absent}))
	mean, sigma, err := (&builder{ctx: t.Context()}).moments(src, 3)
	if err != nil || mean[0] != 4602 || sigma[0] != 2 || !math.IsNaN(mean[1]) || !math.IsNaN(sigma[1]) {
		t.Errorf("got %v ± %v, %v", mean, sigma, err)
	}
}

func TestAPixelIsTheSumOfItsBins(t *testing.T) {
	z := zoomed{frame.Shape{Rows: 1, Cols: 3}, 2, frame.Uint32, unsafeslice.Bytes([]uint32{1, 2, 3, 4, 5, 6, 10, 20, 30, 40, 50, 60})}
	if got := z.pixels(image.Rect(1, 0, 3, 1)); !slices.Equal(got, []float64{77, 121}) {
		t.Errorf("got %v", got)
	}
}

// FuzzDescriptions gives an image any JSON, and a run any summary.
func FuzzDescriptions(f *testing.F) {
	path := filepath.Join(f.TempDir(), "image.npy")
	w := must(format.CreateImages(path, frame.Shape{Rows: 4, Cols: 4}, frame.Uint32, 1, format.CreateOptions{}))
	if err := errors.Join(w.Write(make([]byte, 64)), w.Commit(imaging{Sensor: frame.Shape{Rows: 2, Cols: 2}, Zoom: 2}, nil)); err != nil {
		f.Fatal(err)
	}
	f.Add(must(os.ReadFile(path + ".json")))
	f.Add([]byte(`{"masked_pixels":1,"lost_packets":2,"health":{"hot":{"count":1,"pixels":[{"x":1,"y":1}]},"stalls":[{"frame":1,"frames":2}]}}`))
	f.Add([]byte(`{"corrections":{"frames":9,"hot":[{"x":1,"y":7}],"shift":[1,2],"shift_frames":5}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if err := os.WriteFile(path+".json", text, 0o666); err != nil {
			t.Fatal(err)
		}
		// At the limit of figures, nothing is rasterised.
		b := &builder{ctx: t.Context(), shown: map[Topic]bool{}, figures: maxFigures}
		if err := b.addImage(path); err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		}
		b.addProvenance(new(Section), provenance{shape: frame.Shape{Rows: 2, Cols: 2}, summary: text, corrections: correctionsIn(text)})
	})
}

func TestSaturatedClustersDoNotStretchTheSpectrum(t *testing.T) {
	sums := slices.Repeat([]float64{1180, 1200, cluster.Saturated - 40, 2*cluster.Saturated + 30000}, 100)
	if s := newSpectrum(sums); s.Hi < 1200 || s.Hi > 1500 {
		t.Errorf("the range ends at %v", s.Hi)
	}
}
