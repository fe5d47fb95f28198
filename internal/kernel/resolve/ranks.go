package resolve

// The resolution of Ranks. resolve.cuh repeats them.
const (
	StepBits = 8
	BandBits = 5
)

// Ranks take the places in a pixel at which the fits put a class of photons to those that keep even light even. Each
// entry is the share of the photons that lie below a step, in the unit of a position. It mirrors Ranks in resolve.cuh.
type Ranks struct {
	Along [2][1<<StepBits + 1]uint16 // x and y, each by itself
	// Across then ranks y once more, among the photons in each band of x.
	Across [1 << BandBits][1<<BandBits + 1]uint16
}

// EvenRanks returns those that leave photons in their steps.
func EvenRanks() (r Ranks) {
	for step := range r.Along[0] {
		r.Along[0][step], r.Along[1][step] = uint16(step<<(PositionBits-StepBits)), uint16(step<<(PositionBits-StepBits))
	}
	for band := range r.Across {
		for step := range r.Across[band] {
			r.Across[band][step] = uint16(step << (PositionBits - BandBits))
		}
	}
	return r
}

// Marginal ranks a step along an axis. The fits leave many photons in one step, and 12 bits of chance spread those over its ranks.
func (r *Ranks) Marginal(axis int, step uint8, chance uint32) uint32 {
	low, high := uint32(r.Along[axis][step]), uint32(r.Along[axis][int(step)+1])
	return min(low+(high-low)*chance>>12, 1<<PositionBits-1)
}

func (r *Ranks) position(inX, inY float32, chance uint32) (x, y int32) {
	const within = PositionBits - BandBits
	u, v := r.Marginal(0, uint8(int32(inX*(1<<StepBits))), chance>>20), r.Marginal(1, uint8(int32(inY*(1<<StepBits))), chance>>8&0xFFF)
	across, step := &r.Across[u>>within%(1<<BandBits)], v>>within%(1<<BandBits)
	low, high := uint32(across[step]), uint32(across[step+1])
	return int32(u), int32(min(low+((high-low)*(v%(1<<within))+chance%(1<<within))>>within, 1<<PositionBits-1))
}
