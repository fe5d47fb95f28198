package follow

import (
	"math/bits"
)

// renew.cuh and the generator of the assembly repeat these constants. The float32 conversions in this file keep
// the compiler from fusing a product with a sum.
const (
	// With fewer quiet values in an epoch, a pixel may be under a steady light.
	leastQuiet = 3
	// A mean that is off by more than 4 of its errors shows that the pixel has moved.
	surprise = 16
	// movedDoubt is the variance that the level keeps after a move, since the
	// window cuts off some of the values; idleDoubt is what an epoch without any adds.
	movedDoubt, idleDoubt = 0.25, 0.01
	// slopeKept lets a slope fade, since a group's shift would hide one that all its pixels share.
	// It fades within the frames on which a shard settles.
	slopeKept = 1 - 1.0/48
	// A pixel that is inside at most lostInside times may have moved by any amount, and one
	// that is inside at most half the time downwards, or by a few σ.
	lostInside = 4
	// So many probes have to lie within the noise of the lowest. It takes more where
	// a whole group is not quiet, since a bright light gives every pixel its chance,
	// and fewer below the level, where no light puts them.
	leastSteady, leastSteadyInBright, leastSteadyBelow = 12, 14, 6
	highestLevel                                       = fullKey
)

// groupMove is what an epoch says of a group. It mirrors Move in follow.cuh.
type groupMove struct {
	gauge    float32 // its mean shift, which moves into the levels
	residual float32 // how far its shifts lay above the rough ones, which the pixels' sums are from
	usable   uint32  // 1 if the pixels' sums are
}

// moveOf also renews the trend, if there is a deadband.
func moveOf(shifts []shift, g, groups int, deadband int32, trend *int64) (m groupMove) {
	var frames, applied, quiet, others, residual int64
	for ; g < len(shifts); g += groups {
		s := &shifts[g]
		if s.measured != 0 {
			frames, applied = frames+1, applied+int64(s.applied)
		}
		if s.measured > 0 {
			quiet, residual = quiet+int64(s.quiet), residual+int64(s.quiet)*int64(s.applied-shiftScale*int32(s.rough))
		} else {
			others += int64(s.quiet)
		}
	}
	if frames > 0 {
		mean := applied / frames
		if deadband > 0 {
			if max(mean, -mean) < int64(deadband) {
				*trend += mean / 4
			}
			mean += *trend
		}
		m.gauge = float32(float32(int32(mean)) / shiftScale)
	}
	if quiet > 2*others {
		m.residual, m.usable = float32(float32(int32(residual/quiet))/shiftScale), 1
	}
	return m
}

func quietOf(counts int16) int32   { return int32(counts & 0xFF) }
func outsideOf(counts int16) int32 { return Epoch - int32(counts>>8) }

// A renewKernel does what renewPixel does for the usual pixels of an inner row, and
// sets a bit of left for each of the others. A pixel is not usual if its residual is NaN.
// It gives the mean in keys, and reads the counts and limits around the row.
type renewKernel func(left []byte, pixels []float32, sums, counts, limit, reference, fraction []int16, mean, gauges, residuals []float32, stride int, agility float32)

// longestTotal is how many words are sure to sum within 32 bits.
const longestTotal = 1 << 14

// renewRows ends the epoch for a member's pixels.
func (m *member) renewRows() {
	m.own.levels, m.own.hot, m.watchList = 0, 0, m.watchList[:0]
	for y := m.top; y < m.bottom; y++ {
		if y == m.top || m.down[y] != m.down[y-1] {
			m.spreadMoves(y)
		}
		m.renewUsual(y)
		for i, left := range m.left {
			for ; left != 0; left &= left - 1 {
				m.renewPixel(i*lanes+bits.TrailingZeros8(left), y)
			}
		}
		for first, end := y*m.stride, (y+1)*m.stride; first < end; first += longestTotal {
			whole, rest := m.total(m.reference[first:min(first+longestTotal, end)], m.fraction[first:])
			m.own.levels += shiftScale*int64(whole) + int64(rest)
		}
	}
}

func (m *member) spreadMoves(y int) {
	for x, column := range m.across {
		move := m.moves[m.down[y]+column]
		if m.gauges[x], m.residuals[x] = move.gauge, move.residual; move.usable == 0 || x == 0 || x == m.Shape.Cols-1 {
			m.residuals[x] = nan
		}
	}
}

// renewUsual leaves all pixels to renewPixel where there is no assembly.
func (m *member) renewUsual(y int) {
	if m.renewRow == nil || y == 0 || y == m.Shape.Rows-1 {
		for i := range m.left {
			m.left[i] = 0xFF
		}
		return
	}
	first, end := y*m.stride, (y+1)*m.stride
	m.renewRow(m.left, m.pixels[first*pixelFields:], m.sums[first:end], m.counts[first:], m.limit[first:], m.reference[first:], m.fraction[first:], m.mean[first:],
		m.gauges, m.residuals, m.stride, m.Agility)
	for at := first; m.base != nil && at < end; at++ {
		m.mean[at] = m.inUnit(at, m.mean[at])
	}
}

