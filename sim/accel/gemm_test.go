package accel

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/internal/testenv"
)

func TestExactFormulaTable(t *testing.T) {
	file := must(os.Open(testenv.Shared(t, "sim/gemm_formula.csv")))
	defer file.Close()
	for _, row := range must(csv.NewReader(file).ReadAll())[1:] {
		r := gemm(t, must(strconv.Atoi(row[0])), must(strconv.Atoi(row[1])), must(strconv.Atoi(row[2])), row[3])
		if got := fmt.Sprintf("[%d %.6f %.0f %.6f]", r.Tiles, r.GemmUtil, *r.FormulaWall, *r.UsefulEff); got != fmt.Sprint(row[4:]) {
			t.Errorf("%v: got %s", row, got)
		}
	}
}

// The published formula, in its own constants. It charges 8 ns for each write
// but the last, which a full-duplex DMA hides.
func TestExactLastGemmIsTheFormulaWithoutItsWrites(t *testing.T) {
	rapid.Check(t, func(p *rapid.T) {
		side := rapid.IntRange(1, 700)
		m, k, n := side.Draw(p, "m"), side.Draw(p, "k"), side.Draw(p, "n")
		groups := (m + 31) / 32 * ((n + 31) / 32)
		tiles := groups * ((k + 63) / 64)
		for variant, each := range map[string]int{"load_ref": 16, "ref_ref": 32} {
			r, wall := gemm(t, m, k, n, variant), float64(32+tiles*each+8*(groups-1))
			if *r.FormulaWall != wall || r.LastGemm != wall-float64(8*(groups-1)) || r.Window != r.LastGemm+12 ||
				math.Abs(*r.UsefulEff-float64(m*k*n)/4096/wall) > 1e-12 || math.Abs(r.Efficiency-2*float64(m*k*n)/(8192*r.Window)) > 1e-12 ||
				r.Busy != (Stages{float64(each * tiles), float64(16 * tiles), float64(16 * tiles), float64(4 * groups), float64(8 * groups)}) {
				p.Fatalf("the formula gives %v: %+v", wall, r)
			}
		}
	})
}

func TestExactDerivedPoints(t *testing.T) {
	const wide = "routers.link_gbs=512 hbm.channel_gbs=512 hbm.link_gbs=512"
	for _, c := range []struct {
		m, k, n           int
		variant, settings string
		preload, lastGemm float64
	}{
		{32, 128, 32, "load_ref", "", 32, 64},
		{32, 128, 128, "load_ref", "", 32, 160},
		{32, 128, 128, "load_ref", "pe.fetch_store_ports=shared", 32, 168},
		{32, 128, 128, "load_ref", "pe.read_ahead_tiles=1", 32, 8 * 48},
		{32, 128, 128, "load_ref", "pe.read_ahead_tiles=3", 32, 160},
		{32, 128, 128, "load_ref", "pe.setup_ns=5", 37, 165},
		{32, 128, 128, "load_load", "", 32 + 128, 16 + 8*16},
		{32, 128, 128, "ref_ref", "hbm.latency_ns=4", 0, 8*40 + 32},
		{32, 128, 128, "ref_ref", "hbm.duplex=half", 0, 288 + 3*8},
		{32, 3072, 32, "load_ref", "", 768, 800},
		// Both operands share the 256 GB/s, so streaming alone gains nothing.
		{32, 3072, 32, "load_ref", "pe.load=streamed", 0, 1568},
		{32, 3072, 32, "load_ref", "pe.load=streamed " + wide, 0, 800},
	} {
		if r := gemm(t, c.m, c.k, c.n, c.variant, c.settings); r.Preload != c.preload || r.LastGemm != c.lastGemm || r.Total != c.preload+c.lastGemm+r.Window-r.LastGemm {
			t.Errorf("%+v: got %v and %v of %v", c, r.Preload, r.LastGemm, r.Total)
		}
	}
}

