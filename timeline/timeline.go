// Package timeline says when each engine of a pipeline was busy, and explains
// what bound the run.
//
// An engine is anything that works beside the others: reading, uploading,
// computing, downloading, writing. Its busy time is the union of its
// intervals, not their sum.
//
// Every run's Summary and every simulation's Result has a Timeline, which is the
// caller's to keep. Explain always works; WriteTrace needs the run to have had
// its Trace option set. An Explanation is in microseconds per frame.
package timeline

import (
	"io"
	"time"

	"github.com/sluice-xray/sluice/internal/engine/busy"
)

// Timeline is the record of one run.
type Timeline struct {
	Frames int           // frames that went all the way through
	Wall   time.Duration // length of the run

	holder
}

// holder lets Sluice's own packages record, through busy.Of.
type holder = busy.Holder

// WriteTrace writes the run's intervals in the Chrome trace format, which
// Perfetto opens. It has the first 1,048,576, and counts the rest in dropped_spans.
func (t *Timeline) WriteTrace(w io.Writer) error {
	return busy.Of(&t.holder).WriteTrace(w, t.Frames, t.Wall)
}
