package streams

// cadence returns, in microseconds, the time that one batch takes to reach the
// host, and the least between two in a steady run.
func (c Config) cadence(w work) (path, interval float64) {
	read, upload, kernel, download := w.read.of(c.Batch), w.upload.of(c.Batch), w.kernel.of(c.Batch), w.download.of(c.Batch)
	onGPU, streams := max(upload, w.launch.fixed)+kernel+download, float64(c.Streams)
	if c.SizedDownloads {
		onGPU += c.Wake + c.CopyCall
	}
	path = read + c.CopyCall + onGPU + c.Wake + c.Retire + 3*c.HandOver
	interval = max(read, 2*c.CopyCall+w.launch.fixed, c.Retire, c.linkTime(w), kernel/float64(c.ConcurrentKernels))
	if c.OneHostThread {
		interval = max(interval, w.submitting(c.Batch))
	}
	if c.Schedule == Paced {
		return path, max(interval, c.CopyCall+upload+c.Wake, (upload+kernel)/streams, (kernel+download)/streams, (read+c.CopyCall+upload+c.Wake)/float64(c.Depth))
	}
	return path, max(interval, onGPU/streams)
}

// submitting is all that the host does for a batch, but for collecting it.
func (w work) submitting(frames int) float64 {
	return w.read.of(frames) + 2*w.copyCall.fixed + w.launch.fixed + w.retire.fixed
}

// formula returns the closed form of the run's length, in microseconds, and whether
// the pace sets it. It takes all batches as full, and knows of contention only as
// a limit on the link.
func (c Config) formula() (total float64, paceBinds bool) {
	w, n := c.work(), float64(c.batches())
	path, interval := c.cadence(w)
	if c.Schedule == Paced {
		period := float64(c.Batch) * 1e6 / c.FPS
		return c.due(0) + path + (n-1)*max(interval, period), period > interval
	}
	collect := w.collect.of(c.Batch)
	chunk := min(float64(c.Chunk), n)
	chunks := float64((c.batches() + c.Chunk - 1) / c.Chunk)
	inTurn := chunks*(path-interval+c.Barrier) + n*(interval+collect)
	if c.Depth == c.Chunk {
		return inTurn, false
	}
	host := n*collect + chunks*c.Barrier
	if c.OneHostThread {
		host += (n - chunk) * w.submitting(c.Batch)
	}
	last := n - (chunks-1)*chunk
	return max(path+(n-1)*interval+c.Barrier+last*collect, path+(chunk-1)*interval+host, inTurn*chunk/float64(c.Depth)), false
}

// linkTime is the least time in which the link carries a batch each way.
func (c Config) linkTime(w work) float64 {
	up, down := w.upload, w.download
	if c.OneCopyEngine {
		return up.of(c.Batch) + down.of(c.Batch)
	}
	// Both run slowed until one ends, and the other then has the link to itself.
	if both := min(up.contended, down.contended); both > 0 {
		up.perFrame, down.perFrame = both+(1-both/up.contended)*up.perFrame, both+(1-both/down.contended)*down.perFrame
	}
	return max(up.of(c.Batch), down.of(c.Batch))
}

// due returns when the last frame of a paced batch exists, in microseconds.
func (c Config) due(batch int) float64 {
	return float64(min((batch+1)*c.Batch, c.Frames)-1) * 1e6 / c.FPS
}
