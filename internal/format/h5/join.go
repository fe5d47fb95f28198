package h5

import "slices"

// joinPorts settles which record of each port belongs to each position.
//
// The receiver puts a frame in the slot that follows from its number, so the
// slots normally line up, and a frame that all ports discarded stays as a hole.
// They do not when ports began at different frames, or when a discard made a
// file's slots wrap around. Then the frame numbers decide, unless bySlot.
func (r *run) joinPorts(bySlot bool) {
	agree := r.joinBySlot()
	if bySlot {
		r.info.Details["join"] = "position"
	} else if !agree {
		if numbers, ok := r.sharedNumbers(); ok {
			r.warn("%s: the slots of the data files do not follow the frame numbers, so frames are joined and ordered by number", r.info.Name)
			r.joinByNumber(numbers)
		} else {
			r.warn("%s: the frame numbers repeat, or differ between ports throughout, so frames are joined by slot", r.info.Name)
		}
	}
	for _, p := range r.ports {
		if holes := len(r.numbers) - p.stored; holes > 0 {
			r.warn("%s: %d of the run's %d frames are missing from port %d, and are marked as lost", p.files[0], holes, len(r.numbers), p.index)
		}
	}
}

// joinBySlot reports whether the numbers agree between ports, and rise.
func (r *run) joinBySlot() bool {
	frames := 0
	for _, p := range r.ports {
		frames = max(frames, len(p.records))
	}
	r.numbers = make([]uint64, frames)
	for _, p := range r.ports {
		p.records = append(p.records, make([]record, frames-len(p.records))...)
	}
	agree, latest := true, uint64(0)
	for position := range r.numbers {
		found := false
		for _, p := range r.ports {
			switch rec := p.records[position]; {
			case rec.part == nil:
			case found:
				agree = agree && rec.number == latest
			default:
				agree = agree && (rec.number > latest || latest == 0)
				found, latest, r.numbers[position] = true, rec.number, rec.number
			}
		}
	}
	return agree
}

// sharedNumbers returns all frame numbers in order. It fails if a port repeats
// one, or has frames but none in common with the ports before it.
func (r *run) sharedNumbers() (all []uint64, ok bool) {
	for _, p := range r.ports {
		var own []uint64
		for _, rec := range p.records {
			if rec.part != nil {
				own = append(own, rec.number)
			}
		}
		slices.Sort(own)
		own = slices.Compact(own)
		if len(own) < p.stored {
			return nil, false
		}
		before := len(all)
		all = append(all, own...)
		slices.Sort(all)
		all = slices.Compact(all)
		if before > 0 && len(own) > 0 && len(all) == before+len(own) {
			return nil, false
		}
	}
	return all, true
}

func (r *run) joinByNumber(numbers []uint64) {
	r.numbers = numbers
	for _, p := range r.ports {
		placed := make([]record, len(numbers))
		for _, rec := range p.records {
			if rec.part != nil {
				position, _ := slices.BinarySearch(numbers, rec.number)
				placed[position] = rec
			}
		}
		p.records = placed
	}
}
