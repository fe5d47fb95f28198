package h5

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/hdf5"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func needLibrary(t testing.TB) {
	t.Helper()
	if err := hdf5.Load(); errors.Is(err, hdf5.ErrNoLibrary) && os.Getenv("SLUICE_REQUIRE_HDF5") != "1" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func noise(seed int, into []byte) []byte {
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(into)
	return into
}

func readAll(t testing.TB, path string, o Options) (frame.Info, frame.Batch) {
	t.Helper()
	source, err := Open(path, o)
	testenv.Check(t, err)
	batch := frame.NewBatch(source.Info(), source.Info().Frames)
	testenv.Check(t, source.Read(0, batch))
	meta := make([]frame.Meta, batch.Len())
	testenv.Check(t, source.(frame.MetaReader).ReadMeta(0, meta))
	if !slices.EqualFunc(meta, batch.Meta, func(a, b frame.Meta) bool { return sameMeta(a, b) && a.Header == b.Header }) {
		t.Errorf("without their pixels the frames are %v, and with them %v", meta, batch.Meta)
	}
	testenv.Check(t, source.Close())
	return source.Info(), batch
}