func (m *member) renewPixel(x, y int) {
	at := y*m.stride + x
	if m.limit[at] == maskedLimit {
		return
	}
	p, g, counts, moved := m.pixels.load(at), m.down[y]+m.across[x], m.counts[at], false
	if level, steady := m.steadyLevel(at, g); steady {
		p.level, p.slope, p.p11, p.p12, p.p22, moved = level, 0, movedDoubt, 0, startSlope, true
		if m.moves[g].usable != 0 && outsideOf(counts) >= Epoch-lostInside {
			p.noteRestart(outsideOf(counts) == Epoch)
		}
		m.own.Restarts++
	} else if quiet := quietOf(counts); m.moves[g].usable != 0 && quiet >= leastQuiet {
		mean := float32(m.sums[at])/float32(quiet) - (p.level - float32(int32(m.reference[at])+keyOfZero)) - m.moves[g].residual
		moved = p.filter(mean, 1/float32(quiet), m.Agility)
	} else if p.p11 < movedDoubt {
		p.p11 += idleDoubt
	}
	if !moved && 4*outsideOf(counts) >= 3*Epoch {
		m.own.bright++
	}
	if p.level += m.moves[g].gauge; !(p.level >= 0 && p.level <= highestLevel) {
		p.level = min(max(p.level, 0), highestLevel)
	}
	p.judge(&m.watches[at], float32(outsideOf(counts)), m.outsideAround(at, x), m.Noise, moved)
	if p.watched > 0 {
		m.watchList = append(m.watchList, int32(at))
	}
	m.pixels.store(at, &p)
	m.own.hot += m.publishPixel(&m.planes, &p, at)
}

// filter takes the mean of an epoch's values and its variance, and steps on to
// the next epoch. It reports whether the pixel has moved.
func (p *pixel) filter(mean, variance, agility float32) (moved bool) {
	p11, p12, p22 := p.p11, p.p12, p.p22
	square := float32(mean * mean)
	if moved = square > surprise*(p11+variance)*p.variance; moved {
		p11 += square / p.variance
	}
	inverse := 1 / (p11 + variance)
	levelGain, slopeGain := float32(p11*inverse), float32(p12*inverse)
	p.slope = float32((p.slope + float32(slopeGain*mean)) * slopeKept)
	p.level = p.level + float32(levelGain*mean) + p.slope
	p11, p12, p22 = float32(levelGain*variance), float32(slopeGain*variance), p22-float32(slopeGain*p12)
	if moved {
		p11 += movedDoubt
	}
	p.p12 = p12 + p22
	p.p11, p.p22 = p11+p12+p.p12, p22+agility
	return moved
}

// steadyLevel returns the level at which a pixel that has left its window has settled, if it has.
// Under a bright light its values are high too, but not steady.
func (m *member) steadyLevel(at int, g int32) (level float32, steady bool) {
	outside, limit := outsideOf(m.counts[at]), int32(m.limit[at])
	if 2*outside < Epoch {
		return 0, false
	}
	const none = 1 << 30
	largest, full, _ := m.keyRange()
	var guided, values [probes]int32
	lowest := int32(none)
	for k := range values {
		key, s := uint32(m.probed[k*len(m.sums)+at]), &m.shifts[(Epoch-probes+k)*len(m.groups)+int(g)]
		if values[k] = int32(key) - wholeKeys(s.applied); s.measured == 0 {
			values[k] = int32(key) - int32(m.moves[g].gauge) // which the level is about to gain
		}
		// A group whose pixels have all moved apart has no shift, but its quartile shows the common mode.
		if guided[k] = values[k]; m.moves[g].usable == 0 {
			guided[k] = int32(key) - int32(s.quartile)
		}
		if key > largest || key == full {
			guided[k] = none
		}
		lowest = min(lowest, guided[k])
	}
	var count, sum int32
	for k, value := range guided {
		if value < none && 2*(value-lowest) <= 3*limit {
			count, sum = count+1, sum+values[k]
		}
	}
	if count < leastSteadyBelow {
		return 0, false
	}
	move, needs := 2*(sum/count-keyOfZero-int32(m.reference[at])), int32(leastSteady)
	if m.moves[g].usable == 0 {
		needs = leastSteadyInBright
	} else if move < -limit {
		needs = leastSteadyBelow
	}
	return float32(sum) / float32(count), count >= needs && (outside >= Epoch-lostInside || move < -limit || move > limit && move < 5*limit)
}

// outsideAround returns in how many frames of the epoch a pixel's four neighbours were outside, on average.
func (m *member) outsideAround(at, x int) float32 {
	var sum, count int32
	add := func(at int) {
		if m.limit[at] != maskedLimit {
			sum, count = sum+outsideOf(m.counts[at]), count+1
		}
	}
	if x > 0 {
		add(at - 1)
	}
	if x+1 < m.stride {
		add(at + 1)
	}
	if at >= m.stride {
		add(at - m.stride)
	}
	if at+m.stride < len(m.limit) {
		add(at + m.stride)
	}
	return float32(float32(sum) * inverses[count])
}

var inverses = [...]float32{0, 1, 0.5, 1.0 / 3, 0.25}
