package format

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/parquet"
	"github.com/sluice-xray/sluice/internal/format/records"
)

// holdingEncoder holds rows back, and so has to be told what an earlier one wrote.
type holdingEncoder interface {
	// resume takes over the first frames of an unfinished file.
	resume(u *unfinishedList, frames records.Index) error
}

// keptList is what a listWriter with a journal needs besides.
type keptList struct {
	begun  bool
	room   int // that the JSON needs besides its runs
	groups int // of a Parquet file, that the journal knows of
}

// listMark is what a journal notes of a batch of frames.
type listMark struct {
	Numbers []uint64        `json:"numbers"` // each less the one before, from 0
	Counts  []int           `json:"counts"`
	Lost    map[int]int     `json:"lost_packets,omitempty"` // by position in the batch
	Groups  []parquet.Group `json:"groups,omitempty"`
}

func (w *listWriter) begin(j *output.Journal) {
	d, _ := j.Known.(Description)
	start, err := w.metadata(d)
	j.Fail(err)
	j.Begin(output.Contents{Holds: string(w.kind.holds), Unit: w.kind.unit, Start: json.RawMessage(start), Finish: w.kind.finish, Files: []*output.File{w.main}})
	w.kept.begun, w.kept.room = true, 4*len(start)
}

// keep is write for a file with a journal.
func (w *listWriter) keep(frames []records.Frame) {
	if !w.kept.begun {
		w.begin(w.main.Journal())
	}
	var batch records.Index
	runs := len(w.tally.Runs)
	for i, f := range frames {
		if batch.Add(f.Number, int64(w.rows(f))); i == 0 || f.Number != frames[i-1].Number+1 {
			runs++
		}
	}
	w.reserve(w.kept.room+runRoom*runs, w.encoder, w.tally.Frames+int64(len(frames)))
	groups := make([][]parquet.Group, len(frames)) // after each frame
	w.main.Journal().Add(output.Batch{
		Frames: len(frames),
		Units:  func(whole int) int64 { return w.kind.units(batch.Prefix(whole)) },
		Write: func(i int) error {
			err := w.encoder.Write(frames[i : i+1])
			if holding, ok := w.encoder.(interface{ Flush() error }); ok && err == nil {
				err = holding.Flush()
			}
			if p, ok := w.encoder.(*parquetEncoder); ok {
				groups[i] = p.Groups()
			}
			return err
		},
		Mark: func(whole int) any {
			mark, before := listMark{Lost: map[int]int{}}, uint64(0)
			for i, f := range frames[:whole] {
				w.tally.Add(f.Number, w.rows(f))
				mark.Numbers, mark.Counts, before = append(mark.Numbers, f.Number-before), append(mark.Counts, w.rows(f)), f.Number
				if f.LostPackets > 0 {
					mark.Lost[i] = f.LostPackets
				}
			}
			mark.Groups, w.kept.groups = groups[whole-1][w.kept.groups:], len(groups[whole-1])
			return mark
		},
	})
}

// unfinishedList is what a journal says of a file of clusters or photons.
type unfinishedList struct {
	*output.Unfinished
	kind   listKind
	frames records.Index
	lost   map[int]int // packets, by position
	groups []parquet.Group
}

// readMarks is told how many bytes each row took at least.
func readMarks(unfinished *output.Unfinished, kind listKind, rowBytes int) (*unfinishedList, error) {
	u := &unfinishedList{Unfinished: unfinished, kind: kind, lost: map[int]int{}}
	for _, text := range u.Marks {
		var mark listMark
		if err := json.Unmarshal(text, &mark); err != nil {
			return nil, err
		}
		for i, packets := range mark.Lost {
			u.lost[u.frames.Len()+i] = packets
		}
		var number uint64
		for i, count := range mark.Counts {
			if len(mark.Numbers) != len(mark.Counts) || count < 0 || count > maxFrameBytes/kind.recordBytes {
				return nil, fmt.Errorf("%w: a mark describes no %s", frame.ErrCorrupt, kind.holds)
			}
			number += mark.Numbers[i]
			u.frames.Add(number, int64(count))
		}
		u.groups = append(u.groups, mark.Groups...)
	}
	return u, u.CheckHolds(u.frames.Rows(), int64(rowBytes))
}

// finish does the work of an output.Finisher. describe is told the frames that are kept.
func (u *unfinishedList) finish(describe func(frames records.Index) Description) (finished []*output.File, count int64, err error) {
	withSidecar := formatOf(u.Path()).sidecar
	finish := func(whole int) (err error) {
		w, frames := &listWriter{kind: u.kind}, u.frames.Prefix(whole)
		if w.files, err = reopenFiles(u.Unfinished, withSidecar); err != nil {
			return err
		}
		if w.encoder, err = u.kind.encoder(w.main); err != nil {
			return err
		}
		if holding, ok := w.encoder.(holdingEncoder); ok {
			if err = holding.resume(u, frames); err != nil {
				return err
			}
		}
		for position, number := range frames.Numbers {
			w.tally.Add(number, frames.Count(position))
		}
		count = u.kind.units(frames)
		finished, err = w.finish(describe(frames))
		return err
	}
	if withSidecar {
		err = finish(u.frames.Len())
	} else {
		err = finishFitting(u.Unfinished, u.frames.Len(), finish)
	}
	return finished, count, err
}
