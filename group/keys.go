package group

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

// key stands for a value, and has its order. A rule uses one of the two fields.
type key struct {
	whole   uint64
	setting float64
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.whole, other.whole), cmp.Compare(k.setting, other.setting))
}

// keys is a Rule as it applies to a Run.
type keys struct {
	columns []string
	of      func(position int, meta *frame.Meta) (key, bool)
	value   func(key) Value
	// The whole keys in [first, end) are groups even without frames, so that a group's index is known beforehand.
	first, end int
	most       int // groups that there can be
	exact      bool
	lacking    string // why a frame is in no group
	warnings   []error
}

func keysOf(rule Rule, run Run) (keys, error) {
	k := keys{columns: []string{string(rule.Kind)}, value: func(k key) Value { return Value{Whole(k.whole)} }, exact: true}
	switch rule.Kind {
	case File:
		k.first, k.end = run.chosenInputs()
		k.most = k.end - k.first
		k.of = func(position int, _ *frame.Meta) (key, bool) { return key{whole: uint64(run.inputAt(position))}, true }
	case Block:
		k.most, k.exact = (run.Before+run.Frames-1)/rule.N-run.Before/rule.N+1, run.Frames != frame.Endless
		k.of = func(position int, _ *frame.Meta) (key, bool) {
			return key{whole: uint64((run.Before + position) / rule.N)}, true
		}
	case Cycle:
		k.columns, k.end, k.most = []string{"phase"}, rule.N, rule.N
		k.lacking = "there is no number for"
		k.of = func(_ int, meta *frame.Meta) (key, bool) {
			return key{whole: meta.Number % uint64(rule.N)}, !run.isHole(meta)
		}
	case Listed:
		t := rule.Table
		k.columns, k.most, k.exact, k.lacking = t.columns, min(len(t.values), run.Frames), false, t.name+" has no value for"
		k.value = func(k key) Value { return t.values[k.whole] }
		k.of = func(_ int, meta *frame.Meta) (key, bool) {
			rank, found := t.find(meta.Number)
			return key{whole: uint64(rank)}, found && !run.isHole(meta)
		}
	case Header:
		return k, k.byHeader(rule.Field, run)
	case Step:
		return k, k.byStep(run)
	}
	return k, nil
}

// isHole reports whether nothing of a frame arrived, not even its number. A receiver's HDF5 file keeps a place for such.
func (r Run) isHole(meta *frame.Meta) bool {
	return r.Fields != 0 && meta.Number == 0 && meta.LostPackets > 0 && meta.Header.Fields == 0
}

func (k *keys) byHeader(field frame.Fields, run Run) error {
	name := field.Names()[0]
	if run.Fields&field == 0 {
		return fmt.Errorf("%s has no %s in its frames' headers, which hold %s", run.Name, name, cmp.Or(strings.Join(run.Fields.Names(), ", "), "only their numbers"))
	}
	values := map[frame.Fields]int{frame.HasCell: 16, frame.HasGainMode: 2, frame.HasEventCode: 256}[field]
	k.columns, k.most, k.exact, k.lacking = []string{name}, min(cmp.Or(values, run.Frames), run.Frames), false, "there is no header for"
	k.of = func(position int, meta *frame.Meta) (key, bool) {
		if run.Complete != nil {
			run.Complete(run.inputAt(position), meta)
		}
		return key{whole: headerValue(field, meta.Header)}, meta.Header.Fields&field != 0
	}
	return nil
}

func headerValue(field frame.Fields, h frame.Header) uint64 {
	switch field {
	case frame.HasTimestamp:
		return uint64(h.Timestamp)
	case frame.HasBunchID:
		return h.BunchID
	case frame.HasCell:
		return uint64(h.Cell)
	case frame.HasEventCode:
		return uint64(h.EventCode)
	}
	if h.HighGain {
		return 1
	}
	return 0
}

// byStep goes by the frames' numbers, so that a missing frame shifts no other.
func (k *keys) byStep(run Run) error {
	first, end := run.chosenInputs()
	origins := make([]uint64, len(run.Inputs))
	k.exact, k.lacking = false, "the scan has no step for"
	for i := first; i < end; i++ {
		in, lead := run.Inputs[i], run.Inputs[first]
		if in.Scan.Step == 0 || run.ReadMeta == nil && run.Ends == nil {
			return fmt.Errorf("%s records no scan; group its frames by file, in blocks or with a table of frame numbers", in.Name)
		} else if in.Scan.Name != lead.Scan.Name {
			return fmt.Errorf("%s scans %s, but %s scans %s", lead.Name, lead.Scan.Name, in.Name, in.Scan.Name)
		}
		k.columns, k.most = []string{in.Scan.Name}, min(k.most+cmp.Or(in.Scan.Steps, in.Frames), run.Frames)
		var err error
		if origins[i], err = k.originOf(run, i); err != nil {
			return err
		}
	}
	k.value = func(k key) Value { return Value{Number(k.setting)} }
	k.of = func(position int, meta *frame.Meta) (key, bool) {
		i := run.inputAt(position)
		scan := run.Inputs[i].Scan
		step := (meta.Number - origins[i]) / max(1, scan.Numbers)
		// Scans that start apart must agree on a value that they share.
		setting, _ := strconv.ParseFloat(strconv.FormatFloat(scan.Start+float64(float64(step)*scan.Step), 'f', 9, 64), 64)
		return key{setting: setting}, !run.isHole(meta) && meta.Number >= origins[i] && (scan.Steps == 0 || step < uint64(scan.Steps))
	}
	return nil
}

// originOf returns the number of the frame with which an input's scan began, even if that is lost.
func (k *keys) originOf(run Run, input int) (uint64, error) {
	in := run.Inputs[input]
	var ends [2]frame.Meta
	switch {
	case in.Frames == 0:
		return 0, nil
	case run.Ends != nil:
		ends[0].Number, ends[1].Number = run.Ends[input][0], run.Ends[input][1]
	case in.First < 0:
		return 0, fmt.Errorf("%s is cut off from the start of its scan; choose its frames in the Run, not with a slice", in.Name)
	default:
		// A hole has the place of its number.
		for end, inwards := range [2]int{1, -1} {
			for holes := 0; holes < in.Frames; holes++ {
				if err := run.ReadMeta(in.First+end*(in.Frames-1)+inwards*holes, ends[end:end+1]); err != nil {
					return 0, err
				} else if !run.isHole(&ends[end]) {
					ends[end].Number -= uint64(inwards * holes)
					break
				}
			}
		}
	}
	first, last, numbers := ends[0].Number, ends[1].Number, uint64(in.Scan.Steps)*in.Scan.Numbers
	switch {
	case in.Scan.Steps == 0 || last-first+1 >= numbers:
	case last == numbers || first == 1: // a detector counts from 1, unless it goes on from the acquisition before
		return 1, nil
	default:
		k.warnings = append(k.warnings, fmt.Errorf("%s has the frames %d to %d, too few for its scan of %s; frame %d is taken as the first step",
			in.Name, first, last, words.Count(in.Scan.Steps, "step"), first))
	}
	return first, nil
}
