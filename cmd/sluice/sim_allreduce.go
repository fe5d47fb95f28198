package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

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
			countOf(r.Bytes, "byte"), countOf(r.Verified, "cube"), r.Topology, strings.ToUpper(r.Memory))
		writeField(w, "formula", "%s ns, for a chain of %s", decimalText(r.Formula), words.Count(r.Steps, "message"))
	})
}
