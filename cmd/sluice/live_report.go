package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sluice-xray/sluice/internal/live"
)

type liveReport struct {
	live.Counts
	Latency      live.Quantiles       `json:"latency"`
	Faults       map[live.Fault]int64 `json:"faults"`
	Acquisitions []acquisitionReport  `json:"acquisitions"`
	Warnings     []string             `json:"warnings"`
}

type acquisitionReport struct {
	live.Summary
	Record string `json:"record_file,omitempty"`
	Result report `json:"result,omitempty"` // the stage's
	Error  string `json:"error,omitempty"`
}

func (r *liveReport) complete(s live.Status) {
	r.Counts, r.Latency, r.Faults, r.Warnings = s.Counts, s.Latency.Quantiles(), s.Faults, []string{}
	for _, notice := range s.Notices {
		r.Warnings = append(r.Warnings, notice.Text)
	}
	for _, a := range r.Acquisitions {
		r.Warnings = append(r.Warnings, a.Warnings...)
	}
}

func describeCounts(c live.Counts, latency live.Quantiles) string {
	return fmt.Sprintf("%s, with a latency of %.1f ms (median) and %.1f ms (99%%). Lost: %s.", countOf(c.Processed, "frame"), latency.Median, latency.P99,
		cmp.Or(counted([]tally{
			{c.Dropped, "dropped here"}, {c.Missing, "missing upstream"}, {c.Skipped, "skipped by a port"}, {c.Incomplete, "frames that came in part"},
		}), "none"))
}

func (r acquisitionReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Acquisition %d, of %v: %s\n", r.Number, r.Shape, describeCounts(r.Counts, r.Latency))
	if r.Result != nil {
		r.Result.WriteText(w)
	}
	if r.Record != "" {
		fmt.Fprintf(w, "Recorded %s.\n", r.Record)
	}
}

func (r liveReport) WriteText(w io.Writer) {
	switch last := len(r.Acquisitions) - 1; {
	case last < 0:
		fmt.Fprintln(w, "No acquisition came, so nothing was written.")
	case last > 0:
		fmt.Fprintf(w, "In %s acquisitions: %s\n", grouped(r.Acquisitions[last].Number), describeCounts(r.Counts, r.Latency))
	}
	var faults []tally
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		faults = append(faults, tally{r.Faults[kind], string(kind)})
	}
	if text := counted(faults); text != "" {
		fmt.Fprintf(w, "Faults: %s.\n", text)
	}
}
