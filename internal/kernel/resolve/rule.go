// Package resolve finds how many photons share each patch of charge in a frame, and where each
// landed, in plain Go, AVX2 and CUDA. docs/resolving.md gives the method.
//
// Each peak starts as one photon. Then come rounds of small tasks, each of which fits one or two
// photons to a window anew, with all others held still, and may add or remove one. A round has three parts:
//
//	propose  each photon that is awake names a task, which may change the middle 3×3 of its window
//	fit      each task that outranks all whose middles meet its own is fitted, and wakes the photons that it disturbs
//	commit   the answers take the place of the photons
//
// Within a part nothing reads what another task writes, and nothing depends on where a photon is
// stored. So a GPU, which takes the tasks in any order, gives the same bytes.
package resolve

import (
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/kernel/photonfit"
)

// resolve.cuh repeats these constants.
const (
	// Reach is the distance along both axes, in pixels, within which photons share a patch.
	Reach = 2
	// fitReach is that of the photons that are fitted together. Others barely touch.
	fitReach = 1.8
	// A photon that moves by less, or for a smaller gain, disturbs no other.
	stillDistance, stillGain = 0.15, 4

	// After leastRounds, a frame in which under one photon in fewAwake is awake gets only splits. Its rounds would be nearly empty.
	leastRounds, fewAwake = 2, 32
	// These bound the work on a frame.
	mostRounds, mostTasks, mostPartners, workOfPhoton = 48, 12, 3, 7

	// PositionBits is the precision of a position.
	PositionBits = 12
	// energyBits is that of an energy, which is far below the noise, and lets lists compress.
	energyBits = 13

	// margin is how far a search for neighbours reaches past the sensor.
	margin = 3
)

// Classes of photons, each of which has its own ranks. The first are those of lone photons in each line of the spectrum.
const (
	OffLine = photonfit.MostLines
	// FirstShared is the first of the classes of the others: with none, one or more photons in the adjacent pixels, and with one in the same pixel.
	FirstShared = OffLine + 1
	Classes     = FirstShared + 4
)

// Rule holds all that decides the photons.
type Rule struct {
	Shape frame.Shape
	Model photonfit.Model
	Ranks *[Classes]Ranks
	// Noise is the energy of one unit of the fits.
	Noise float32
	// Scale is the energy of a value of 1 in each pixel, or 0 where that is not known. Without it, values are energies.
	Scale []float32
	// Typical is the energy by which charge is counted that stays in one heap, or 0 if the spectrum has no lines.
	Typical float32
	Seed    uint32
}

// mostPhotons is the number from which a frame gets no more. Its peaks are fewer, since no two touch.
func (r *Rule) mostPhotons() int { return r.Shape.Pixels()/2 + 1024 }

// mostWork is that after which a frame gets no further round. Work counts the photons that are awake in each round after
// leastRounds, and workOfPhoton for each that the charge of the doubtful peaks amounts to. So a frame that is lit all over gets no round at all.
func (r *Rule) mostWork() int { return 5*r.Shape.Pixels() + 1<<15 }

func (r *Rule) mostTasksAtOnce() int { return ceilDiv(r.Shape.Rows, 3) * ceilDiv(r.Shape.Cols, 3) }

// room adds what the last round may bring.
func (r *Rule) room() int { return r.mostPhotons() + r.mostTasksAtOnce() }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// Record is a photon, or a heap of them. It mirrors Record in resolve.cuh.
type Record struct {
	X, Y   int32   // with PositionBits below the pixel
	Energy float32 // of each
	Copies uint8
	Class  uint8
	// Close counts the pixels of the 3×3 around it that hold another record, and Far those of the ring around these.
	Close, Far uint8
}

// Lone reports whether the photon had its patch to itself.
func (r *Record) Lone() bool { return r.Class < FirstShared }

// Counts is what a frame held besides its records.
type Counts struct {
	Records   uint32
	OffSensor uint32 // photons that landed beyond the edge
	// Peaks that were left out.
	NoGain, Saturated uint32
	// Unsettled photons may be several, but the work on the frame had reached its bounds.
	Unsettled uint32
}

// Add is for a frame that is resolved in parts.
func (c *Counts) Add(part Counts) {
	*c = Counts{c.Records + part.Records, c.OffSensor + part.OffSensor, c.NoGain + part.NoGain, c.Saturated + part.Saturated, c.Unsettled + part.Unsettled}
}
