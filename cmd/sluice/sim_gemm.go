package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

type simGemmCommand struct {
	Shape   []string         `placeholder:"MxKxN" help:"The product; several values, here and below, make a sweep (default: a range of shapes)."`
	Variant []string         `placeholder:"V" help:"ref_ref streams both operands, load_ref first loads A, and load_load both (default: all)."`
	PEs     []int            `name:"pes" placeholder:"N" help:"PEs that each compute it at once, filling one cube after another (default: 1)."`
	Split   bool             `help:"Share the rows of one product among the PEs instead."`
	Common  acceleratorFlags `embed:""`
}

func (g *simGemmCommand) Run(ctx context.Context, c *console) error {
	return g.Common.simulate(ctx, c, study.Gemm{Shapes: g.Shape, Variants: g.Variant, PEs: g.PEs, Split: g.Split}, describeGemm)
}

func describeGemm(w io.Writer, row any) {
	r := row.(*accel.GemmResult)
	where := "one PE"
	if r.PEs > 1 && r.Split {
		where = fmt.Sprintf("the first of %d PEs that share it", r.PEs)
	} else if r.PEs > 1 {
		where = fmt.Sprintf("each of %d PEs", r.PEs)
	}
	fmt.Fprintf(w, "%d×%d×%d as %s, in tiles that are %.1f%% full: %s on %s.\n", r.M, r.K, r.N, r.Variant, 100*r.GemmUtil, grouped(r.Tiles), where)
	if r.FormulaWall == nil {
		writeField(w, "formula", "none for this variant")
	} else {
		writeField(w, "formula", "%s ns to the last GEMM, %.1f%% of the peak", decimalText(*r.FormulaWall), 100**r.UsefulEff)
	}
	writeField(w, "simulated", "%s ns to the last GEMM, %s to the last write, %.1f%% of the peak", decimalText(r.LastGemm), decimalText(r.Window), 100*r.Efficiency)
	if r.Preload > 0 {
		writeField(w, "loads before that", "%s ns, which leave %.1f%% of the peak", decimalText(r.Preload), 100*r.TotalEfficiency)
	}
	writeField(w, "stages busy, ns", "DMA read %s, fetch %s, GEMM %s, store %s, DMA write %s",
		decimalText(r.Busy.DMARead), decimalText(r.Busy.Fetch), decimalText(r.Busy.Gemm), decimalText(r.Busy.Store), decimalText(r.Busy.DMAWrite))
	if r.ReadWait+r.WriteWait > 0 {
		writeField(w, "contention, ns", "DMA reads waited for up to %s, and writes for %s", decimalText(r.ReadWait), decimalText(r.WriteWait))
	}
}
