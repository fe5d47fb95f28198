package bench

import (
	"cmp"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/cuda"
	"github.com/sluice-xray/sluice/internal/unsafeslice"
	"github.com/sluice-xray/sluice/timeline"
)

// measureUpload pins the run's frames, and measures the upload floor: the time
// to copy them to the GPU in large pieces, with nothing else going on.
func measureUpload(device *cuda.Device, s *standard, o Options) (pinned frame.Source, floor Result, err error) {
	err = device.Do(func() error {
		host, hostErr := device.AllocPinned(len(s.pixels))
		target, targetErr := device.Alloc(len(s.pixels))
		stream, streamErr := device.NewStream()
		if err := cmp.Or(hostErr, targetErr, streamErr); err != nil {
			return err
		}
		copy(host, s.pixels)
		if pinned, err = frame.FromMemory(s.pedestal.Shape, unsafeslice.As[uint16](host)); err != nil {
			return err
		}
		const copies = 16
		floor, err = o.measure(Result{Case: "upload alone", Device: compute.GPU}, func(*Result) (*timeline.Timeline, error) {
			return timed(copies*pinned.Info().Frames, func() (err error) {
				for range copies {
					err = cmp.Or(err, stream.Upload(target, host))
				}
				return cmp.Or(err, stream.Wait())
			})
		})
		return err
	})
	return pinned, floor, err
}
