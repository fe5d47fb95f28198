package accel

import (
	"slices"

	"github.com/sluice-xray/sluice/internal/engine/busy"
	"github.com/sluice-xray/sluice/internal/sim/event"
)

// region is where an operand lies in HBM.
type region struct {
	home    int // a PE of the cube that holds it
	address int64
}

// dma is a PE's engine for reads, or the one for writes. It does one at a time.
// Its busy time leaves out the wait for links that others hold, so that the
// bottleneck is the link and not those who queue for it.
type dma struct {
	unit   *unit
	writes bool
	name   string
	engine *busy.Engine // once it has worked
	home   int
	routes []route // for each channel of home, once it was used
	cubes  map[int][]route
	tcm    link // for its drain

	pieces int
	idle   event.Time // what the access would take on an idle machine
	work   event.Time
	since  event.Time // when the access began
	waited event.Time // for others, in all accesses
	then   event.Action
	landed event.Action
}

func newDMA(u *unit, way string) *dma {
	d := &dma{unit: u, writes: way == "write", name: u.label + " dma " + way, home: -1, cubes: map[int][]route{}, tcm: link{rate: u.PE.TCMRate}}
	d.landed = func(arg int) {
		d.pieces--
		if d.pieces == 0 {
			d.waited += u.sim.Now() - d.since - d.idle
			d.record(arg)
			d.then(arg)
		}
	}
	return d
}

func (d *dma) record(batch int) {
	if d.engine == nil {
		d.engine = d.unit.sim.Log.Engine(d.name)
	}
	now := d.unit.sim.Now()
	d.engine.Add(batch, (now - d.idle).Nanoseconds(), now.Nanoseconds())
	d.work += d.idle
}

func (d *dma) route(home, channel int) route {
	u := d.unit
	if home != d.home {
		if d.cubes[home] == nil {
			d.cubes[home] = make([]route, u.HBM.Channels)
		}
		d.home, d.routes = home, d.cubes[home]
	}
	if d.routes[channel] == nil {
		b := u.channel(u.id, home, channel)
		d.routes[channel] = slices.Concat(b.read, b.toPE)
		if d.writes {
			d.routes[channel] = slices.Concat(b.toBank, b.write)
		}
	}
	return d.routes[channel]
}

// access moves bytes between TCM and HBM, in one piece for each channel that
// holds some of them, and then calls then(arg).
func (d *dma) access(at region, bytes int64, then event.Action, arg int) {
	u := d.unit
	if d.writes {
		u.written += bytes
	} else {
		u.read += bytes
	}
	d.then, d.since, d.idle = then, u.sim.Now(), d.tcm.drain(bytes)
	tail := d.since + d.idle
	piece := func(channel int, bytes int64) {
		r := d.route(at.home, channel)
		d.pieces, d.idle = d.pieces+1, max(d.idle, r.idleTime(bytes))
		u.fabric.start(&transfer{route: r, bytes: bytes, tail: tail, arrived: d.landed, arg: arg})
	}
	channels, stripe := int64(u.HBM.Channels), int64(u.HBM.Interleave)
	if channels == 1 {
		piece(0, bytes)
		return
	}
	first, end := at.address/stripe, at.address+bytes
	for s := first; s < first+channels && s*stripe < end; s++ {
		channel := s % channels
		below := func(address int64) int64 {
			return address/(stripe*channels)*stripe + min(max(address%(stripe*channels)-channel*stripe, 0), stripe)
		}
		piece(int(channel), below(end)-below(at.address))
	}
}

// move is a load or a store that the CPU waits for.
func (u *unit) move(d *dma, at region, bytes int64) {
	u.schedule()
	d.access(at, bytes, u.wake, 0)
	u.suspend()
	u.path.spend(memoryPart, u.path.at+d.idle)
	u.path.spend(contentionPart, u.sim.Now())
}
