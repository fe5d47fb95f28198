package session

import (
	"context"
	"time"

	"github.com/sluice-xray/sluice/internal/base/hostmem"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/live"
)

const (
	spaceTick = 100 * time.Millisecond
	// spaceWindow evens out checkpoints and spools, which take room and give it back.
	spaceWindow = 10 * time.Second
	shortSpace  = time.Minute
)

// spaceWatch follows a disk's free space, and so sees what others write to it too.
type spaceWatch struct {
	samples []spaceSample // of the last spaceWindow
	told    time.Time
}

type spaceSample struct {
	at          time.Time
	free, grown int64
}

// add returns for how long the space will last, if that is short and has not just been told.
func (w *spaceWatch) add(s spaceSample) (lasts time.Duration, short bool) {
	w.samples = append(w.samples, s)
	for len(w.samples) > 1 && s.at.Sub(w.samples[1].at) >= spaceWindow {
		w.samples = w.samples[1:]
	}
	first, now := w.samples[0], s.at
	used, span := first.free-s.free, now.Sub(first.at)
	if span < spaceWindow { // too short to tell a rate from room that is taken once
		used = min(used, s.grown-first.grown)
	}
	seconds := span.Seconds() * float64(s.free) / float64(used)
	if used <= 0 || seconds >= shortSpace.Seconds() || now.Sub(w.told) < shortSpace/2 {
		return 0, false
	}
	w.told = now
	return time.Duration(seconds * float64(time.Second)), true
}

// watchSpace warns, during an acquisition, of a disk that is about to fill.
func (s *session) watchSpace(ctx context.Context) {
	folders := s.names.folders()
	watches := make([]spaceWatch, len(folders))
	for received := int64(0); len(folders) > 0; {
		status := s.receiver.Status()
		acquiring := status.Acquiring || status.Received > received
		received = status.Received
		for i, folder := range folders {
			if !acquiring {
				watches[i].samples = nil
			}
			if free, err := output.FreeBytes(folder); err != nil {
				continue
			} else if lasts, short := watches[i].add(spaceSample{time.Now(), free, s.grown.Load()}); short {
				s.receiver.Report(live.LowSpace, "the disk of the folder %s has %s of free space, which will last about %.0f s", folder, hostmem.Size(int(free)), lasts.Seconds())
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(spaceTick):
		}
	}
}
