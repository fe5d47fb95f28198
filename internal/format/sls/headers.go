package sls

// Headers reads the headers of a run's frames as they are stored.
type Headers struct{ source *source }

// OpenHeaders opens the frames that Open gives for the same options.
func OpenHeaders(path string, o Options) (*Headers, error) {
	src, err := Open(path, o)
	if err != nil {
		return nil, err
	}
	return &Headers{src.(*source)}, nil
}

// Ports returns the number of headers in a frame.
func (h *Headers) Ports() int { return len(h.source.ports) }

// Read fills into with each port's header of the frame at a position.
func (h *Headers) Read(position int, into []byte) error {
	s := h.source
	if err := s.info.CheckRange(position, 1); err != nil {
		return err
	}
	at := s.stretchAt(position)
	for i, p := range s.ports {
		if err := p.ReadStart(at.records[i]+position-at.first, into[i*headerSize:][:headerSize]); err != nil {
			return err
		}
	}
	return nil
}

// Close releases the run's files.
func (h *Headers) Close() error { return h.source.Close() }
