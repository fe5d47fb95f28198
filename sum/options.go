package sum

import (
	"cmp"
	"fmt"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/energy"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/group"
	"github.com/sluice-xray/sluice/internal/base/option"
	"github.com/sluice-xray/sluice/internal/engine/adc"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/region"
)

// Wanted says which sums are made. The zero Wanted is one image.
type Wanted struct {
	Groups  *group.Sorter // serves one run
	Mask    frame.Mask
	Regions *region.Set
	// NoImages leaves out the sums of each pixel, and NoMoments those of each region in each group.
	NoImages, NoMoments bool
	// EachFrame, if set, gets the regions' values in every frame, in order, and up to 256 frames
	// after that has been added. A Point is valid until it returns. It must not take a snapshot.
	EachFrame func(*Point) error
	// Copies is how many more times the caller will hold the result, as a snapshot or for its output.
	// It counts when the memory is checked.
	Copies int
}

// Options are the settings of a Summer. The zero value adds the frames as they are stored.
type Options struct {
	Wanted
	// Pedestal, if it has planes, is subtracted, and Gain then gives keV, as in package energy. Frames that are
	// calibrated already may have either, and only the first plane counts, which stays fixed.
	Pedestal, Gain energy.Constants
	// PhotonEnergy, in keV, turns each energy into the nearest whole number of such photons.
	PhotonEnergy float64
	Threshold    pedestal.Threshold // as in package energy
	Compute      compute.Options
}

// Quantity returns what these options add up.
func (o Options) Quantity() Quantity {
	switch {
	case o.PhotonEnergy != 0:
		return Counts
	case o.Gain.Planes != nil:
		return Energy
	case o.Pedestal.Planes != nil:
		return Subtracted
	}
	return Raw
}

// Check returns an error if an option is out of range.
func (o Options) Check() error {
	return energy.Options{PhotonEnergy: o.PhotonEnergy, Threshold: o.Threshold, Compute: o.Compute}.Check()
}

func (o Options) checkFor(info frame.Info) error {
	switch isRaw := !adc.IsCalibrated(info); {
	case info.Type.Size() == 0:
		return fmt.Errorf("%s: pixels of type %q are not supported", info.Name, info.Type)
	case isRaw && o.PhotonEnergy != 0 && o.Gain.Planes == nil:
		return fmt.Errorf("%s holds raw values, so %w needs %w", info.Name, option.Named("photon-energy"), option.Named("gain"))
	case isRaw && o.Gain.Planes != nil && o.Pedestal.Planes == nil:
		return fmt.Errorf("%s holds raw values, so %w needs a pedestal", info.Name, option.Named("gain"))
	case o.Quantity() == Raw:
		return cmp.Or(o.Check(), info.CheckShared())
	}
	return o.Check()
}

func (w Wanted) checkFor(info frame.Info) error {
	switch {
	case w.Regions == nil && (w.NoImages || w.EachFrame != nil):
		return fmt.Errorf("a series of %s needs regions; region.Whole is the whole sensor", info.Name)
	case w.Regions != nil && w.Regions.Shape != info.Shape:
		return fmt.Errorf("the regions are for %v pixels, but %s has %v (rows x columns)", w.Regions.Shape, info.Name, info.Shape)
	}
	return cmp.Or(info.Shape.Check(), w.Mask.CheckFor(info))
}
