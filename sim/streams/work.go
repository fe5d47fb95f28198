package streams

import "cmp"

// cost is the time of one step, in microseconds.
type cost struct {
	fixed, perFrame float64
	// contended replaces perFrame while another copy shares the way, unless it is 0.
	contended float64
}

func (c cost) of(frames int) float64 { return c.fixed + c.perFrame*float64(frames) }

// work is what each step costs under a config. The simulation and the closed form share it.
type work struct {
	read, copyCall, launch, upload, kernel, download, retire, collect cost
}

func (c Config) work() work {
	modules := float64(c.Modules)
	moving := func(bytes int, rate float64) float64 {
		if rate == 0 {
			return 0
		}
		return modules * float64(bytes) / rate / 1000
	}
	up, down := c.duplexRates()
	w := work{
		read:     cost{perFrame: modules * c.Generate},
		copyCall: cost{fixed: c.CopyCall},
		launch:   cost{fixed: c.Launch},
		upload:   cost{c.UploadLatency, moving(c.FrameBytes, c.UploadRate), moving(c.FrameBytes, up)},
		kernel:   cost{fixed: c.KernelLatency, perFrame: modules * c.Kernel},
		download: cost{c.DownloadLatency, moving(c.ResultBytes, c.DownloadRate), moving(c.ResultBytes, down)},
		retire:   cost{fixed: c.Retire},
	}
	if c.Pageable {
		w.read.perFrame += moving(c.FrameBytes, c.StagingRate)
	}
	if c.Graphs {
		w.launch.fixed, w.kernel.fixed = c.GraphLaunch, c.GraphLatency
	}
	if c.Schedule != ZeroCopy && c.Schedule != Paced {
		w.collect = cost{c.Allocate, moving(c.ResultBytes, c.CollectRate), moving(c.ResultBytes, min(c.BusyCollectRate, c.CollectRate))}
	}
	return w
}

// duplexRates returns the rates while both ways copy, or zeros if they do not meet.
// What one way cannot use of its share goes to the other.
func (c Costs) duplexRates() (up, down float64) {
	if c.Duplex == 0 || c.Duplex >= c.UploadRate+c.DownloadRate {
		return 0, 0
	}
	up = c.Duplex * cmp.Or(c.UploadShare, c.UploadRate/(c.UploadRate+c.DownloadRate))
	up = min(max(up, c.Duplex-c.DownloadRate), c.UploadRate)
	return up, c.Duplex - up
}
