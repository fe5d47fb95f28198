package job

import (
	"cmp"
	"errors"
	"fmt"
	"sort"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/paths"
)

// ClusterReading says how to read files of clusters, together with the option dtype.
type ClusterReading struct {
	Size    int  `json:"size" placeholder:"N" help:"The side of the input's clusters, for a .clust file without a JSON beside it: 2, 3, 5, 7 or 9. This states it, and does not change it."`
	Salvage bool `json:"salvage" help:"Keep the whole frames of a .clust file that is cut short."`
}

// OnlyClusters is ClusterReading for a job that reads no frames.
type OnlyClusters struct {
	ClusterReading
	Dtype frame.Type `json:"dtype" placeholder:"TYPE" help:"The type of the values in a .clust file that has no JSON beside it."`
}

// Selection chooses among clusters.
type Selection struct {
	ROI      rectangle   `json:"roi" name:"roi" placeholder:"X0:X1,Y0:Y1" help:"Only clusters or photons in these columns and rows; the ends are not included."`
	NoiseMap string      `json:"noise_map" placeholder:"FILE" help:"Only clusters whose centre, best 2x2 and sum exceed 1, 2 and 3 times the value in this map."`
	Energy   energyRange `json:"energy" placeholder:"LO:HI" help:"Only clusters whose sum in ADU, or photons whose energy, is at least LO and below HI."`
	Reduce   int         `json:"reduce" placeholder:"3|2" help:"Cut the chosen clusters down to their middle 3x3 or their best 2x2."`
}

func (c ClusterReading) clusterOptions(dtype frame.Type) (format.ClusterOptions, error) {
	stated := cluster.Layout{Size: cmp.Or(c.Size, 3), Type: cmp.Or(dtype, frame.Int32)}
	return format.ClusterOptions{Size: c.Size, Type: dtype, Salvage: c.Salvage}, Usage(stated.Check())
}

func (s Selection) checkSelection() error {
	if s.Reduce != 0 && s.Reduce != 2 && s.Reduce != 3 {
		return Usagef("%w is 3 or 2, not %d", named("reduce"), s.Reduce)
	}
	return nil
}

// selecting returns the options of a reader that selects.
func (r *run) selecting(c ClusterReading, dtype frame.Type, s Selection) (format.ClusterOptions, error) {
	o, err := c.clusterOptions(dtype)
	if err != nil {
		return o, err
	}
	o.Reduce, o.Select.ROI = s.Reduce, s.ROI.area
	if s.Energy.given() {
		o.Select.Energy = &cluster.EnergyRange{Lo: s.Energy.lo, Hi: s.Energy.hi}
	}
	o.Select.Noise, err = r.readNoiseMap(s.NoiseMap)
	return o, cmp.Or(err, r.behind.agreeWithPlane(s.NoiseMap, r.in.Assembled.NoiseMap))
}

// readNoiseMap returns nil if there is none.
func (r *run) readNoiseMap(path string) (*cluster.NoiseMap, error) {
	r.protect(format.FileOf(path))
	if path == "" || r.in.NoiseMap != nil {
		return r.in.NoiseMap, nil
	}
	return format.ReadNoiseMap(path)
}

// readNoiseMap places the map as the frames' pixels are.
func (r *stageRun) readNoiseMap(path string) (*cluster.NoiseMap, error) {
	m, err := r.run.readNoiseMap(path)
	if m == nil || r.sensor == (frame.Shape{}) {
		return m, err
	}
	if placed, err := isInPlace(path, r.in.Assembled.NoiseMap, r.info); placed || err != nil {
		return m, err
	}
	return format.FollowNoiseMap(r.info, m), nil
}

