package event

import "github.com/sluice-xray/sluice/internal/engine/busy"

// Resource is an engine or a link that serves jobs first come, first served.
// It appears in the timeline once it has worked.
type Resource struct {
	sim    *Sim
	name   string
	freeAt Time
	work   Time
	engine *busy.Engine
	// Without a trace, jobs that follow each other reach the timeline as one.
	from, until Time
}

// NewResource returns a resource that serves one job at a time. Its name
// is that of its engine in the timeline, which is complete when Run returns.
func (s *Sim) NewResource(name string) *Resource {
	return &Resource{sim: s, name: name}
}

// Name returns the resource's name.
func (r *Resource) Name() string { return r.name }

// Work returns the sum of the jobs' durations so far.
func (r *Resource) Work() Time { return r.work }

// Use queues a job, and calls done(arg) at its end. The trace labels it with arg.
func (r *Resource) Use(duration Time, done Action, arg int) {
	r.sim.At(r.Reserve(duration, arg)+duration, done, arg)
}

// Reserve queues a job and returns when it will start, without an event. The
// trace labels it with batch.
func (r *Resource) Reserve(duration Time, batch int) (start Time) {
	start = r.Hold(duration)
	r.work += duration
	if duration == 0 {
		return start
	}
	if r.engine == nil {
		r.engine, r.sim.working = r.sim.Log.Engine(r.name), append(r.sim.working, r)
	}
	if start != r.until {
		r.flush(batch)
		r.from = start
	}
	r.until = start + duration
	if r.sim.Log.KeepSpans {
		r.flush(batch)
	}
	return start
}

func (r *Resource) flush(batch int) {
	if r.from < r.until {
		r.engine.Add(batch, r.from.Nanoseconds(), r.until.Nanoseconds())
		r.from = r.until
	}
}

// Hold is Reserve for a job that does not count as work.
func (r *Resource) Hold(duration Time) (start Time) {
	start = max(r.freeAt, r.sim.now)
	if start+duration > Horizon {
		r.sim.Fail(errHorizon)
	} else {
		r.freeAt = start + duration
	}
	return start
}
