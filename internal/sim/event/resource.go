package event

import "github.com/sluice-xray/sluice/timeline"

// Resource is an engine or a link that serves jobs first come, first served.
// It appears in the timeline once it has worked.
type Resource struct {
	sim    *Sim
	name   string
	freeAt []Time // of each server
	work   Time
	engine *timeline.Engine
}

// NewResource returns a resource that serves so many jobs at once. Resources of
// one name share an engine of the timeline.
func (s *Sim) NewResource(name string, servers int) *Resource {
	return &Resource{sim: s, name: name, freeAt: make([]Time, servers)}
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
	if duration > 0 {
		if r.engine == nil {
			r.engine = r.sim.Timeline.Engine(r.name)
		}
		r.engine.Add(batch, start.Nanoseconds(), (start + duration).Nanoseconds())
	}
	return start
}

// Hold is Reserve for a job that does not count as work.
func (r *Resource) Hold(duration Time) (start Time) {
	free := &r.freeAt[0]
	for i := 1; i < len(r.freeAt); i++ {
		if r.freeAt[i] < *free {
			free = &r.freeAt[i]
		}
	}
	if start = max(*free, r.sim.now); start+duration > Horizon {
		r.sim.Fail(errHorizon)
	} else {
		*free = start + duration
	}
	return start
}
