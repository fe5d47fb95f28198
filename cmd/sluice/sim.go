package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

type simCommand struct {
	Ring      simRingCommand      `cmd:"" help:"A copy/compute ring with barriers."`
	Streams   simStreamsCommand   `cmd:"" help:"Uploads, kernels and downloads on a GPU's streams."`
	Gemm      simGemmCommand      `cmd:"" help:"A matrix product on an accelerator's tile pipeline."`
	Transfer  simTransferCommand  `cmd:"" help:"A message from one of its processing elements to another."`
	Allreduce simAllreduceCommand `cmd:"" help:"An all-reduce over its cubes and packages."`
	Run       simRunCommand       `cmd:"" help:"Your own kernel, written in Starlark."`
	Report    simReportCommand    `cmd:"" help:"Draw the accelerator, and put a whole study of it on one HTML page."`
	Machine   simMachineCommand   `cmd:"" help:"Print its machine file, with every key explained."`
	Example   simExampleCommand   `cmd:"" help:"Print an example of a machine file or a kernel."`
}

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
	fmt.Fprintf(w, "%d×%d×%d as %s, in tiles that are %.1f%% full: %s on %s.\n", r.M, r.K, r.N, r.Variant, 100*r.GemmUtil, words.Grouped(r.Tiles), where)
	if r.FormulaWall == nil {
		job.WriteField(w, "formula", "none for this variant")
	} else {
		job.WriteField(w, "formula", "%s ns to the last GEMM, %.1f%% of the peak", decimalText(*r.FormulaWall), 100**r.UsefulEff)
	}
	job.WriteField(w, "simulated", "%s ns to the last GEMM, %s to the last write, %.1f%% of the peak", decimalText(r.LastGemm), decimalText(r.Window), 100*r.Efficiency)
	if r.Preload > 0 {
		job.WriteField(w, "loads before that", "%s ns, which leave %.1f%% of the peak", decimalText(r.Preload), 100*r.TotalEfficiency)
	}
	job.WriteField(w, "stages busy, ns", "DMA read %s, fetch %s, GEMM %s, store %s, DMA write %s",
		decimalText(r.Busy.DMARead), decimalText(r.Busy.Fetch), decimalText(r.Busy.Gemm), decimalText(r.Busy.Store), decimalText(r.Busy.DMAWrite))
	if r.ReadWait+r.WriteWait > 0 {
		job.WriteField(w, "contention, ns", "DMA reads waited for up to %s, and writes for %s", decimalText(r.ReadWait), decimalText(r.WriteWait))
	}
}

type simTransferCommand struct {
	From     string           `placeholder:"PE" help:"The sender, by package, cube and PE (default: p0.c0.pe0)."`
	To       []string         `placeholder:"PE" help:"The receiver; several values, here and below, make a sweep (default: a range of distances)."`
	Bytes    payloadSizes     `placeholder:"SIZE" help:"Of a message, such as 512 or 64kB, with 1024 bytes to the kB (default: 16 B to 96 kB)."`
	Via      []string         `placeholder:"WAY" help:"dma, straight into TCM, or queue, through a slot (default: both)."`
	Memory   []string         `placeholder:"M" help:"Where the queue's slots are: tcm, sram or hbm (default: the machine's)."`
	Messages []int            `placeholder:"N" help:"How many to send, back to back (default: 1)."`
	Common   acceleratorFlags `embed:""`
}

func (t *simTransferCommand) Run(ctx context.Context, c *console) error {
	sweep := study.Transfer{From: t.From, To: t.To, Via: t.Via, Memories: t.Memory, Bytes: t.Bytes, Messages: t.Messages}
	return t.Common.simulate(ctx, c, sweep, func(w io.Writer, row any) {
		r := row.(*accel.TransferResult)
		fmt.Fprintf(w, "%s × %s by %s from %s, over %s, into the %s of %s: %.4g GB/s.\n",
			words.Grouped(r.Messages), words.CountOf(r.Bytes, "byte"), r.Via, r.From, words.Count(r.Hops, "link"), strings.ToUpper(r.Memory), r.To, r.Rate)
		if r.Formula != nil {
			job.WriteField(w, "formula", "%s ns", decimalText(*r.Formula))
		}
	})
}

type simAllreduceCommand struct {
	Bytes    payloadSizes     `placeholder:"SIZE" help:"From each cube, such as 512 or 64kB, with 1024 bytes to the kB; several values, here and below, make a sweep (default: 16 B to 96 kB)."`
	Topology []string         `placeholder:"T" help:"ring, torus or mesh (default: the machine's, or without --bytes all)."`
	Memory   []string         `placeholder:"M" help:"Where the queues' slots are: tcm, sram or hbm (default: likewise)."`
	Common   acceleratorFlags `embed:""`
}

func (a *simAllreduceCommand) Run(ctx context.Context, c *console) error {
	return a.Common.simulate(ctx, c, study.AllReduce{Topologies: a.Topology, Memories: a.Memory, Bytes: a.Bytes}, func(w io.Writer, row any) {
		r := row.(*accel.AllReduceResult)
		fmt.Fprintf(w, "%s from each of %s, on a %s with slots in %s. Each ended with the right sum.\n",
			words.CountOf(r.Bytes, "byte"), words.CountOf(r.Verified, "cube"), r.Topology, strings.ToUpper(r.Memory))
		job.WriteField(w, "formula", "%s ns, for a chain of %s", decimalText(r.Formula), words.Count(r.Steps, "message"))
	})
}

type simRunCommand struct {
	Script   string           `arg:"" help:"A Starlark script; sluice sim example prints some."`
	Param    []string         `sep:"none" placeholder:"NAME=VALUE" help:"Set one of its tl.param. Several values, as in cubes=2,4,8, make a sweep. May be repeated."`
	MaxSteps int64            `default:"100000000" placeholder:"N" help:"Stop it after so many steps, on all PEs together, or once it holds 20 bytes for each (default: ${default})."`
	Common   acceleratorFlags `embed:""`
}

func (s *simRunCommand) Run(ctx context.Context, c *console) error {
	if s.MaxSteps < 1 {
		return usagef("%w must be more than 0", option.Named("max-steps"))
	}
	sweep := study.Script{Config: accel.RunConfig{Script: s.Script, MaxSteps: s.MaxSteps}, Params: s.Param}
	return s.Common.simulate(ctx, c, sweep, func(w io.Writer, row any) {
		r := row.(*accel.RunResult)
		for _, line := range r.Printed {
			fmt.Fprintln(w, line)
		}
		fmt.Fprintf(w, "Ran %s.\n", r.Script)
		job.WriteField(w, "PEs", "%s", words.Grouped(r.PEs))
		job.WriteField(w, "checks passed", "%s", words.Grouped(r.Checks))
		job.WriteField(w, "bytes", "%s read, %s written, %s sent", words.Grouped(r.BytesRead), words.Grouped(r.BytesWritten), words.Grouped(r.BytesSent))
	}, s.Script)
}
