package format

// Kind is what a file holds.
type Kind string

// The kinds of file.
const (
	Frames    Kind = "frames"
	Clusters  Kind = "clusters"
	Pedestal  Kind = "pedestal"
	Histogram Kind = "histogram"
	Records   Kind = "records" // a table of events, photons or fits
)

// KindOf says what a file holds. A name that it does not know means Frames,
// since headerless frames may have any name.
func KindOf(path string) (Kind, error) {
	switch f := formatOf(path); {
	case f.kindOf != nil:
		return f.kindOf(path)
	case f.openClusters != nil:
		return Clusters, nil
	}
	return Frames, nil
}
