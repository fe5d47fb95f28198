package main

import (
	"context"
	"fmt"
	"io"

	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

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
		writeField(w, "PEs", "%s", grouped(r.PEs))
		writeField(w, "checks passed", "%s", grouped(r.Checks))
		writeField(w, "bytes", "%s read, %s written, %s sent", grouped(r.BytesRead), grouped(r.BytesWritten), grouped(r.BytesSent))
	}, s.Script)
}
