package frame

// Sink receives frames in order, as a format.FrameWriter does. A batch is valid
// only until Write returns.
type Sink interface {
	Write(Batch) error
}

// SinkFunc makes a function a Sink.
type SinkFunc func(Batch) error

// Write calls f.
func (f SinkFunc) Write(b Batch) error { return f(b) }
