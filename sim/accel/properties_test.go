package accel

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-xray/sluice/internal/sim/event"
	_ "github.com/sluice-xray/sluice/internal/testenv/seeded"
)

func drawMachine(p *rapid.T) Machine {
	m := DefaultMachine()
	for _, s := range m.settings() {
		values := s.choices
		switch {
		case values != nil:
		case strings.HasSuffix(s.key, "_ns") && s.least == 0:
			values = []string{"0", "0", "0.3", "7", "150"}
		case strings.HasSuffix(s.key, "rows"), strings.HasSuffix(s.key, "cols"), s.key == "hbm.channels", s.key == "queue.slots":
			values = []string{"2", "1", "3"}
		case s.key == "pe.read_ahead_tiles":
			values = []string{"0", "1", "3"}
		default:
			values = []string{s.text(), s.text(), "7", "16"}
		}
		if err := s.parse(rapid.SampledFrom(values).Draw(p, s.key)); err != nil {
			p.Fatal(err)
		}
	}
	for {
		wrong, _ := errors.AsType[event.SettingError](m.Check())
		if !wrong.Idle {
			return m
		}
		_ = m.Set(wrong.Key, "default")
	}
}

// lawful runs a simulation twice, and checks what holds for every outcome.
func lawful[R any](p *rapid.T, simulate func() (R, error), outcome func(R) Outcome) R {
	r := must(simulate())
	if first, second := must(json.Marshal(r)), must(json.Marshal(must(simulate()))); string(first) != string(second) {
		p.Fatalf("two runs differ:\n%s\n%s", first, second)
	}
	o, sum := outcome(r), 0.0
	for _, part := range []float64{o.Path.Setup, o.Path.Memory, o.Path.Composite, o.Path.Math, o.Path.Latency, o.Path.Drain, o.Path.Slot, o.Path.Contention, o.Path.Credit} {
		sum += part
		if part < 0 {
			p.Fatalf("a part is negative: %+v", o)
		}
	}
	if o.Floor <= 0 || o.Floor > o.Total || toPicosecond(sum) != o.Total || math.Abs(o.Floor/o.Timeline.Explain().FloorShare-o.Total) > 1 {
		p.Fatalf("the parts add up to %v: %+v", sum, o)
	}
	return r
}

func TestProductsOnAnyMachine(t *testing.T) {
	rapid.Check(t, func(p *rapid.T) {
		m, side := drawMachine(p), rapid.IntRange(1, 70)
		c := GemmConfig{M: side.Draw(p, "m"), K: side.Draw(p, "k"), N: side.Draw(p, "n"), PEs: rapid.IntRange(1, min(5, m.pes())).Draw(p, "pes"),
			Variant: rapid.SampledFrom([]string{"ref_ref", "load_ref", "load_load"}).Draw(p, "variant")}
		r := lawful(p, func() (*GemmResult, error) { return Gemm(t.Context(), m, c) }, func(r *GemmResult) Outcome { return r.Outcome })

		pe := m.PE
		rows, depth, cols := pe.tileCounts(c.M, c.K, c.N)
		operand := func(loaded bool, whole, tile int64, tiles, uses int) int64 {
			if !loaded {
				return tile * int64(tiles*uses)
			}
			return map[string]int64{"blocking": whole, "streamed": tile * int64(tiles)}[pe.Load]
		}
		read := operand(c.Variant != "ref_ref", pe.bytes(c.M, c.K), pe.bytes(pe.TileM, pe.TileK), rows*depth, cols) +
			operand(c.Variant == "load_load", pe.bytes(c.K, c.N), pe.bytes(pe.TileK, pe.TileN), depth*cols, rows)
		if r.BytesRead != int64(c.PEs)*read || r.BytesWritten != int64(c.PEs*rows*cols)*pe.bytes(pe.TileM, pe.TileN) || r.Efficiency > 1 ||
			min(r.ReadWait, r.WriteWait) < 0 || max(r.ReadWait, r.WriteWait) > r.Window {
			p.Fatalf("want %d bytes read by each: %+v", read, r)
		}
	})
}

