package python

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/eta"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/job/imaging"
)

func init() {
	register("image", makeImage)
	register("save tables", func(_ *call, args struct {
		Tables, Path string
		Force        bool
	}) (any, error) {
		file, err := output.Policy{Force: args.Force}.Create(args.Path)
		if err != nil {
			return nil, err
		}
		defer file.Discard()
		if _, err := fmt.Fprintln(file, args.Tables); err != nil {
			return nil, err
		}
		return nil, output.Commit(file)
	})
}

type imageArgs struct {
	Clusters, Flat     []clusterInput // one flat field, or none
	Tables, TablesPath string
	Shape              frame.Shape
	Gain               planes
	Energy             []array[float64]
	Zoom, Threads      int
	Counts, Photons    bool
	Method             eta.Method
	Transform          eta.Transform
	EnergyCuts         []float64
	Dither             eta.Dither
	Seed               uint64
}

// open returns the options, and the sample's sources followed by the flat field's.
func (a imageArgs) open(c *call) (o eta.Options, sources []cluster.Source, err error) {
	o = eta.Options{Zoom: a.Zoom, Method: a.Method, Transform: a.Transform, EnergyCuts: a.EnergyCuts, Dither: a.Dither, Seed: a.Seed,
		Compute: compute.Options{Threads: a.Threads}}
	for _, ends := range a.Energy {
		o.Windows = append(o.Windows, cluster.EnergyRange{Lo: ends.values[0], Hi: ends.values[1]})
	}
	gain, s := a.Gain.Constants, sensor{shape: a.Shape}
	if a.Gain.paths != nil {
		gain, err = format.ReadGain(a.Gain.paths[0])
	}
	sources, samplesErr := c.openClusters(&s, a.Clusters...)
	flat, flatErr := c.openClusters(&s, a.Flat...)
	if err := cmp.Or(o.Check(), err, samplesErr, flatErr, s.agree("the gain map", gain.Shape)); err != nil {
		return o, nil, err
	}
	if gain.Planes != nil {
		o.Gain = gain.Planes[0]
	}
	if sources, o.Shape = append(sources, flat...), s.shape; o.Shape == (frame.Shape{}) {
		o.Shape, err = imaging.Reach(c, sources)
		c.warn(fmt.Errorf("nothing states the sensor's shape, so it is taken as %v, as far as the clusters reach; `shape` sets it", o.Shape))
	}
	return o, sources, cmp.Or(err, imaging.CheckMemory(o))
}

func (a imageArgs) tables(c *call, samples []cluster.Source, flat cluster.Source, o eta.Options) (*eta.Tables, error) {
	switch t := new(eta.Tables); {
	case a.TablesPath != "":
		return imaging.ReadTables(a.TablesPath, o)
	case a.Tables != "":
		if err := json.Unmarshal([]byte(a.Tables), t); err != nil {
			return nil, err
		}
		return t, imaging.CheckTables("the Tables", t, o)
	}
	if slices.ContainsFunc(samples, func(src cluster.Source) bool { return src.Layout().Size == 2 }) {
		o.Method = cmp.Or(o.Method, eta.DefaultMethod(cluster.Layout{Size: 2}))
	}
	o.Compute.Progress = c.count("tables", flat.Len())
	return eta.Learn(c, flat, o)
}

func makeImage(c *call, args imageArgs) (any, error) {
	o, sources, err := args.open(c)
	if err != nil {
		return nil, err
	}
	samples, flat := sources[:len(args.Clusters)], sources[len(sources)-1]
	tables, err := args.tables(c, samples, flat, o)
	if err != nil {
		return nil, err
	}
	c.warn(imaging.Doubts(cmp.Or(args.TablesPath, "the flat field"), tables.Description())...)
	var flatImages []eta.Image
	if args.Flat != nil && !args.Counts {
		o.Compute.Progress = c.count("flat field", flat.Len())
		if flatImages, _, err = imaging.ImageFlat(c, tables, flat, o); err != nil {
			return nil, err
		}
	}

	var advance func(int)
	photons := c.newBlock("the photons")
	if o.Compute.Progress = func(done int) { advance(done) }; args.Photons {
		const size = int(unsafe.Sizeof(eta.Photon{}))
		most := size * clustersIn(samples)
		o.Photons = func(p []eta.Photon) error {
			return photons.add(c, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(p))), len(p)*size), most)
		}
	}
	imager, err := eta.NewImager(tables, o)
	for i := 0; err == nil && i < len(samples); i++ {
		advance = c.count("photons", samples[i].Len())
		err = imager.Add(c, samples[i])
	}
	if err != nil {
		return nil, err
	}
	if totals := imager.Totals(); totals.Placed == 0 {
		c.warn(fmt.Errorf("%s was placed", words.Pick(totals.Clusters, "no cluster", fmt.Sprintf("none of the %d clusters", totals.Clusters))))
	}
	values, err := correctedImages(c, imager, flatImages, o)
	text, textErr := json.Marshal(tables)
	return object{"values": values, "corrected": flatImages != nil, "shape": eta.Image{Sensor: o.Shape, Zoom: o.Zoom}.Shape(),
		"photons": photons, "tables": string(text), "totals": imager.Totals()}, cmp.Or(err, textErr)
}

func clustersIn(sources []cluster.Source) (count int) {
	for _, src := range sources {
		for position := range src.Len() {
			count += src.Count(position)
		}
	}
	return count
}

// correctedImages returns float32 images or, without those of a flat field, uint32 counts.
func correctedImages(c *call, imager *eta.Imager, flat []eta.Image, o eta.Options) (*block, error) {
	images, err := imager.Images()
	all := c.newBlock("the image")
	for i := 0; err == nil && i < len(images); i++ {
		values := unsafeslice.Bytes(images[i].Counts)
		if flat != nil {
			corrected, correction, err := images[i].Corrected(flat[i])
			if err != nil {
				return nil, err
			}
			at := ""
			if len(images) > 1 {
				at = " at " + imaging.Window(o, i)
			}
			values = unsafeslice.Bytes(corrected)
			c.warn(imaging.Blindness("the flat field", at, correction)...)
		}
		err = all.add(c, values, len(images)*len(values))
	}
	return all, err
}
