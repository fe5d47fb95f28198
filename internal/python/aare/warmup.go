package aare

import (
	"context"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/parallel"
	"github.com/sluice-xray/sluice/pedestal"
)

// warmUp measures a pedestal from darks that come one at a time, without
// holding them. It is the frame.Source of that measurement. Its readers take
// darks in any order, which the integer sums of a warm-up do not feel.
type warmUp struct {
	info   frame.Info
	darks  chan []byte
	added  int
	ctx    context.Context
	cancel context.CancelFunc
	ended  chan struct{}

	pedestal *pedestal.Pedestal
	summary  *pedestal.Summary
	err      error
}

func startWarmUp(shape frame.Shape, samples int) *warmUp {
	w := &warmUp{darks: make(chan []byte, 4), ended: make(chan struct{}),
		info: frame.Info{Name: "the pedestal frames", Format: "memory", Shape: shape, Type: frame.Uint16, Frames: samples}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	go func() {
		defer close(w.ended)
		w.err = parallel.Guard(func() (err error) {
			w.pedestal, w.summary, err = pedestal.Measure(w.ctx, w, pedestal.Options{Samples: samples, Threshold: pedestal.Track, Compute: compute.Options{Threads: 1}})
			return err
		})
	}()
	return w
}

// add takes a dark. After the last one, it waits for the pedestal.
func (w *warmUp) add(dark []byte) (done bool, err error) {
	select {
	case w.darks <- slices.Clone(dark):
	case <-w.ended:
		return false, w.err
	}
	w.added++
	if w.added < w.info.Frames {
		return false, nil
	}
	<-w.ended
	return w.err == nil, w.err
}

func (w *warmUp) Info() frame.Info { return w.info }

func (w *warmUp) Read(first int, into frame.Batch) error {
	for i := range into.Meta {
		select {
		case dark := <-w.darks:
			copy(into.Frame(i), dark)
			into.Meta[i].Reset(uint64(first + i))
		case <-w.ctx.Done():
			return w.ctx.Err()
		}
	}
	return nil
}

func (w *warmUp) Close() error {
	w.cancel()
	<-w.ended
	return nil
}
