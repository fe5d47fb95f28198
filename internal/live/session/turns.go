package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job"
	"github.com/sluice-xray/sluice/internal/live"
)

// turn is an acquisition on its way through the session. Its recording starts at once. The
// stage takes one acquisition after another, and does not wait for the disk between them.
type turn struct {
	*live.Acquisition
	number   int // in its files' names
	spare    func(int) int
	taken    string // a name that it had to pass over
	recorded chan output.Outcome

	// These are of the stage.
	outputs  *output.Group
	result   job.Report
	err      error
	warnings []string
}

const (
	// keptAcquisitions bounds the report of a session that runs for weeks.
	keptAcquisitions = 1000
	// mostClosing bounds the acquisitions whose files are open while they wait for the disk.
	mostClosing = 32
)

func (s *session) run(ctx context.Context) (job.Report, error) {
	r := liveReport{Acquisitions: []acquisitionReport{}, Warnings: s.takeWarnings()}
	begun, processed := make(chan *turn, live.MostWaiting), make(chan *turn, mostClosing)
	go s.begin(begun)
	var failure error
	succeeded, closed := false, make(chan struct{})
	go func() {
		defer close(closed)
		for t := range processed {
			done, err := s.conclude(t)
			s.Show(done)
			done.Result = stored(done.Result)
			r.Acquisitions = append(r.Acquisitions[max(0, len(r.Acquisitions)+1-keptAcquisitions):], done)
			r.LostOutputs += len(done.LostOutputs)
			if len(done.LostOutputs) > 0 && r.LostOutputs == len(done.LostOutputs) || failure == nil {
				failure = err
			}
			succeeded = succeeded || err == nil
		}
	}()
	for t := range begun {
		s.process(ctx, t)
		processed <- t
	}
	close(processed)
	<-closed
	s.receiver.Close()
	r.complete(s.receiver.Status())
	if r.LostOutputs > 0 || failure != nil && !succeeded {
		return nil, job.Incomplete{Report: r, Err: failure}
	}
	return r, nil
}

func (s *session) begin(begun chan<- *turn) {
	defer close(begun)
	recorders := make(chan struct{}, mostClosing)
	for a := range s.receiver.Acquisitions() {
		t := &turn{Acquisition: a, spare: s.names.spares(), recorded: make(chan output.Outcome, 1)}
		if t.number, t.taken = s.names.next(); s.Record == "" {
			close(t.recorded)
		} else {
			recorders <- struct{}{}
			go func() {
				t.recorded <- s.record(t)
				<-recorders
			}()
		}
		if begun <- t; s.Once {
			return
		}
	}
}

func (s *session) keeping(t *turn) output.Keeping {
	return output.Keeping{Number: t.number, Spare: t.spare, Grown: &s.grown,
		Failed: func(err error) {
			s.receiver.Report(live.Failed, "%s failed: %w; what is whole of it is kept, and the rest is lost", t.Info().Name, err)
		},
		Warn: func(err error) { s.receiver.Report(live.AtRisk, "%w", err) },
	}
}

// conclude names the stage's files, and waits for the recording's.
func (s *session) conclude(t *turn) (r acquisitionReport, failure error) {
	staged, recorded := output.Conclude(t.outputs, t.err), <-t.recorded
	if t.err != nil && staged.Losses == nil && s.names.stageWrites() { // it failed before it had started them
		intended := numbered(cmp.Or(s.names.given...), t.number)
		staged.Losses = []output.Loss{{Saved: output.Saved{Intended: intended}, Err: t.err}}
	}
	job.Rename(t.result, func(intended string) string { return staged.Paths[intended] })
	r = acquisitionReport{Summary: t.Summary(), Record: recorded.Paths[numbered(s.Record, t.number)], Result: t.result, LostOutputs: []lostOutput{}}

	if t.taken != "" {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: the name %s is taken, so its files have the number %d", t.Info().Name, t.taken, t.number))
	}
	failures := []error{t.err}
	for _, outcome := range []output.Outcome{recorded, staged} {
		for _, intended := range slices.Sorted(maps.Keys(outcome.Paths)) {
			if path := outcome.Paths[intended]; path != intended && !strings.HasSuffix(intended, output.Sidecar("")) {
				r.Warnings = append(r.Warnings, fmt.Sprintf("%s: a name is taken, so %s is %s now", t.Info().Name, intended, path))
			}
		}
		for _, loss := range outcome.Losses {
			if loss.Unit = cmp.Or(loss.Unit, "frame"); t.err != nil && errors.Is(loss.Err, t.err) && loss.Unit == "frame" {
				loss.Lost = r.Received - r.Skipped - loss.Count // since the stage did not see them all
			}
			r.LostOutputs = append(r.LostOutputs, lostOutput{loss.Intended, loss.Path, loss.Count, loss.Lost, loss.Unit, s.Spelling().Text(loss.Err)})
			if !slices.Contains(failures, loss.Err) {
				failures = append(failures, loss.Err)
			}
		}
	}
	for _, warning := range r.Warnings {
		s.Tell(warning)
	}
	r.Warnings = append(r.Warnings, t.warnings...)
	if failure = errors.Join(failures...); failure != nil {
		r.Error = s.Spelling().Text(failure)
	}
	return r, failure
}
