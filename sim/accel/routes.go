package accel

import (
	"slices"
	"strconv"

	"github.com/sluice-xray/sluice/internal/sim/event"
)

// link returns the link of a name. Links are built when a route first needs
// them, so a large machine costs only what a run touches.
func (s *system) link(name string, rate, latency float64) *link {
	l := s.links[name]
	if l == nil {
		special := s.special[name]
		if special.Rate != nil {
			rate = *special.Rate
		}
		if special.Latency != nil {
			latency = *special.Latency
		}
		l = &link{Resource: s.sim.NewResource(name), rate: rate, latency: event.Nanoseconds(latency)}
		s.links[name] = l
	}
	return l
}

// between returns the links from one router to another.
func (s *system) between(from, to int) (r route) {
	s.walk(packageLevel, from, to, func(level, a, b int) {
		key := [3]int{level, a, b}
		if s.hops[key] == nil {
			g := s.grid(level)
			s.hops[key] = s.link(s.name(level, a)+" to "+s.name(level, b), g.LinkRate, g.LinkLatency)
		}
		r = append(r, s.hops[key])
	})
	return r
}

func (s *system) peLink(pe int, side string) route {
	return route{s.link(s.peName(pe)+side, s.Routers.LinkRate, s.Routers.LinkLatency)}
}

func (s *system) peToPE(from, to int) route {
	r := s.ways[[2]int{from, to}]
	if r == nil {
		r = slices.Concat(s.peLink(from, " link out"), s.between(from, to), s.peLink(to, " link in"))
		s.ways[[2]int{from, to}] = r
	}
	return r
}

// bank is a memory, and the way between it and one PE.
type bank struct {
	toBank, write route
	read, toPE    route
}

func (s *system) reach(pe, router int, name string, linkRate float64, read, write *link) bank {
	return bank{
		toBank: slices.Concat(s.peLink(pe, " link out"), s.between(pe, router), route{s.link(name+" link in", linkRate, 0)}),
		write:  route{write},
		read:   route{read},
		toPE:   slices.Concat(route{s.link(name+" link out", linkRate, 0)}, s.between(router, pe), s.peLink(pe, " link in")),
	}
}

// channel returns a channel of the HBM of the cube that holds PE home.
func (s *system) channel(pe, home, channel int) bank {
	name := s.name(cubeLevel, home) + ".hbm" + strconv.Itoa(channel)
	read, write := s.link(name+" read", s.HBM.Rate, s.HBM.Latency), s.link(name+" write", s.HBM.Rate, s.HBM.Latency)
	if s.HBM.Duplex == "half" && read.Resource != write.Resource {
		read.Resource = s.sim.NewResource(name)
		write.Resource = read.Resource
		if s.HBM.Arbitration != "fifo" {
			read.arbiter, read.urgent = newArbiter(s.fabric), s.HBM.Arbitration == "reads_first"
			write.arbiter, write.urgent = read.arbiter, !read.urgent
		}
	}
	routers := s.Routers.count()
	return s.reach(pe, home-home%routers+channel*routers/s.HBM.Channels, name, s.HBM.LinkRate, read, write)
}

// slotLegs returns the transfers that write a slot of a PE, one after the
// other, and those that read it.
func (s *system) slotLegs(pe int) (write, read []route) {
	var b bank
	switch routers := s.Routers.count(); s.Queue.Memory {
	case "tcm":
		name := s.peName(pe) + " slot"
		return []route{{s.link(name+" write", s.PE.TCMRate, 0)}}, []route{{s.link(name+" read", s.PE.TCMRate, 0)}}
	case "sram":
		name := s.name(cubeLevel, pe) + ".sram"
		b = s.reach(pe, pe-pe%routers, name, s.SRAM.LinkRate,
			s.link(name+" read", s.SRAM.Rate, s.SRAM.Latency), s.link(name+" write", s.SRAM.Rate, s.SRAM.Latency))
	default:
		b = s.channel(pe, pe, pe%routers*s.HBM.Channels/routers)
	}
	return []route{b.toBank, b.write}, []route{b.read, b.toPE}
}
