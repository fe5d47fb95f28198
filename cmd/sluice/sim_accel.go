package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/sim/event"
	"github.com/sluice-xray/sluice/internal/sim/study"
	"github.com/sluice-xray/sluice/sim/accel"
)

// machineFlags choose the accelerator. Embed them with `embed:"" group:"Machine"`.
type machineFlags struct {
	Machine string   `placeholder:"FILE" help:"A machine file in YAML; sluice sim machine prints the default."`
	Set     []string `sep:"none" placeholder:"KEY=VALUE" help:"Change one of its keys. Several values, as in hbm.channels=1,2,4, make a sweep. May be repeated."`
}

func (f machineFlags) read() (m accel.Machine, keys []study.Axis, err error) {
	if keys, err = study.Keys(f.Set); err != nil {
		return m, nil, job.Usage(err)
	}
	m = accel.DefaultMachine()
	if f.Machine != "" {
		m, err = accel.ReadMachine(f.Machine)
	}
	return m, keys, err
}

// one returns the machine, for a command that does not sweep.
func (f machineFlags) one() (accel.Machine, error) {
	m, keys, err := f.read()
	if err != nil {
		return m, err
	}
	m, err = study.Machine(m, keys)
	return m, job.Usage(err)
}

// acceleratorFlags belong to every simulation of the accelerator.
type acceleratorFlags struct {
	Machine machineFlags   `embed:"" group:"Machine"`
	Results simOutputFlags `embed:"" group:"Results"`
}

// simulate runs a sweep or a single simulation, whose own lines describe writes.
func (f acceleratorFlags) simulate(ctx context.Context, c *console, sweep study.Planner, describe func(w io.Writer, row any), inputs ...string) error {
	m, keys, err := f.Machine.read()
	if err != nil {
		return err
	}
	plan, err := sweep.Plan(m, keys)
	if err != nil {
		return job.Usage(err)
	}
	return f.Results.report(c, plan.Runs(), append(inputs, f.Machine.Machine), func(trace bool) (simReport, error) {
		r, err := plan.Run(ctx, trace)
		if errors.As(err, &event.SettingError{}) {
			return simReport{}, job.Usage(err)
		} else if err != nil {
			return simReport{}, err
		}
		return simReport{table: r.Table, line: r.Outcomes[0].Timeline, panels: r.Panels, warnings: r.Warnings(), writeText: func(w io.Writer) {
			if plan.Runs() == 1 {
				describe(w, r.Rows[0])
				describeOutcome(w, r.Outcomes[0])
				return
			}
			for i, columns := range r.Views() {
				fmt.Fprint(w, strings.Repeat("\n", i))
				r.WriteText(w, columns...)
			}
		}}, nil
	})
}

func describeOutcome(w io.Writer, o *accel.Outcome) {
	var parts []string
	for _, share := range slices.SortedStableFunc(slices.Values(study.Shares(o.Path)), func(a, b study.Share) int { return cmp.Compare(b.Time, a.Time) }) {
		if share.Time > 0 {
			parts = append(parts, decimalText(share.Time)+" "+share.Name)
		}
	}
	job.WriteField(w, "total", "%s ns = %s", decimalText(o.Total), strings.Join(parts, " + "))
	others := ""
	if o.AsBusy > 0 {
		others = fmt.Sprintf("; %d more as busy", o.AsBusy)
	}
	job.WriteField(w, "bottleneck", "%s, busy for %s ns (%.0f%% of the total%s)", o.Bottleneck, decimalText(o.Floor), 100*o.Floor/o.Total, others)
	if o.Floor < o.Total/2 {
		fmt.Fprintf(w, "No engine is busy even half the time, so the chain of steps binds the run; its largest part is %s.\n", study.Longest(o.Path).Name)
	}
}

func decimalText(ns float64) string { return strconv.FormatFloat(math.Round(ns*1e3)/1e3, 'f', -1, 64) }

// payloadSizes are numbers of bytes with commas between. As in the sources of
// the model, k and M are powers of 1024.
type payloadSizes []int

var payloadPattern = regexp.MustCompile(`^(\d{1,10}(?:\.\d+)?) ?(?:([km])i?)?b?$`)

func (p *payloadSizes) UnmarshalText(text []byte) error {
	for size := range strings.SplitSeq(string(text), ",") {
		match := payloadPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(size)))
		var bytes float64
		if match != nil {
			bytes, _ = strconv.ParseFloat(match[1], 64)
			bytes *= map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20}[match[2]]
		}
		if bytes < 1 || bytes != math.Trunc(bytes) {
			return fmt.Errorf("%q is not a size: write a whole number of bytes, such as 512, 64kB or 1MiB", size)
		}
		*p = append(*p, int(bytes))
	}
	return nil
}
