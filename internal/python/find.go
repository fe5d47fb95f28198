package python

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/batch/shard"
)

func init() {
	register("find", findAll)
	register("find batches", func(c *call, args findArgs) (any, error) {
		return args.find(c, cluster.SinkFunc(func(b *cluster.Batch) error { return yieldBatch(c, b) }))
	})
	register("find to file", findToFile)
}

type findArgs struct {
	Frames frames
	darks
	running
	Size         int
	Type         frame.Type
	Sigma        float64
	Threshold    cluster.Threshold
	Recover      bool
	RecoverAfter int
}

// found is the result of the operations that find.
type found struct {
	Clusters *rows `json:"clusters"`
	Summary  struct {
		frame.Shape
		cluster.Layout
		shard.Outcome
		ran
		Warnings []string `json:"warnings"`
	} `json:"summary"`
	Hits     array[uint32]   `json:"hits"`
	Bad      array[uint8]    `json:"bad"`
	Pedestal *pedestalFields `json:"pedestal"`
}

func (a findArgs) options() (cluster.Options, error) {
	o := cluster.Options{Size: a.Size, Type: a.Type, Sigma: a.Sigma, Threshold: a.Threshold, RecoverAfter: a.RecoverAfter}
	if a.Recover {
		o.RecoverAfter = cmp.Or(o.RecoverAfter, cluster.UsualRecoverAfter)
	}
	if a.Size == 0 || a.Sigma == 0 {
		return o, errors.New("size and sigma cannot be 0")
	}
	return o, o.Check()
}

func (a findArgs) find(c *call, sink cluster.Sink) (*found, error) {
	o, err := a.options()
	if err != nil {
		return nil, err
	}
	start, err := a.pedestal(c, a.running)
	if err != nil {
		return nil, err
	}
	if o.Compute, err = a.over(c, "photons", a.Frames.Info()); err != nil {
		return nil, err
	}
	s, err := cluster.Find(c, a.Frames.Source, start, sink, o)
	if err != nil {
		return nil, err
	}
	c.warn(s.Warnings...)
	bad := make([]uint8, start.Shape.Pixels())
	for i, is := range s.Health.Mask(start.Shape).Bad {
		if is {
			bad[i] = 1
		}
	}
	f := &found{Hits: planeOf(s.Hits, start.Shape), Bad: planeOf(bad, start.Shape), Pedestal: fieldsOf(s.Pedestal)}
	f.Summary.Shape, f.Summary.Layout, f.Summary.Outcome = start.Shape, o.Output(a.Frames.Info()), shard.NewOutcome(s)
	f.Summary.ran, f.Summary.Warnings = ranOn(s.Backend, s.Timeline), Keywords.Texts(c.warnings)
	return f, nil
}

// listed keeps an empty slice from becoming None.
func listed[T any](values []T) []T { return append([]T{}, values...) }

func findAll(c *call, args findArgs) (any, error) {
	o, _ := args.options()
	all := newRows(c, o.Output(args.Frames.Info()), args.Frames.Info().Frames)
	f, err := args.find(c, all)
	if err != nil {
		return nil, err
	}
	f.Clusters = all
	return f, nil
}

func findToFile(c *call, args struct {
	findArgs
	Path  string
	Force bool
}) (any, error) {
	o, err := args.options()
	if err != nil {
		return nil, err
	}
	info := args.Frames.Info()
	file, err := format.CreateClusters(args.Path, o.Output(info), format.CreateOptions{Force: args.Force, Inputs: slices.Concat(info.Files, args.files())})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	origin, err := args.origin()
	if err != nil {
		return nil, err
	}
	f, err := args.find(c, file)
	if err != nil {
		return nil, err
	}
	c.warn(file.Warnings()...)
	settings := object{"data": []string{info.Name}, "first_position": args.Frames.first, "darks": f.Pedestal.Darks, "samples": f.Pedestal.Samples,
		"sigma": o.Sigma, "threshold": cmp.Or(o.Threshold, cluster.Track), "origin": origin}
	// The command leaves these out where they are not set, and merge compares the settings.
	if f.Pedestal.CommonMode != "" {
		settings["common_mode"] = f.Pedestal.CommonMode
	}
	if o.RecoverAfter != 0 {
		settings["recover_after"] = o.RecoverAfter
	}
	return f, file.Commit(format.Description{Shape: info.Shape, Settings: settings, Summary: f.Summary.Outcome})
}
