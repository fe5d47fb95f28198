package compare

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/option"
)

// unpaired stands for the position of a frame that a file lacks.
const unpaired = -1

// pair is a frame's position in each file.
type pair struct{ a, b int }

// pairFrames lists the first file's frames in its order, then those that only
// the second has. Frames that share a number are paired in order.
func pairFrames(a, b *format.ClusterReader, byPosition bool) []pair {
	restA, restB := ranking(a, byPosition), ranking(b, byPosition)
	pairs := make([]pair, len(restA))
	for i := range pairs {
		pairs[i] = pair{i, unpaired}
	}
	for len(restB) > 0 {
		switch {
		case len(restA) > 0 && (byPosition || a.Number(restA[0]) == b.Number(restB[0])):
			pairs[restA[0]].b = restB[0]
			restA, restB = restA[1:], restB[1:]
		case len(restA) > 0 && a.Number(restA[0]) < b.Number(restB[0]):
			restA = restA[1:]
		default:
			pairs = append(pairs, pair{unpaired, restB[0]})
			restB = restB[1:]
		}
	}
	return pairs
}

// ranking returns a file's positions in the order of their numbers, which
// undoes the shuffling of a threaded finder. For pairing by position, numbers
// that repeat say nothing about order, and the file's own order stands.
func ranking(r *format.ClusterReader, byPosition bool) []int {
	positions := make([]int, r.Info().Frames)
	for i := range positions {
		positions[i] = i
	}
	slices.SortFunc(positions, func(p, q int) int { return cmp.Or(cmp.Compare(r.Number(p), r.Number(q)), cmp.Compare(p, q)) })
	for i := 1; byPosition && i < len(positions); i++ {
		if r.Number(positions[i]) == r.Number(positions[i-1]) {
			slices.Sort(positions)
			break
		}
	}
	return positions
}

// pairingAdvice notices files that seem to number the same frames differently.
func (c *comparison) pairingAdvice() []error {
	if c.options.ByPosition || c.A.UnpairedFrames == 0 || c.B.UnpairedFrames == 0 || c.Identical {
		return nil
	}
	return []error{fmt.Errorf("the files number their frames differently: %s, and %s; if they are the same frames, give %w",
		c.a.numbering(), c.b.numbering(), option.With("pair", "position"))}
}

func (s *side) numbering() string {
	lowest, highest := s.Number(0), s.Number(0)
	for position := range s.Info().Frames {
		lowest, highest = min(lowest, s.Number(position)), max(highest, s.Number(position))
	}
	return fmt.Sprintf("%s has %d from %d to %d", s.Info().Name, s.Info().Frames, lowest, highest)
}
