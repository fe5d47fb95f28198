package accel

import (
	"cmp"
	"context"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/sim/event"
)

// Limits of a product.
const (
	maxSide  = 1 << 24
	maxTiles = 1 << 28 // on all PEs together
)

// GemmConfig is a product of M × K by K × N elements.
type GemmConfig struct {
	M int `json:"m"`
	K int `json:"k"`
	N int `json:"n"`
	// Variant is "ref_ref", which reads both operands tile by tile, "load_ref",
	// which first loads A into TCM, or "load_load", which loads both.
	Variant string `json:"variant"`
	// PEs is how many work at once, filling one cube after another; 0 means 1.
	// Each computes the whole product, or with Split its share of A's rows.
	PEs   int  `json:"pes"`
	Split bool `json:"split"`
	Trace bool `json:"-"` // keep the timeline's intervals
}

// GemmResult has the closed form beside the simulation. Counts, the closed form
// and Busy are those of the first PE, which has the largest share. Simulated
// times are those of the slowest. Shares are fractions.
type GemmResult struct {
	GemmConfig
	Tiles    int     `json:"tiles"`
	Groups   int     `json:"groups"`    // tiles of the output
	GemmUtil float64 `json:"gemm_util"` // the share of the tiles that the product fills
	// The closed form of LastGemm, and the efficiency that follows from it.
	// There is none for load_load.
	FormulaWall *float64 `json:"formula_wall_ns"`
	UsefulEff   *float64 `json:"useful_eff"`

	Preload  float64 `json:"preload_ns"`
	LastGemm float64 `json:"last_gemm_ns"` // from the start of the composite command
	Window   float64 `json:"window_ns"`    // that command, to the end of its last write
	// Useful multiply-adds over the peak of the PEs, in the window and in the whole run.
	Efficiency      float64 `json:"efficiency"`
	TotalEfficiency float64 `json:"total_efficiency"`
	Busy            Stages  `json:"busy"`
	// How long in the window the DMA waited for links and channels that others held.
	ReadWait  float64 `json:"read_wait_ns"`
	WriteWait float64 `json:"write_wait_ns"`
	Outcome
}

// Stages is the busy time of each stage in the composite command.
type Stages struct {
	DMARead  float64 `json:"dma_read_ns"`
	Fetch    float64 `json:"fetch_ns"`
	Gemm     float64 `json:"gemm_ns"`
	Store    float64 `json:"store_ns"`
	DMAWrite float64 `json:"dma_write_ns"`
}

var loadedOperands = map[string]int{"ref_ref": 0, "load_ref": 1, "load_load": 2}

func (c GemmConfig) check(m Machine) error {
	rows, depth, cols := m.PE.tileCounts(c.M, c.K, c.N)
	tiles := float64(rows) * float64(depth) * float64(cols)
	if !c.Split {
		tiles *= float64(c.PEs)
	}
	switch _, known := loadedOperands[c.Variant]; {
	case !known:
		return invalid("", "the variant is %.40q, and must be ref_ref, load_ref or load_load", c.Variant)
	case min(c.M, c.K, c.N) < 1 || max(c.M, c.K, c.N) > maxSide:
		return invalid("", "the shape is %dx%dx%d, and each side must be from 1 to %d", c.M, c.K, c.N, maxSide)
	case c.PEs < 1 || c.PEs > m.pes():
		return invalid("", "%d PEs were asked for, and the machine has from 1 to %d", c.PEs, m.pes())
	case c.Split && c.PEs > rows:
		return invalid("", "%d PEs cannot split %s, which make only %s of tiles", c.PEs, words.Count(c.M, "row"), words.Count(rows, "row"))
	case tiles > maxTiles:
		return invalid("", "%.0f tiles are past the limit of %d", tiles, maxTiles)
	}
	return nil
}

// share returns how many of A's rows a PE takes.
func (c GemmConfig) share(rank, tileRows int) int {
	if !c.Split {
		return c.M
	}
	first := func(rank int) int { return min(c.M, ceilDiv(ceilDiv(c.M, tileRows)*rank, c.PEs)*tileRows) }
	return first(rank+1) - first(rank)
}