func TestMessagesOnAnyMachine(t *testing.T) {
	rapid.Check(t, func(p *rapid.T) {
		m, bytes := drawMachine(p), rapid.IntRange(1, 3000).Draw(p, "bytes")
		if m.Packages.count()*m.Cubes.count() == 1 {
			p.Skip("one cube")
		}
		sum := lawful(p, func() (*AllReduceResult, error) { return AllReduce(t.Context(), m, AllReduceConfig{Bytes: bytes}) },
			func(r *AllReduceResult) Outcome { return r.Outcome })
		if sum.Verified != m.Packages.count()*m.Cubes.count() || sum.Total < sum.Formula {
			p.Fatalf("%+v", sum)
		}
		pes := rapid.SliceOfNDistinct(rapid.IntRange(0, m.pes()-1), 2, 2, rapid.ID).Draw(p, "pes")
		c := TransferConfig{From: m.peName(pes[0]), To: m.peName(pes[1]), Bytes: bytes, Messages: rapid.IntRange(1, 9).Draw(p, "messages"),
			Via: rapid.SampledFrom([]string{"dma", "queue"}).Draw(p, "via")}
		r := lawful(p, func() (*TransferResult, error) { return Transfer(t.Context(), m, c) }, func(r *TransferResult) Outcome { return r.Outcome })
		if r.Formula != nil && math.Abs(r.Total-*r.Formula) > 1e-6 || r.BytesSent != int64(bytes*c.Messages) {
			p.Fatalf("%+v", r)
		}
	})
}

// Every PE sends messages of mixed sizes round a ring, and moves data to and from HBM between them.
func TestBytesAndCreditsAreConserved(t *testing.T) {
	rapid.Check(t, func(p *rapid.T) {
		m := drawMachine(p)
		if m.pes() == 1 {
			p.Skip("one PE")
		}
		// At these rates a byte takes a whole number of picoseconds, so a link's work tells its bytes.
		m.HBM.Rate, m.Routers.LinkRate = 250, 125
		pes := rapid.SliceOfNDistinct(rapid.IntRange(0, m.pes()-1), 2, min(6, m.pes()), rapid.ID).Draw(p, "pes")
		sizes, total := rapid.SliceOfN(rapid.Int64Range(1, 9000), 1, 8).Draw(p, "sizes"), int64(0)
		s := must(newSystem(m, false))
		err := s.launch(t.Context(), pes, func(u *unit, rank int) error {
			for first := 0; first < len(sizes); first += m.Queue.Slots {
				burst := sizes[first:min(first+m.Queue.Slots, len(sizes))]
				for i, size := range burst {
					u.send(pes[(rank+1)%len(pes)], size, first+i)
					total += size
				}
				for i, size := range burst {
					if u.recv(pes[(rank+len(pes)-1)%len(pes)]) != first+i {
						return errors.New("a message overtook another")
					}
					u.move(u.reader, region{pes[0], size}, size)
					u.move(u.writer, region{u.id, 3 * size}, size)
				}
			}
			return nil
		})
		if err != nil {
			p.Fatal(err)
		}
		for _, q := range s.opened {
			if q.credits.Free() != m.Queue.Slots || q.full.Free() != 0 {
				p.Fatalf("%v to %v ends with %d credits", q.from, q.to, q.credits.Free())
			}
		}
		var channels, in, out int64
		for name, l := range s.links {
			switch work := int64(l.Work()); {
			case strings.Contains(name, ".pe") && strings.HasSuffix(name, "link in"):
				in += work / 8
			case strings.Contains(name, ".pe") && strings.HasSuffix(name, "link out"):
				out += work / 8
			case strings.Contains(name, "hbm") && (strings.HasSuffix(name, "read") || strings.HasSuffix(name, "write") && m.HBM.Duplex == "full"):
				channels += work / 4
			}
		}
		ports, hbm := map[string]int64{"tcm": 2, "sram": 3, "hbm": 3}[m.Queue.Memory], map[string]int64{"tcm": 2, "sram": 2, "hbm": 4}[m.Queue.Memory]
		if s.sent != total || in != ports*total || out != in || channels != hbm*total || len(s.fabric.transfers.spare) != len(s.fabric.transfers.items) {
			p.Fatalf("of %d bytes, %d were sent, %d left PEs, %d entered them, and %d passed HBM", total, s.sent, out, in, channels)
		}
	})
}
