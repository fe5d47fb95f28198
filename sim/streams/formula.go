package streams

// formula returns the closed form of the run's length, in microseconds. It takes
// all batches as full, and knows of contention only as a limit on the link.
func (c Config) formula() float64 {
	w, n := c.work(), float64(c.batches())
	read, upload, kernel, download, collect := w.read.of(c.Batch), w.upload.of(c.Batch), w.kernel.of(c.Batch), w.download.of(c.Batch), w.collect.of(c.Batch)
	onGPU := max(upload, w.launch.fixed) + kernel + download
	if c.SizedDownloads {
		onGPU += c.Wake + c.CopyCall
	}
	path := read + c.CopyCall + onGPU + c.Wake + c.Retire + 3*c.HandOver
	submit := 2*c.CopyCall + w.launch.fixed
	interval := max(read, submit, c.Retire, c.linkTime(w), kernel/float64(c.ConcurrentKernels))
	if c.Schedule == Paced {
		buffers := float64(c.Streams)
		interval = max(interval, c.CopyCall+upload+c.Wake, (upload+kernel)/buffers, (kernel+download)/buffers, float64(c.Batch)*1e6/c.FPS)
		return c.due(0) + path + (n-1)*interval
	}
	interval = max(interval, onGPU/float64(c.Streams))

	chunk := min(float64(c.Chunk), n)
	chunks := float64((c.batches() + c.Chunk - 1) / c.Chunk)
	inTurn := chunks*(path-interval+c.Barrier) + n*(interval+collect)
	if c.Depth == c.Chunk {
		return inTurn
	}
	host := n*collect + chunks*c.Barrier
	if c.OneHostThread {
		host += (n - chunk) * (read + submit + c.Retire)
	}
	last := n - (chunks-1)*chunk
	return max(path+(n-1)*interval+c.Barrier+last*collect, path+(chunk-1)*interval+host, inTurn*chunk/float64(c.Depth))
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