func TestEightPEsShareAChannel(t *testing.T) {
	run := func(pes int, split bool, settings string) *GemmResult {
		return must(Gemm(t.Context(), machine(t, settings), GemmConfig{M: 256, K: 256, N: 256, Variant: "ref_ref", PEs: pes, Split: split}))
	}
	one, eight := run(1, false, ""), run(8, false, "")
	if eight.Floor != 8*one.Floor || eight.Total-eight.Floor != one.Total-one.Floor || eight.Bottleneck != "p0.c0.hbm0 read" {
		t.Errorf("one PE takes %v, and eight %v, bound by %s", one.Total, eight.Total, eight.Bottleneck)
	}
	if one.ReadWait != 0 || eight.Busy.DMARead+eight.ReadWait != eight.LastGemm-32 {
		t.Errorf("one PE waits for %v, and each of eight for up to %v of %v", one.ReadWait, eight.ReadWait, eight.LastGemm)
	}
	if split := run(8, true, ""); split.Total != one.Total || split.Tiles != one.Tiles/8 {
		t.Errorf("eight PEs on one product take %v for %d tiles each, and one %v", split.Total, split.Tiles, one.Total)
	}
	if twoCubes := run(16, false, ""); twoCubes.Total != eight.Total {
		t.Errorf("two cubes take %v, and one %v", twoCubes.Total, eight.Total)
	}
	if channels := run(8, false, "hbm.channels=2"); math.Abs(channels.Total/eight.Total-0.5) > 0.02 {
		t.Errorf("two channels take %v, and one %v", channels.Total, eight.Total)
	}
}

func TestArbitrationDecidesWhoWaits(t *testing.T) {
	const script = `
big, out = tl.zeros(256, 128), tl.zeros(256, 128)
def kernel():
    x = tl.zeros(256, 128)
    tl.store(out, x) if tl.program_id() % 2 else tl.load(big)
    return tl.now()
print(tl.launch(kernel, 4))`
	for arbitration, want := range map[string]string{"reads_first": "[256.0, 768.0, 512.0, 1024.0]", "writes_first": "[768.0, 256.0, 1024.0, 512.0]"} {
		m := machine(t, "hbm.duplex=half routers.link_gbs=1e9 hbm.link_gbs=1e9 hbm.arbitration="+arbitration)
		var got [4]float64
		printed := must(Run(t.Context(), m, RunConfig{Script: "turns.star", Source: script})).Printed[0]
		must(fmt.Sscanf(printed, "[%f, %f, %f, %f]", &got[0], &got[1], &got[2], &got[3]))
		if text := fmt.Sprintf("[%.1f, %.1f, %.1f, %.1f]", got[0], got[1], got[2], got[3]); text != want {
			t.Errorf("%s: the PEs end at %s, want %s", arbitration, text, want)
		}
	}
}

// With a slow GEMM engine, nearly all tiles wait before it at once.
func TestMemoryDoesNotGrowWithTiles(t *testing.T) {
	for _, variant := range []string{"ref_ref", "load_load"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		r := gemm(t, 2048, 2048, 2048, variant, "pe.gemm_macs_per_ns=100")
		runtime.ReadMemStats(&after)
		if bytes := after.TotalAlloc - before.TotalAlloc; bytes > 4*uint64(r.Tiles) || len(r.Warnings) != 1 {
			t.Errorf("%s: %d tiles allocated %d bytes; warnings: %q", variant, r.Tiles, bytes, r.Warnings)
		}
	}
}

func TestWrongProducts(t *testing.T) {
	for want, c := range map[string]GemmConfig{
		"must be ref_ref":       {M: 1, K: 1, N: 1},
		"the shape is 0x1x1":    {K: 1, N: 1, Variant: "ref_ref"},
		"tiles are past":        {M: 1 << 24, K: 1 << 24, N: 1 << 24, Variant: "ref_ref"},
		"from 1 to 768":         {M: 1, K: 1, N: 1, Variant: "ref_ref", PEs: 769},
		"only 2 rows of tiles":  {M: 64, K: 1, N: 1, Variant: "ref_ref", PEs: 3, Split: true},
		"passes its limit of 1": {M: 1 << 24, K: 1 << 14, N: 1, Variant: "load_ref", PEs: 2},
	} {
		_, err := Gemm(t.Context(), machine(t, "hbm.channel_gbs=0.001"), c)
		testenv.WantError(t, err, want)
	}
}

func BenchmarkGemm(b *testing.B) {
	for _, c := range []GemmConfig{{M: 4096, K: 4096, N: 4096, PEs: 1}, {M: 1024, K: 1024, N: 1024, PEs: 8}} {
		b.Run(fmt.Sprintf("%d³_on_%d", c.M, c.PEs), func(b *testing.B) {
			b.ReportAllocs()
			c.Variant = "ref_ref"
			var events int64
			for b.Loop() {
				events += must(Gemm(b.Context(), DefaultMachine(), c)).Events
			}
			b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
