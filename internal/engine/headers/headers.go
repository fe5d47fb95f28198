// Package headers keeps the headers of frames from their reading until their clusters or photons come, which have none.
package headers

import (
	"sync"

	"github.com/sluice-xray/sluice/frame"
)

// Notes are the headers that have been read and not yet taken.
type Notes struct {
	mutex      sync.Mutex
	byPosition map[int]frame.Meta
	taken      int
}

// Note returns the source to read in place of src. The notes are nil if its frames have no headers.
func Note(src frame.Source) (frame.Source, *Notes) {
	if src.Info().Fields == 0 {
		return src, nil
	}
	n := &Notes{byPosition: map[int]frame.Meta{}}
	return frame.Wrap(src, src.Info(), frame.Changes{Read: func(first int, into frame.Batch) error {
		err := src.Read(first, into)
		n.mutex.Lock()
		defer n.mutex.Unlock()
		for i, meta := range into.Meta {
			n.byPosition[first+i] = frame.Meta{Number: meta.Number, Header: meta.Header}
		}
		return err
	}}), n
}

// Take returns those of the next frames, or nil from nil Notes.
func (n *Notes) Take(frames int) (metas []frame.Meta) {
	if n == nil {
		return nil
	}
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for end := n.taken + frames; n.taken < end; n.taken++ {
		metas = append(metas, n.byPosition[n.taken])
		delete(n.byPosition, n.taken)
	}
	return metas
}
