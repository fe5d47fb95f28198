package output

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"
)

// Keeping is the settings of a group whose contents cannot be made again.
type Keeping struct {
	Number    int  // that Numbered has put into the outputs' names
	Recording bool // they are a detector's own frames
	// These may be nil, and are called from any goroutine. Failed is told once for each output.
	Failed, Warn func(error)
	// Spare returns the i-th number, from 0, to which the outputs may move. By default they count on from Number.
	Spare     func(i int) int
	Grown     *atomic.Int64 // if set, counts the bytes that frames have added
	SyncEvery time.Duration // the default is a second
}

// Kept returns a group that is ended by Conclude.
func Kept(k Keeping) *Group { return &Group{keeping: &k} }

// Outcome is what became of the outputs of a kept group.
type Outcome struct {
	// Paths gives the name that each file got, by the one that it was to get.
	Paths  map[string]string
	Losses []Loss
}

// Err returns the cause of the first loss, if there is one.
func (o Outcome) Err() error {
	if len(o.Losses) == 0 {
		return nil
	}
	return o.Losses[0].Err
}

// Loss is an output that was not completed.
type Loss struct {
	Saved       // with no Path if nothing has a name
	Lost  int64 // in the same unit
	Err   error
}

// Conclude names the outputs of a kept group, once nothing writes to them. Those that
// were committed appear together. Of each other one, it saves what is whole. cause is
// why a writer may have stopped without a failure of its own.
func Conclude(g *Group, cause error) Outcome {
	outcome := Outcome{Paths: map[string]string{}}
	var complete, others []*Journal
	var moves []move
	for _, j := range g.journals {
		if own := j.settle(g.files); own != nil {
			complete, moves = append(complete, j), append(moves, own...)
		} else {
			others = append(others, j)
		}
	}
	g.files, g.journals = nil, nil

	c, err := nameFreely(moves, g.keeping.Spare)
	for _, j := range complete {
		j.release(err == nil)
		if err != nil {
			outcome.Losses = append(outcome.Losses, Loss{Saved: Saved{Intended: j.name.path()}, Err: j.leftUnfinished(err)})
		}
	}
	c.close(err == nil)
	for _, m := range moves {
		if at := slices.IndexFunc(c.Moves, func(made move) bool { return made.From == m.From }); err == nil {
			outcome.Paths[m.path()] = c.Moves[at].path()
		}
	}

	for _, j := range others {
		reason := cmp.Or(j.Err(), cause)
		if loss := j.rescue(reason, outcome.Paths); reason != nil || loss.Count > 0 || loss.Err != nil {
			loss.Err = cmp.Or(loss.Err, reason, fmt.Errorf("%s was not completed", loss.Intended))
			outcome.Losses = append(outcome.Losses, loss)
		}
	}
	return outcome
}

func (j *Journal) leftUnfinished(err error) error {
	return fmt.Errorf("%w; what it holds stays in %s; %s", err, j.name.unfinished(j.id, unfinishedEnding), SalvageAdvice(cmp.Or(j.name.folder, ".")))
}

// settle waits for the disk, and returns the moves of the journal's files among the
// committed ones. It returns nil if the output is not complete.
func (j *Journal) settle(committed []*File) (moves []move) {
	j.syncing.Lock()
	defer j.syncing.Unlock()
	for _, f := range committed {
		if f.journal != j {
			continue
		}
		j.Fail(f.settle(true))
		m := move{From: escaped(f.unfinished), name: f.name}
		if f.policy.Force && f.policy.Check(f.Path()) == nil {
			m.Replaces = f.found // and so never a file that has come since
		}
		moves = append(moves, m)
	}
	if j.Err() != nil {
		return nil
	}
	return moves
}

// rescue does at once what Salvage would do later.
func (j *Journal) rescue(reason error, paths map[string]string) Loss {
	j.syncing.Lock()
	j.unsound = true // the journal is the rescue's now
	for _, f := range j.files {
		_ = f.close() // reading them again shows what they hold
	}
	j.syncing.Unlock()

	loss := Loss{Saved: Saved{Intended: j.name.path(), Unit: j.unit}}
	if j.lines == 0 { // it could not even be started
		j.release(true)
		loss.Lost = j.offered
		return loss
	}
	text, err := io.ReadAll(io.NewSectionReader(j.handle, 0, j.end))
	var u *Unfinished
	if err == nil {
		u, err = parseJournal(j.path(), append(text, j.unwritten...))
	}
	if err != nil {
		j.release(false)
		loss.Err = j.leftUnfinished(err)
		return loss
	}
	u.journal, u.journalEnd, u.Cause, u.offered = j.handle, j.end, reason, j.offered
	saved, c, err := u.save(j.finish, j.keeping.Spare)
	j.release(err == nil)
	u.removeOpened(err == nil)
	c.close(err == nil)
	if err != nil {
		loss.Err = j.leftUnfinished(cmp.Or(reason, err))
		loss.Lost = j.offered - u.Count()
		return loss
	}
	for _, m := range c.Moves {
		intended := j.name
		intended.Ending = m.Ending
		paths[intended.path()] = m.path()
	}
	loss.Path, loss.Count, loss.Lost = saved.Path, saved.Count, j.offered-saved.Count
	return loss
}
