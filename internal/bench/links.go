package bench

import (
	"cmp"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/engine/cuda"
	"github.com/sluice-xray/sluice/internal/engine/offload"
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

// measureLinks pins the run's frames, and times copying them in large pieces
// with nothing else going on.
func measureLinks(device *cuda.Device, s *standard, o Options) (l links, err error) {
	err = device.Do(func() (err error) {
		frames, pinnedErr := device.AllocPinned(len(s.pixels))
		back, backErr := device.AllocPinned(len(s.pixels))
		target, targetErr := device.Alloc(2 * len(s.pixels))
		up, upErr := device.NewStream()
		down, downErr := device.NewStream()
		if err := cmp.Or(pinnedErr, backErr, targetErr, upErr, downErr); err != nil {
			return err
		}
		l.pinned = frames[:copy(frames, s.pixels)]
		upload := func() error { return up.Upload(target, frames) }
		download := func() error { return down.Download(back, target+cuda.Pointer(len(frames))) }
		measure := func(name string, queue func() error) Result {
			const copies = 8
			info := s.file.Info()
			r, failure := o.measure(Result{Case: name, Device: compute.GPU, BytesPerFrame: float64(info.FrameBytes())}, func(*Result) (*timeline.Timeline, error) {
				return timed(copies*info.Frames, func() (err error) {
					for range copies {
						err = cmp.Or(err, queue())
					}
					return cmp.Or(err, up.Wait(), down.Wait())
				})
			})
			err = cmp.Or(err, failure)
			return r
		}
		l.download, l.both = measure("download alone", download), measure("both ways at once", func() error { return cmp.Or(upload(), download()) })
		l.upload = measure("upload alone", upload)
		return cmp.Or(err, device.FreePinned(back))
	})
	return l, err
}

// upload puts a whole run on the GPU, since a batch that spanned two repeats would have to be copied together.
func upload(device *cuda.Device, src frame.Source, frames int) (frame.Source, error) {
	run, err := repeated(src, frames)
	if err != nil {
		return nil, err
	}
	return offload.Upload(device, run)
}