// Gemm simulates a matrix product on the tile pipeline.
func Gemm(ctx context.Context, m Machine, c GemmConfig) (*GemmResult, error) {
	s, err := newSystem(m, c.Trace)
	if err != nil {
		return nil, err
	}
	c.PEs = cmp.Or(c.PEs, 1)
	if err := c.check(m); err != nil {
		return nil, err
	}
	r, pes, tiles, macs := &GemmResult{GemmConfig: c}, make([]int, c.PEs), 0, 0.0
	for i := range pes {
		pes[i] = i
	}
	err = s.launch(ctx, pes, func(u *unit, rank int) error {
		job := u.preload(c.share(rank, m.PE.TileM), c)
		start, preloading, waited := s.sim.Now(), u.reader.work, u.reader.waited
		u.composite(job)
		p := u.tiles
		tiles, macs = tiles+p.tiles, macs+float64(job.m)*float64(c.K)*float64(c.N)
		r.Preload, r.LastGemm = max(r.Preload, start.Nanoseconds()), max(r.LastGemm, (p.lastGemm-start).Nanoseconds())
		r.Window = max(r.Window, (s.sim.Now() - start).Nanoseconds())
		r.ReadWait, r.WriteWait = max(r.ReadWait, (u.reader.waited-waited).Nanoseconds()), max(r.WriteWait, u.writer.waited.Nanoseconds())
		if rank == 0 {
			busy := func(st stage) float64 { return (st.time * event.Time(st.done)).Nanoseconds() }
			r.Busy = Stages{(u.reader.work - preloading).Nanoseconds(), busy(p.fetch), busy(p.gemm), busy(p.store), u.writer.work.Nanoseconds()}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.Outcome = s.outcome("tile", tiles)
	atPeak := macs / float64(c.PEs) / m.PE.GemmRate
	r.Efficiency, r.TotalEfficiency = atPeak/r.Window, atPeak/r.Total
	r.closedForm(s.unit(0))
	return r, nil
}

// preload places the operands in the PE's own HBM, and loads those of the variant.
func (u *unit) preload(rows int, c GemmConfig) product {
	place := func(rows, cols int, load bool) operand {
		bytes := u.PE.bytes(rows, cols)
		o := operand{region{u.id, u.allocate(bytes)}, inHBM}
		if load {
			o.presence = u.load(o.region, bytes)
		}
		return o
	}
	loaded := loadedOperands[c.Variant]
	return product{rows, c.K, c.N, place(rows, c.K, loaded > 0), place(c.K, c.N, loaded > 1), place(rows, c.N, false)}
}

// load brings an operand into TCM, or only promises to if loads are streamed.
func (u *unit) load(at region, bytes int64) presence {
	if u.PE.Load == "streamed" {
		return arriving
	}
	u.move(u.reader, at, bytes)
	return inTCM
}

// closedForm is fill + T·t + write·(P − 1), where t is the slowest of a tile's
// reads, fetch and GEMM, and fill is the other two.
func (r *GemmResult) closedForm(u *unit) {
	p, pe := u.tiles, u.PE
	r.Tiles, r.Groups = p.tiles, p.groups
	r.GemmUtil = float64(p.m) * float64(p.k) * float64(p.n) / (float64(pe.TileM*pe.TileK*pe.TileN) * float64(p.tiles))
	if r.Variant == "load_load" {
		return
	}
	idle := func(d *dma, bytes int64) float64 {
		return max(d.route(u.id, 0).idleTime(bytes), d.tcm.drain(bytes)).Nanoseconds()
	}
	read, fetch, gemm := idle(u.reader, p.bBytes), p.fetch.time.Nanoseconds(), p.gemm.time.Nanoseconds()
	if r.Variant == "ref_ref" {
		read += idle(u.reader, p.aBytes)
	}
	wall := read + fetch + gemm + float64(p.tiles-1)*max(read, fetch, gemm) + float64(p.groups-1)*idle(u.writer, p.outBytes)
	r.FormulaWall, r.UsefulEff = new(toPicosecond(wall)), new(gemm*float64(p.tiles)*r.GemmUtil/wall)
}
