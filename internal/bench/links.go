package bench

import (
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/timeline"
)

// links holds the floors of copying, and the frames with which they were measured.
type links struct {
	pinned           []byte
	resident         frame.Source // a run on the GPU
	upload, download Result
	both             Result // a frame each way at once
}

// openGPU returns nil where the options leave the GPU out, or allow there to be none.
func (o Options) openGPU() (*cuda.Device, error) {
	if o.Compute.Device == compute.CPU {
		return nil, nil
	}
	device, err := cuda.Open()
	if o.Compute.Device != compute.GPU {
		err = nil
	}
	return device, err
}

// pinnedCopy returns a copy of data in pinned memory, which the device owns.
func pinnedCopy(device *cuda.Device, data []byte) (pinned []byte, err error) {
	err = device.Do(func() (err error) { pinned, err = device.AllocPinned(len(data)); return err })
	copy(pinned, data)
	return pinned, err
}

// measureLinks pins frames, and times copying them in large pieces with nothing else going on.
func measureLinks(device *cuda.Device, pixels []byte, frameBytes int, o Options) (l links, err error) {
	if l.pinned, err = pinnedCopy(device, pixels); err != nil {
		return l, err
	}
	e, err := offload.Start(offload.Plan{FrameBytes: len(pixels), OutBytes: len(pixels), Batch: 1, Depth: 1, Resident: true}, func(*offload.Setup) {})
	if err != nil {
		return l, err
	}
	defer e.Close()
	all := &pipeline.Slot{Frames: frame.Batch{Meta: make([]frame.Meta, 1)}}
	upload, download := func() error { return e.Uploads.Upload(e.Input(0), l.pinned) }, func() error { return e.DownloadOutput(all) }
	measure := func(name string, ways ...func() error) (r Result) {
		const copies = 8
		steps := append(slices.Repeat(ways, copies), e.Uploads.Wait, e.Downloads.Wait)
		if err == nil {
			r, err = o.measure(Result{Case: name, Device: compute.GPU, BytesPerFrame: float64(frameBytes)}, func(*Result) (*timeline.Timeline, error) {
				return timed(copies*len(pixels)/frameBytes, func() error { return inTurn(e.Device, steps...) })
			})
		}
		return r
	}
	l.download, l.both, l.upload = measure("download alone", download), measure("both ways at once", upload, download), measure("upload alone", upload)
	return l, err
}

// inTurn does steps on the GPU until one fails.
func inTurn(device *cuda.Device, steps ...func() error) error {
	return device.Do(func() (err error) {
		for i := 0; i < len(steps) && err == nil; i++ {
			err = steps[i]()
		}
		return err
	})
}
