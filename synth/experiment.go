package synth

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"github.com/sluice-xray/sluice/frame"
)

// Scan makes the sensor a counting one, whose threshold steps from Start to Stop, in ADU. A pixel's value is then
// the number of photons that each left more than the threshold in it, with the noise. The darks stay as they are.
type Scan struct {
	Start, Stop, Step int
	Frames            int // for each step
}

// Steps returns how many thresholds there are, which is 0 without a scan.
func (s Scan) Steps() int {
	if s.Step == 0 || (s.Stop-s.Start)*s.Step < 0 {
		return 0
	}
	return (s.Stop-s.Start)/s.Step + 1
}

// Raster moves a sample of two elements through the beam, a row of points at a time. The first of the Lines comes
// from a disc, and the second from a bar that crosses it. Each gives half of Photons there, and a tenth of that elsewhere.
type Raster struct {
	Points frame.Shape
	Frames int // for each point
}

func (r Raster) point(position int) (x, y int) {
	point := position / r.Frames % r.Points.Pixels()
	return point % r.Points.Cols, point / r.Points.Cols
}

// emitted returns the photons of each element in a frame.
func (r Raster) emitted(position, photons int) (counts [2]int) {
	col, row := r.point(position)
	x, y := (float64(col)+0.5)/float64(r.Points.Cols), (float64(row)+0.5)/float64(r.Points.Rows)
	for i, isThere := range [...]bool{math.Hypot(x-0.4, y-0.5) < 0.3, x > 0.6 && x < 0.85} {
		if counts[i] = photons / 20; isThere {
			counts[i] = photons / 2
		}
	}
	return counts
}

func (r Raster) writeTable(to io.Writer, frames int) error {
	out := bufio.NewWriter(to)
	fmt.Fprintln(out, "frame,x,y")
	for position := range frames {
		x, y := r.point(position)
		fmt.Fprintf(out, "%d,%d,%d\n", position+1, x, y)
	}
	return out.Flush()
}

// pumpedArea is the middle half of the columns and of the rows.
func (r *Run) pumpedArea() (left, top, cols, rows float64) {
	return float64(r.Shape.Cols / 4), float64(r.Shape.Rows / 4), float64(r.Shape.Cols / 2), float64(r.Shape.Rows / 2)
}

// pumped returns the photons that the pump adds to a frame. Fractions of one add up over the frames.
func (r *Run) pumped(position int) int {
	if position%2 != 0 {
		return 0
	}
	_, _, cols, rows := r.pumpedArea()
	each := r.Pump * float64(r.Photons) * cols * rows / float64(r.Shape.Pixels())
	return int(float64(position/2+1)*each) - int(float64(position/2)*each)
}

// photonsIn returns how many a data frame has.
func (r *Run) photonsIn(position int) int {
	switch {
	case position < r.Shutter:
		return 0
	case r.Raster != Raster{}:
		counts := r.Raster.emitted(position, r.Photons)
		return counts[0] + counts[1]
	case r.Pump != 0:
		return r.Photons + r.pumped(position)
	}
	return r.Photons
}

// stage turns the photons of a data frame into those of the experiment.
func (r *Run) stage(photons []Photon, generator *rand.PCG, position int) {
	for i := range photons {
		switch p := &photons[i]; {
		case r.Raster != Raster{}:
			if p.Energy = r.Lines[0].Energy; i >= r.Raster.emitted(position, r.Photons)[0] {
				p.Energy = r.Lines[1].Energy
			}
		case i >= r.Photons:
			left, top, cols, rows := r.pumpedArea()
			p.X, p.Y = left+cols*uniform(generator), top+rows*uniform(generator)
		}
	}
}

// count makes a frame of a Scan.
func (s *source) count(c *canvas, position int, pixels []uint16) {
	threshold := float64(s.Scan.Start + position/s.Scan.Frames%s.Scan.Steps()*s.Scan.Step)
	c.photons = s.appendPhotons(c.photons[:0], &c.generator, s.streams, position)
	s.seed(&c.generator, s.streams.depths, position)
	clear(pixels)
	var across, down shares
	for _, p := range c.photons {
		cloud := s.cloudOf(p, &c.generator)
		left, cols := across.split(p.X, cloud, s.Shape.Cols)
		top, rows := down.split(p.Y, cloud, s.Shape.Rows)
		for y, ofRow := range down[:rows] {
			for x, ofColumn := range across[:cols] {
				i := (top+y)*s.Shape.Cols + left + x
				if p.Energy*ofRow*ofColumn*s.gains[i]+s.Noise*c.random.NormFloat64() > threshold {
					pixels[i] = min(pixels[i]+1, frame.Absent-1)
				}
			}
		}
	}
}

func (r *Run) checkExperiment() error {
	const most = 1 << 20 // points, steps, and frames for each
	if r.Raster != (Raster{}) {
		if r.Lines[0].Share == 0 || r.Lines[1].Share == 0 || r.Lines[2].Share != 0 || r.Pump != 0 {
			return errors.New("a raster needs two lines, and takes no pump")
		}
		if err := cmp.Or(r.Raster.Points.Check(), between("the points of a raster", r.Raster.Points.Pixels(), 1, most),
			between("the frames for each point", r.Raster.Frames, 1, most)); err != nil {
			return err
		}
	}
	if r.Scan != (Scan{}) {
		if err := cmp.Or(between("the start of a scan", r.Scan.Start, 1, most), between("the stop of a scan", r.Scan.Stop, 1, most),
			between("the step of a scan", r.Scan.Step, -most, most), between("the number of a scan's steps", r.Scan.Steps(), 1, most),
			between("the frames for each step", r.Scan.Frames, 1, most)); err != nil {
			return err
		}
	}
	if r.Pump != 0 && r.Pattern != "" && r.Pattern != Flat {
		return errors.New("a pump needs flat light")
	}
	return between("the share that a pump adds", r.Pump, 0, 10)
}
