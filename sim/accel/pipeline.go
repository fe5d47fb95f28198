package accel

import "github.com/sluice-xray/sluice/internal/sim/event"

// presence says when the pipeline reads an operand's tiles.
type presence int

const (
	inHBM    presence = iota // each time that one is needed
	arriving                 // the first time: a streamed load
	inTCM                    // never
)

type operand struct {
	region
	presence presence
}

// product is a composite command: out = a × b, of m × k by k × n elements.
type product struct {
	m, k, n   int
	a, b, out operand
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func (pe PE) tileCounts(m, k, n int) (rows, depth, cols int) {
	return ceilDiv(m, pe.TileM), ceilDiv(k, pe.TileK), ceilDiv(n, pe.TileN)
}

func (pe PE) bytes(rows, cols int) int64 { return int64(rows) * int64(cols) * int64(pe.ElementBytes) }

// queueDepth is how many tiles wait at an engine. Later ones are only counted,
// so that memory does not grow with the product.
const queueDepth = 8

// stage is an engine that takes a fixed time for each tile.
type stage struct {
	engine       *event.Resource
	time         event.Time
	issued, done int
	finished     event.Action
}

func (s *stage) feed(ready int) {
	for ; s.issued < ready && s.issued-s.done < queueDepth; s.issued++ {
		s.engine.Use(s.time, s.finished, s.issued)
	}
}

// pipeline takes the tiles of a product through a PE's engines, K innermost.
// Tiles keep their order, so each stage needs only to count them.
type pipeline struct {
	unit                     *unit
	aBytes, bBytes, outBytes int64 // of a tile
	fetch, gemm, store       stage
	readDone, writeDone      event.Action
	progress
}

type progress struct {
	product
	depth, cols, tiles, groups int
	row, col, step             int // of the tile to read next
	operandsRead               int // of that tile
	tilesRead, groupsReady     int
	groupsWritten              int
	reading, writing           bool
	resident, buffered         int64 // bytes of TCM: for whole operands, and for each tile read ahead
	lastGemm                   event.Time
}

func newPipeline(u *unit) *pipeline {
	pe := u.PE
	p := &pipeline{unit: u, aBytes: pe.bytes(pe.TileM, pe.TileK), bBytes: pe.bytes(pe.TileK, pe.TileN), outBytes: pe.bytes(pe.TileM, pe.TileN)}
	p.fetch = stage{engine: u.engine("fetch"), time: event.Drain(p.aBytes+p.bBytes, pe.TCMRate), finished: p.fetched}
	p.gemm = stage{engine: u.engine("gemm"), time: event.Drain(int64(pe.TileM*pe.TileK*pe.TileN), pe.GemmRate), finished: p.multiplied}
	p.store = stage{engine: u.engine("store"), time: event.Drain(p.outBytes, pe.TCMRate), finished: p.stored}
	if pe.Ports == "shared" {
		p.fetch.engine = u.engine("fetch/store")
		p.store.engine = p.fetch.engine
	}
	p.readDone = func(int) { p.reading = false; p.read() }
	p.writeDone = func(int) { p.writing = false; p.groupsWritten++; p.write() }
	return p
}

// composite runs a product, and returns when its last tile is complete.
func (u *unit) composite(job product) {
	if u.tiles == nil {
		u.tiles = newPipeline(u)
	}
	p := u.tiles
	rows, depth, cols := u.PE.tileCounts(job.m, job.k, job.n)
	p.progress = progress{product: job, depth: depth, cols: cols, tiles: rows * depth * cols, groups: rows * cols}
	p.reserve(job.a, u.PE.bytes(job.m, job.k), p.aBytes)
	p.reserve(job.b, u.PE.bytes(job.k, job.n), p.bBytes)
	p.reserve(job.out, u.PE.bytes(job.m, job.n), 0)
	for _, s := range []*stage{&p.fetch, &p.gemm, &p.store} {
		s.issued, s.done = 0, 0
	}
	u.schedule()
	p.read()
	u.suspend()
	u.path.spend(compositePart, u.sim.Now())
}

func (p *pipeline) reserve(o operand, whole, tile int64) {
	if o.presence == inHBM {
		p.buffered += tile
	} else {
		p.resident += whole
	}
}

// read starts the next DMA read, and hands on the tiles that need no more.
// Operands lie in HBM tile by tile, in the order of their use.
func (p *pipeline) read() {
	limit := p.unit.PE.ReadAhead
	for !p.reading && p.tilesRead < p.tiles && (limit == 0 || p.tilesRead-p.gemm.done < limit) {
		p.operandsRead++
		switch p.operandsRead {
		case 1:
			p.readTile(&p.a, p.row*p.depth+p.step, p.aBytes, p.col == 0)
		case 2:
			p.readTile(&p.b, p.col*p.depth+p.step, p.bBytes, p.row == 0)
		default:
			p.nextTile()
		}
	}
	p.fetch.feed(p.tilesRead)
}

func (p *pipeline) readTile(o *operand, tile int, bytes int64, firstUse bool) {
	p.reading = o.presence == inHBM || o.presence == arriving && firstUse
	if p.reading {
		p.unit.reader.access(region{o.home, o.address + int64(tile)*bytes}, bytes, p.readDone, p.tilesRead)
	}
}

func (p *pipeline) nextTile() {
	p.tilesRead, p.operandsRead = p.tilesRead+1, 0
	p.unit.needTCM(p.resident + p.buffered*int64(p.tilesRead-p.gemm.done) + p.outBytes*int64(p.store.done-p.groupsWritten))
	p.step++
	if p.step < p.depth {
		return
	}
	p.step, p.col = 0, p.col+1
	if p.col == p.cols {
		p.col, p.row = 0, p.row+1
	}
}

func (p *pipeline) fetched(int) {
	p.fetch.done++
	p.fetch.feed(p.tilesRead)
	p.gemm.feed(p.fetch.done)
}

func (p *pipeline) multiplied(int) {
	p.gemm.done, p.lastGemm = p.gemm.done+1, p.unit.sim.Now()
	p.gemm.feed(p.fetch.done)
	if p.gemm.done == (p.groupsReady+1)*p.depth {
		p.groupsReady++
		p.store.feed(p.groupsReady)
	}
	p.read()
}

func (p *pipeline) stored(int) {
	p.store.done++
	if p.out.presence == inTCM {
		p.groupsWritten++
	}
	p.store.feed(p.groupsReady)
	p.write()
}

func (p *pipeline) write() {
	switch {
	case p.groupsWritten == p.groups:
		p.unit.wake(0)
	case !p.writing && p.groupsWritten < p.store.done:
		p.writing = true
		p.unit.writer.access(region{p.out.home, p.out.address + int64(p.groupsWritten)*p.outBytes}, p.outBytes, p.writeDone, p.groupsWritten)
	}
}
