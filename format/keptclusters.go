package format

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/parquet"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// holdingEncoder holds clusters back, and so has to be told what an earlier one wrote.
type holdingEncoder interface {
	// resume takes over the first frames of an unfinished file.
	resume(u *unfinishedClusters, frames records.Index) error
}

// keptClusters is what a ClusterWriter with a journal needs besides.
type keptClusters struct {
	begun  bool
	room   int // that the JSON needs besides its runs
	groups int // of a Parquet file, that the journal knows of
	one    cluster.Batch
}

// clusterMark is what a journal notes of a batch of clusters.
type clusterMark struct {
	Numbers []uint64        `json:"numbers"` // each less the one before, from 0
	Counts  []int           `json:"counts"`
	Lost    map[int]int     `json:"lost_packets,omitempty"` // by position in the batch
	Groups  []parquet.Group `json:"groups,omitempty"`
}

func (w *ClusterWriter) begin(j *output.Journal) {
	d, _ := j.Known.(Description)
	start, err := w.metadata(d)
	j.Fail(err)
	j.Begin(output.Contents{Holds: string(Clusters), Unit: "frame", Start: json.RawMessage(start), Finish: finishClusters, Files: []*output.File{w.main}})
	w.kept.begun, w.kept.room = true, 4*len(start)
}

// keep is Write for a file with a journal.
func (w *ClusterWriter) keep(b *cluster.Batch) {
	if !w.kept.begun {
		w.begin(w.main.Journal())
	}
	runs := len(w.meta.Runs) + 1
	for i := 1; i < b.Len(); i++ {
		if b.Frame(i).Number != b.Frame(i-1).Number+1 {
			runs++
		}
	}
	w.reserve(w.kept.room+runRoom*runs, w.encoder, w.meta.Frames+int64(b.Len()))
	groups := make([][]parquet.Group, b.Len()) // after each frame
	w.main.Journal().Add(output.Batch{
		Frames: b.Len(),
		Write: func(i int) error {
			w.kept.one.Reset(b.Layout())
			w.kept.one.Append(b.Frame(i))
			err := w.encoder.Write(&w.kept.one)
			if holding, ok := w.encoder.(interface{ Flush() error }); ok && err == nil {
				err = holding.Flush()
			}
			if p, ok := w.encoder.(*parquetEncoder); ok {
				groups[i] = p.Groups()
			}
			return err
		},
		Mark: func(frames int) any {
			mark, before := clusterMark{Lost: map[int]int{}}, uint64(0)
			for i := range frames {
				f := b.Frame(i)
				w.meta.AddFrame(f.Number, f.Len())
				mark.Numbers, mark.Counts, before = append(mark.Numbers, f.Number-before), append(mark.Counts, f.Len()), f.Number
				if lost := b.LostPackets(i); lost > 0 {
					mark.Lost[i] = lost
				}
			}
			mark.Groups, w.kept.groups = groups[frames-1][w.kept.groups:], len(groups[frames-1])
			return mark
		},
	})
}

// unfinishedClusters is what a journal says of a file of clusters.
type unfinishedClusters struct {
	*output.Unfinished
	start  records.Meta
	frames records.Index
	lost   map[int]int // packets, by position
	groups []parquet.Group
}

func (u *unfinishedClusters) read() error {
	if err := json.Unmarshal(u.Start, &u.start); err != nil {
		return err
	}
	if err := u.start.Check(); err != nil {
		return err
	}
	for _, text := range u.Marks {
		var mark clusterMark
		if err := json.Unmarshal(text, &mark); err != nil {
			return err
		}
		for i, packets := range mark.Lost {
			u.lost[u.frames.Len()+i] = packets
		}
		var number uint64
		for i, count := range mark.Counts {
			if len(mark.Numbers) != len(mark.Counts) || count < 0 || count > maxFrameBytes/u.start.RecordBytes() {
				return fmt.Errorf("%w: a mark describes no clusters", frame.ErrCorrupt)
			}
			number += mark.Numbers[i]
			u.frames.Add(number, int64(count))
		}
		u.groups = append(u.groups, mark.Groups...)
	}
	return u.CheckHolds(u.frames.Clusters(), int64(u.start.Size*u.start.Size*u.start.Type.Size()))
}

// partialSummary is as much of a finder's summary as a journal knows.
type partialSummary struct {
	Frames           int    `json:"frames"`
	Clusters         int64  `json:"clusters"`
	MissingFrames    uint64 `json:"missing_frames"`
	IncompleteFrames int    `json:"incomplete_frames"`
	LostPackets      int64  `json:"lost_packets"`

	CutShort *output.CutShort `json:"cut_short"`
}

// describe returns the metadata and the description of the first so many frames.
func (u *unfinishedClusters) describe(frames int) (records.Meta, Description) {
	m, s := records.NewMeta(u.start.Layout), partialSummary{Frames: frames, Clusters: u.frames.Start(frames)}
	for position, number := range u.frames.Numbers[:frames] {
		m.AddFrame(number, u.frames.Count(position))
		if position > 0 && number > u.frames.Numbers[position-1] {
			s.MissingFrames += number - u.frames.Numbers[position-1] - 1
		}
	}
	for position, packets := range u.lost {
		if position < frames {
			s.IncompleteFrames, s.LostPackets = s.IncompleteFrames+1, s.LostPackets+int64(packets)
		}
	}
	s.CutShort = u.CutShort(int64(frames))
	d := describe(&u.start)
	d.Summary = s
	return m, d
}

// finishClusters is the output.Finisher of clusters.
func finishClusters(unfinished *output.Unfinished) (finished []*output.File, count int64, err error) {
	u, format := &unfinishedClusters{Unfinished: unfinished, lost: map[int]int{}}, formatOf(unfinished.Path())
	if format.createClusters == nil {
		return nil, 0, fmt.Errorf("%w: it describes no file of clusters", frame.ErrCorrupt)
	}
	if err := u.read(); err != nil {
		return nil, 0, err
	}
	finish := func(frames int) (err error) {
		w := new(ClusterWriter)
		if w.files, err = reopenFiles(unfinished, format.sidecar); err != nil {
			return err
		}
		if w.encoder, err = format.createClusters(w.main, u.start.Layout); err != nil {
			return err
		}
		if holding, ok := w.encoder.(holdingEncoder); ok {
			if err = holding.resume(u, u.frames.Prefix(frames)); err != nil {
				return err
			}
		}
		var d Description
		w.meta, d = u.describe(frames)
		count = int64(frames)
		finished, err = w.finish(d)
		return err
	}
	if format.sidecar {
		err = finish(u.frames.Len())
	} else {
		err = finishFitting(unfinished, u.frames.Len(), finish)
	}
	return finished, count, err
}
