package session

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live"
)

type liveReport struct {
	live.Counts
	Latency      live.Quantiles       `json:"latency"`
	Faults       map[live.Fault]int64 `json:"faults"`
	LostOutputs  int                  `json:"lost_outputs"`
	Acquisitions []acquisitionReport  `json:"acquisitions"`
	Warnings     []string             `json:"warnings"`
}

type acquisitionReport struct {
	live.Summary
	Record      string       `json:"record_file,omitempty"`
	Result      job.Report   `json:"result,omitempty"` // the stage's
	LostOutputs []lostOutput `json:"lost_outputs"`
	Error       string       `json:"error,omitempty"`
}

// storedResult is a stage's report as JSON. The report itself leads to the stage's planes and images.
type storedResult struct{ json.RawMessage }

func (storedResult) WriteText(io.Writer) {}

func stored(r job.Report) job.Report {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if r == nil || encoder.Encode(r) != nil {
		return r
	}
	return storedResult{text.Bytes()}
}

// lostOutput is an output that lacks its end, or all of it.
type lostOutput struct {
	Intended string `json:"intended_file"`
	Path     string `json:"kept_file,omitempty"`
	Kept     int64  `json:"kept"`
	Lost     int64  `json:"lost"`
	Unit     string `json:"unit"`
	Error    string `json:"error"`
}

func (r *liveReport) complete(s live.Status) {
	r.Counts, r.Latency, r.Faults = s.Counts, s.Latency.Quantiles(), s.Faults
	for _, notice := range s.Notices {
		r.Warnings = append(r.Warnings, notice.Text)
	}
	for _, a := range r.Acquisitions {
		r.Warnings = append(r.Warnings, a.Warnings...)
	}
	// What is wrong with a mask, say, is said at the start and by every acquisition.
	said := map[string]bool{}
	r.Warnings = slices.DeleteFunc(r.Warnings, func(warning string) bool {
		before := said[warning]
		said[warning] = true
		return before
	})
}

// DescribeCounts says how many frames were processed, how late, and what was lost.
func DescribeCounts(c live.Counts, latency live.Quantiles, lostOutputs int) string {
	return fmt.Sprintf("%s, with a latency of %.1f ms (median) and %.1f ms (99%%). Lost: %s.", words.CountOf(c.Processed, "frame"), latency.Median, latency.P99,
		cmp.Or(job.Counted([]job.Tally{
			{Count: c.Dropped, What: "dropped here"}, {Count: c.Missing, What: "missing upstream"},
			{Count: c.Skipped, What: "skipped by a port"}, {Count: c.Incomplete, What: "frames that came in part"},
			{Count: c.Unrecorded, What: "not recorded"}, {Count: int64(lostOutputs), What: words.Pick(lostOutputs, "output", "outputs") + " in part or whole"},
		}), "none"))
}

func (r acquisitionReport) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Acquisition %d, of %v: %s\n", r.Number, r.Shape, DescribeCounts(r.Counts, r.Latency, len(r.LostOutputs)))
	if r.Result != nil {
		r.Result.WriteText(w)
	}
	if r.Record != "" {
		fmt.Fprintf(w, "Recorded %s in %s.\n", words.CountOf(r.Recorded, "frame"), r.Record)
	}
	for _, o := range r.LostOutputs {
		if o.Path == "" {
			fmt.Fprintf(w, "%s was not written: %s.\n", o.Intended, o.Error)
		} else {
			fmt.Fprintf(w, "%s is cut short after %s, and lacks %s: %s.\n", o.Path, words.CountOf(o.Kept, o.Unit), words.Grouped(o.Lost), o.Error)
		}
	}
}

func (r liveReport) WriteText(w io.Writer) {
	switch last := len(r.Acquisitions) - 1; {
	case last < 0:
		fmt.Fprintln(w, "No acquisition came, so nothing was written.")
	case last > 0:
		fmt.Fprintf(w, "In %s acquisitions: %s\n", words.Grouped(r.Acquisitions[last].Number), DescribeCounts(r.Counts, r.Latency, r.LostOutputs))
	}
	var faults []job.Tally
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		faults = append(faults, job.Tally{Count: r.Faults[kind], What: string(kind)})
	}
	if text := job.Counted(faults); text != "" {
		fmt.Fprintf(w, "Faults: %s.\n", text)
	}
}
