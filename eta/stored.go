package eta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
	"github.com/sluice-xray/sluice/internal/pileup"
)

var tablesHeader = sidecar.HeaderOf("eta_tables")

// storedTables holds whole counts, from which the lookup is always made anew. So
// tables that were saved give the very same positions.
type storedTables struct {
	sidecar.Header
	Description
	Bins      []counts   `json:"bins,omitempty"`
	Resolving *resolving `json:"resolving,omitempty"` // in their place, for Resolve
}

// MarshalJSON implements json.Marshaler.
func (t *Tables) MarshalJSON() ([]byte, error) { return json.Marshal(t.stored) }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Tables) UnmarshalJSON(text []byte) error {
	var s storedTables
	if found, err := sidecar.Parse("eta tables", text, tablesHeader.Kind, &s); err != nil {
		return err
	} else if !found {
		return errors.New("it does not hold eta tables that Sluice saved")
	}
	if err := s.check(); err != nil {
		return fmt.Errorf("%w: %w", frame.ErrCorrupt, err)
	}
	*t = Tables{stored: s, lookup: newLookup(s)}
	return nil
}

func (s storedTables) check() error {
	if s.Method == Resolve {
		return s.checkResolving()
	}
	if err := cmp.Or(s.Method.check(), s.Transform.check(), checkCuts(s.EnergyCuts)); err != nil {
		return err
	}
	if len(s.Bins) != len(s.EnergyCuts)+1 || len(s.Photons) != len(s.Bins) {
		return fmt.Errorf("%d energy cuts do not fit %d tables with %d totals", len(s.EnergyCuts), len(s.Bins), len(s.Photons))
	}
	for i, bin := range s.Bins {
		if err := cmp.Or(checkCounts(bin.X, rankSteps), checkCounts(bin.Y, rankSteps), checkCounts(bin.Joint, gridSteps*gridSteps)); err != nil {
			return err
		}
		if photons := s.Photons[i]; photons < 1 || total(bin.X) != photons || total(bin.Y) != photons || total(bin.Joint) != photons {
			return fmt.Errorf("the counts of energy bin %d do not add up to its %d photons", i, photons)
		}
	}
	return nil
}

func (s storedTables) checkResolving() error {
	r, light := s.Resolving, s.Light
	switch {
	case r == nil || r.Places == nil || light == nil || len(s.Photons) != 1 || s.Bins != nil:
		return errors.New("its tables are not those of its method")
	case !pileup.Falls(r.cloud()):
		return errors.New("its charge cloud does not fall off from a half")
	case len(light.Lines) > photonfit.MostLines:
		return fmt.Errorf("its %d lines are past the limit of %d", len(light.Lines), photonfit.MostLines)
	}
	const span = 1e9 // far more than any sensor's, and little enough for the fits
	sound := light.Noise > 1/largestEnergy && light.Noise < largestEnergy && min(light.Flux, light.Mean, light.Spread, light.Highest) >= 0 &&
		max(light.Mean, light.Spread, light.Highest) < span*light.Noise
	for _, line := range light.Lines {
		sound = sound && min(line.Energy, line.Width, line.Share) > 0 && max(line.Energy, line.Width) < span*light.Noise && line.Share <= 1
	}
	if !sound {
		return errors.New("its spectrum has a noise, an energy or a share that no light has")
	}
	for i := range r.Places {
		class := &r.Places[i]
		all := slices.Concat(class.Along[0][:], class.Along[1][:], class.Joint[:])
		if err := checkCounts(all, len(all)); err != nil {
			return err
		}
	}
	return nil
}

func checkCounts(counts []int64, length int) error {
	const maxCount = 1 << 38 // so that no total overflows
	if len(counts) != length {
		return fmt.Errorf("a table has %d counts, not %d", len(counts), length)
	}
	for _, count := range counts {
		if count < 0 || count > maxCount {
			return fmt.Errorf("a table has a count of %d", count)
		}
	}
	return nil
}