// openFlatClusters opens the files of a flat field as one source.
func (r *run) openFlatClusters(files paths.List, o format.ClusterOptions) (cluster.Source, frame.Shape, error) {
	if r.in.Flat != nil || len(files) == 1 {
		return r.openClusters(files.String(), r.in.Flat, o)
	}
	all, s := &joinedClusters{name: files.String(), starts: []int{0}}, new(sensor)
	for i, path := range files {
		src, shape, err := r.openClusters(path, nil, o)
		if err == nil {
			err = s.agree(errors.New(path), shape)
		}
		if err != nil {
			return nil, shape, err
		}
		if all.parts = append(all.parts, src); src.Layout() != all.Layout() {
			return nil, shape, fmt.Errorf("%s holds clusters of %v, but %s holds clusters of %v", path, src.Layout(), files[0], all.Layout())
		}
		all.starts = append(all.starts, all.starts[i]+src.Len())
	}
	return all, s.shape, checkDistinct(files, files)
}

// joinedClusters is the frames of several sources, one after another.
type joinedClusters struct {
	name   string
	parts  []cluster.Source
	starts []int // the position of each part, and then the length
}

func (j *joinedClusters) Name() string           { return j.name }
func (j *joinedClusters) Layout() cluster.Layout { return j.parts[0].Layout() }
func (j *joinedClusters) Len() int               { return j.starts[len(j.parts)] }

func (j *joinedClusters) find(position int) (cluster.Source, int) {
	i := sort.Search(len(j.parts)-1, func(i int) bool { return j.starts[i+1] > position })
	return j.parts[i], position - j.starts[i]
}

func (j *joinedClusters) Count(position int) int {
	part, at := j.find(position)
	return part.Count(at)
}

func (j *joinedClusters) ReadFrame(position int, scratch *cluster.Batch) (cluster.Frame, error) {
	part, at := j.find(position)
	return part.ReadFrame(at, scratch)
}

// openClusters opens a file, unless its clusters are given. The shape is zero where nothing states it.
func (r *run) openClusters(path string, given cluster.Source, o format.ClusterOptions) (cluster.Source, frame.Shape, error) {
	if given != nil {
		return given, frame.Shape{}, nil
	}
	file, err := format.OpenClusters(path, o)
	if err != nil {
		return nil, frame.Shape{}, notClusters(path, err)
	}
	r.keep(file)
	r.protect(file.Info().Files...)
	r.warn(file.Info().Warnings...)
	return file, file.Info().Shape, r.behind.read(path, file.Info().Settings)
}

// openAllClusters opens the job's arguments, each of which may be given once.
func (r *run) openAllClusters(paths []string, o format.ClusterOptions, s *sensor) (sources []cluster.Source, err error) {
	var files []string
	for i, path := range paths {
		src, shape, err := r.openClusters(path, at(r.in.Clusters, i), o)
		if err != nil {
			return nil, err
		}
		if err := s.agree(errors.New(path), shape); err != nil {
			return nil, err
		}
		sources = append(sources, src)
		if at(r.in.Clusters, i) == nil {
			files = append(files, path)
		}
	}
	return sources, checkDistinct(files, files)
}

// notClusters says what a file holds instead, if that is why it would not open as clusters.
func notClusters(path string, err error) error {
	switch kind, _ := format.KindOf(path); kind {
	case format.Pedestal, format.Histogram:
		return fmt.Errorf("%s is a saved %s, not clusters", path, kind)
	case format.Frames:
		if frames, framesErr := format.OpenFrames(path, format.FrameOptions{}); framesErr == nil {
			_ = frames.Close()
			return fmt.Errorf("%s holds frames, not clusters; sluice find makes clusters from them, or with %w an image", path, named("image"))
		}
	}
	return err
}

// sensor is the shape on which the inputs of a job agree. It is zero while none states it.
type sensor struct {
	shape frame.Shape
	by    error // an option, or the name of a file
}

// stated returns the sensor of the option shape, which may be zero.
func stated(shape Shape) *sensor { return &sensor{frame.Shape(shape), named("shape")} }

func (s *sensor) agree(by error, shape frame.Shape) error {
	switch {
	case s.shape == frame.Shape{}:
		s.shape, s.by = shape, by
	case shape != frame.Shape{} && shape != s.shape:
		return fmt.Errorf("%w has a sensor of %v, but %w has one of %v (rows x columns)", s.by, s.shape, by, shape)
	}
	return nil
}
