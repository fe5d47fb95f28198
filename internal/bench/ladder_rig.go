package bench

import (
	"context"
	"fmt"
	"hash/crc32"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/unsafeslice"
	"github.com/sluice-xray/sluice/internal/engine/pipeline"
	"github.com/sluice-xray/sluice/internal/kernel/finder"
	"github.com/sluice-xray/sluice/pedestal"
	"github.com/sluice-xray/sluice/sim/streams"
	"github.com/sluice-xray/sluice/timeline"
)

// rig is the finder on the GPU and its frames. It serves every rung, because
// pinning a ring takes longer than a run.
type rig struct {
	gpu              *finder.GPU
	rule             finder.Rule
	pedestal         *pedestal.Pedestal
	start            finder.State
	pageable, pinned []byte                // the same frames, in whole batches
	kept             [ladderBatches][]byte // copies of results
	collected        int
}

// newRig returns a rig that still lacks its GPU.
func newRig(p *pedestal.Pedestal, pageable, pinned []byte, size, batch int) *rig {
	whole := len(pinned) - len(pinned)%(batch*2*p.Shape.Pixels())
	return &rig{pedestal: p, start: finder.NewState(p.Mean, p.Noise, nil, 0), pageable: pageable[:whole], pinned: pinned[:whole],
		rule: finder.Rule{Shape: p.Shape, Size: size, Sigma: 5, Samples: p.Samples, Largest: frame.Absent - 1, Period: 128}}
}

func (r *rig) source(pageable bool, frames int) frame.Source {
	pixels := r.pinned
	if pageable {
		pixels = r.pageable
	}
	return repeated(inMemory(r.rule.Shape, unsafeslice.As[uint16](pixels)), frames)
}

// job has one reader: staging is one thread's copy, as it is in the CUDA driver.
func (r *rig) job(pageable bool, frames int, steps ...pipeline.Step) pipeline.Job {
	ring := r.gpu.Ring()
	ring.Readers = 1
	return pipeline.Job{Source: r.source(pageable, frames), Ring: ring, Steps: steps}
}

// collect copies a result out of the ring, as a program that keeps it would.
// The memory is allocated once and then goes round. Go's own heap would hand
// pages back at times of its choosing, and runs would fault on them by chance.
func (r *rig) collect(slot *pipeline.Slot) []byte {
	data, kept := r.gpu.Result(slot).Data, &r.kept[r.collected%len(r.kept)]
	r.collected++
	if cap(*kept) < len(data) {
		*kept = make([]byte, 0, len(data)+len(data)/8)
	}
	return append(*kept, data...)
}

// run takes frames through the pipeline under a schedule, and adds their clusters to sum unless that is nil.
func (r *rig) run(ctx context.Context, c streams.Config, trace bool, sum *digest) (*timeline.Timeline, error) {
	sink := pipeline.Step{Engine: pipeline.Write, Do: func(slot *pipeline.Slot) error {
		result := r.gpu.Result(slot)
		if c.Schedule != streams.ZeroCopy {
			result.Data = r.collect(slot)
		}
		if sum != nil {
			sum.addResult(result, r.rule.Size)
		}
		return nil
	}}
	job := r.job(c.Pageable, c.Frames, append(r.gpu.Steps(), sink)...)
	if err := r.gpu.Restart(r.start, c.Graphs); err != nil {
		return nil, err
	}
	job.Options.Trace = trace
	return runInChunks(ctx, job, c.Chunk, c.Depth)
}

// check makes a rung's cold run, and another whose clusters it compares with
// the CPU's. want remembers those for each number of frames.
func (r *rig) check(ctx context.Context, rung *Rung, want map[int]digest) error {
	cold, err := r.run(ctx, rung.Config, false, nil)
	if err != nil {
		return err
	}
	var got digest
	if _, err := r.run(ctx, rung.Config, false, &got); err != nil {
		return err
	}
	if _, known := want[rung.Frames]; !known {
		if want[rung.Frames], err = r.onCPU(ctx, rung.Frames); err != nil {
			return err
		}
	}
	rung.Cold, rung.SameClusters = cold.Explain().Wall, got == want[rung.Frames]
	if !rung.SameClusters {
		return fmt.Errorf("it found %v, and the CPU %v", got, want[rung.Frames])
	}
	return nil
}

func (r *rig) onCPU(ctx context.Context, frames int) (sum digest, err error) {
	_, err = cluster.Find(ctx, r.source(true, frames), r.pedestal, cluster.SinkFunc(func(b *cluster.Batch) error {
		for i := range b.Len() {
			sum.add(b.Frame(i).Len(), b.Frame(i).Records)
		}
		return nil
	}), cluster.Options{Size: r.rule.Size, Threshold: cluster.Track, Compute: compute.Options{Device: compute.CPU}})
	return sum, err
}

// digest sums up clusters, and which frames they are in.
type digest struct {
	clusters int
	checksum uint32
}

func (d *digest) add(clusters int, records []byte) {
	d.clusters, d.checksum = d.clusters+clusters, crc32.Update(d.checksum+1, crc32.IEEETable, records)
}

func (d *digest) addResult(result finder.Result, size int) {
	data, recordBytes := result.Data, cluster.Layout{Size: size, Type: frame.Int32}.RecordBytes()
	for _, counts := range result.Counts {
		end := finder.HeaderBytes + int(counts.Clusters)*recordBytes
		d.add(int(counts.Clusters), data[finder.HeaderBytes:end])
		data = data[end:]
	}
}

func (d digest) String() string {
	return fmt.Sprintf("%d clusters with checksum %08x", d.clusters, d.checksum)
}
