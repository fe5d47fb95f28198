package format

import (
	"sync"

	"github.com/sluice-xray/sluice/cluster"
)

// SharedClusters reads a file of clusters from any position, on several
// goroutines at once.
type SharedClusters struct {
	reader *ClusterReader
	turn   sync.Mutex
}

// Shared returns a view of the file that is safe for concurrent use, as long as
// r itself is not read. It ends when r is closed.
func (r *ClusterReader) Shared() *SharedClusters { return &SharedClusters{reader: r} }

// Name returns the file's path.
func (s *SharedClusters) Name() string { return s.reader.info.Name }

// Layout returns the layout of the clusters that are read.
func (s *SharedClusters) Layout() cluster.Layout { return s.reader.layout }

// Len returns the number of frames.
func (s *SharedClusters) Len() int { return s.reader.info.Frames }

// Count returns how many clusters the file holds in the frame at a position.
func (s *SharedClusters) Count(position int) int { return s.reader.Count(position) }

// ReadFrame returns the frame at a position, using the storage of scratch.
func (s *SharedClusters) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	r := s.reader
	// Only a plain read of a .clust file needs no buffer of the reader's.
	if r.info.Format != formatClust || r.options.Select != (cluster.Selection{}) || r.layout != r.info.Layout {
		s.turn.Lock()
		defer s.turn.Unlock()
	}
	scratch.Reset(r.layout)
	if err := r.addFrame(scratch, position); err != nil {
		return cluster.Frame{}, err
	}
	return scratch.Frame(0), nil
}
