package offload

import "github.com/sluice-xray/sluice/internal/engine/cuda"

// Setup makes what a stage needs on the GPU. After the first error its methods
// return zero values, and Start reports that error.
type Setup struct {
	*Engine
	err   error
	bytes int // asked for on the GPU, after an error too
}

// Explained is an error of Setup.Do to which Start adds no advice.
type Explained struct{ Cause error }

func (e Explained) Error() string { return e.Cause.Error() }

func attempt[T any](s *Setup, create func() (T, error)) (value T) {
	if s.err == nil {
		value, s.err = create()
	}
	return value
}

// Do makes whatever else the stage needs.
func (s *Setup) Do(create func() error) {
	if s.err == nil {
		s.err = create()
	}
}

// Memory returns zeroed memory on the GPU.
func (s *Setup) Memory(bytes int) cuda.Pointer {
	s.bytes += bytes
	return attempt(s, func() (cuda.Pointer, error) { return s.Device.Alloc(bytes) })
}

// Copy returns a copy of data on the GPU.
func (s *Setup) Copy(data []byte) cuda.Pointer {
	address := s.Memory(len(data))
	return attempt(s, func() (cuda.Pointer, error) { return address, s.Uploads.Put(address, data) })
}

// Pinned returns host memory for downloads.
func (s *Setup) Pinned(bytes int) []byte {
	return attempt(s, func() ([]byte, error) { return s.Device.AllocPinned(bytes) })
}

// Mapped returns the address at which kernels reach pinned memory.
func (s *Setup) Mapped(pinned []byte) cuda.Pointer {
	return attempt(s, func() (cuda.Pointer, error) { return s.Device.Mapped(pinned) })
}

// Kernel returns a function of the PTX, to run in blocks of so many threads.
func (s *Setup) Kernel(ptx []byte, name string, threads int) cuda.Kernel {
	return attempt(s, func() (cuda.Kernel, error) { return s.Device.Kernel(ptx, name, threads) })
}

// ResidentBlocks returns how many blocks of a kernel the GPU runs at once.
func (s *Setup) ResidentBlocks(k cuda.Kernel) int { return attempt(s, k.ResidentBlocks) }
