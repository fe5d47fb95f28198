package aare

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/internal/format/clust"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/records"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/internal/python"
)

// These operations use a .clust file as aare does: under any name, and frame by frame.
func init() {
	python.Register("clust reader", newClustReader)
	python.Register("clust writer", newClustWriter)
	python.Register("close clust writer", func(_ *python.Call, args struct{ Writer python.Held[*clustWriter] }) (any, error) {
		return nil, args.Writer.Value.Close()
	})
}

type clustArgs struct {
	Path string
	cluster.Layout
}

func (a clustArgs) open(c *python.Call) (*records.File, error) {
	if err := a.Check(); err != nil {
		return nil, err
	}
	file, err := clust.Open(a.Path, clust.Options{Stated: a.Layout})
	if err != nil {
		return nil, err
	}
	c.Warn(file.Warnings...)
	if file.Layout != a.Layout {
		_ = file.Close()
		return nil, fmt.Errorf("%s holds clusters of %v, not %v; give its cluster_size and dtype", a.Path, file.Layout, a.Layout)
	}
	return file, nil
}

type clustReader struct{ file *records.File }

func newClustReader(c *python.Call, args clustArgs) (any, error) {
	file, err := args.open(c)
	if err != nil {
		return nil, err
	}
	r, starts := clustReader{file}, make([]int64, file.Index.Len()+1)
	for position := range starts {
		starts[position] = file.Index.Start(position)
	}
	return python.Object{"reader": python.Hold(r), "read": python.StepOf(r.read), "numbers": python.ArrayOf(append([]uint64{}, file.Index.Numbers...)), "starts": python.ArrayOf(starts)}, nil
}

// read fills into with the records of whole frames, from a position on.
func (r clustReader) read(_ *python.Step, into []byte, first uint64) (int, error) {
	for position := int(first); len(into) > 0; position++ {
		bytes := r.file.Index.Count(position) * r.file.Layout.RecordBytes()
		if err := r.file.ReadFrame(position, into[:bytes]); err != nil {
			return 0, err
		}
		into = into[bytes:]
	}
	return 0, nil
}

func (r clustReader) Close() error { return r.file.Close() }

// clustWriter passes each frame straight to the file, since aare's scripts need
// not close theirs. It starts no JSON, which aare would leave stale when it next
// writes the file, but keeps that of a file to which it appends.
type clustWriter struct {
	file    *os.File
	batch   cluster.Batch
	meta    *records.Meta
	wrote   bool
	toldCut bool
	err     error // nothing may follow a frame that is missing
}

func newClustWriter(c *python.Call, args struct {
	clustArgs
	Append bool
}) (any, error) {
	if err := args.Check(); err != nil {
		return nil, err
	}
	w, flags, bytes := &clustWriter{}, os.O_WRONLY|os.O_APPEND, int64(0)
	w.batch.Reset(args.Layout)
	stat, err := os.Stat(args.Path)
	if args.Append && !errors.Is(err, fs.ErrNotExist) {
		old, err := args.open(c)
		if err != nil {
			return nil, err
		}
		_ = old.Close()
		bytes = stat.Size()
	} else {
		flags |= os.O_CREATE | os.O_TRUNC
		if _, err := takeMeta(args.Path); err != nil {
			return nil, err
		}
	}
	if w.file, err = os.OpenFile(args.Path, flags, 0o666); err != nil {
		return nil, err
	}
	return python.Object{"writer": python.Hold(w), "write": python.StepOf(w.write), "bytes": bytes}, nil
}

// takeMeta removes the JSON beside a file that is about to change, and returns it.
func takeMeta(path string) (*records.Meta, error) {
	meta, _, err := records.ReadMeta(path)
	if meta == nil {
		return nil, err
	}
	return meta, os.Remove(output.Sidecar(path))
}

// write returns the bytes that the frame took.
func (w *clustWriter) write(s *python.Step, frameRecords []byte, number uint64) (bytes int, err error) {
	// Not on opening: in `f = ClusterFile(...)`, the last writer closes after that.
	if !w.wrote {
		w.wrote = true
		w.meta, w.err = takeMeta(w.file.Name())
	}
	if w.err != nil {
		return 0, w.err
	}
	if number > math.MaxInt32 && !w.toldCut {
		w.toldCut = true
		s.Warn(fmt.Errorf("%s: the format cuts frame numbers to 32 signed bits, so it does not keep %d", w.file.Name(), number))
	}
	layout := w.batch.Layout()
	w.batch.Reset(layout)
	copy(w.batch.Add(number, len(frameRecords)/layout.RecordBytes()).Records, frameRecords)
	if bytes, w.err = w.file.Write(w.batch.Bytes()); w.err != nil {
		// A piece of a frame would keep the earlier ones from being read.
		if stat, err := w.file.Stat(); err == nil {
			_ = w.file.Truncate(stat.Size() - int64(bytes))
		}
		return 0, w.err
	}
	if w.meta != nil {
		w.meta.Add(&w.batch)
	}
	return bytes, nil
}

// described reports whether the JSON is true of what is now at the path, which another writer may have changed.
func (w *clustWriter) described() bool {
	ours, err := w.file.Stat()
	if err != nil || w.meta == nil {
		return false
	}
	there, err := os.Stat(w.file.Name())
	return err == nil && os.SameFile(ours, there) && there.Size() == w.meta.Bytes
}

func (w *clustWriter) Close() error {
	described, err := w.described(), w.file.Close()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	if cmp.Or(err, w.err) != nil || !described {
		return err
	}
	w.meta.Summary = nil // it was of the earlier frames alone
	file, err := output.Policy{}.Create(output.Sidecar(w.file.Name()))
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := sidecar.WriteFor(file, w.meta, w.file.Name()); err != nil {
		return err
	}
	return output.Commit(file)
}
