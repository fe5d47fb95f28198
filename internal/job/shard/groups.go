package shard

import (
	"fmt"

	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// Share is a group of a part, by their places.
type Share struct{ Part, Group int }

// MatchGroups takes the parts' lists. It returns the merged one, and what each of its groups is
// made of, or the one result without groups. A task may have no group, but not all of them.
func (s *Set) MatchGroups(lists []group.List) (group.List, [][]Share, error) {
	all, places, err := group.Merge(lists...)
	switch first := s.parts[0].path; {
	case err != nil:
		return all, nil, fmt.Errorf("%s and the other parts do not merge: %w", first, err)
	case all.IsGrouped() && len(all.Groups) == 0:
		return all, nil, fmt.Errorf("none of the %s of %s and the other parts is in a group by %s, so there is no result", words.CountOf(all.LeftOut(), "frame"), first, all.By)
	}
	shares := make([][]Share, max(1, len(all.Groups)))
	for part := range lists {
		if !all.IsGrouped() {
			places[part] = []int{0}
		}
		for g, place := range places[part] {
			shares[place] = append(shares[place], Share{part, g})
		}
	}
	return all, shares, nil
}
