package parquet

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
)

// entropyCodec is zstd that entropy-codes a page even if nothing in it repeats.
// The library's codec stores such a page as it is, and noise never repeats.
type entropyCodec struct{ parquetzstd.Codec }

func newEncoder(more ...zstd.EOption) (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, append(more, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))...)
}

var entropyEncoder = sync.OnceValues(func() (*zstd.Encoder, error) { return newEncoder() })

func (*entropyCodec) Encode(dst, src []byte) ([]byte, error) {
	encoder, err := entropyEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(src, dst[:0]), nil
}

// planeCodec is entropyCodec for doubles that are split into 8 planes of bytes. It ends
// a block of zstd with each plane, so that each gets a Huffman table of its own.
type planeCodec struct{ entropyCodec }

var planeEncoders sync.Pool

func (c *planeCodec) Encode(dst, src []byte) (_ []byte, err error) {
	const planes, leastPlane = 8, 64
	if len(src) < planes*leastPlane || len(src)%planes != 0 {
		return c.entropyCodec.Encode(dst, src)
	}
	encoder, pooled := planeEncoders.Get().(*zstd.Encoder)
	if !pooled {
		if encoder, err = newEncoder(zstd.WithEncoderConcurrency(1)); err != nil {
			return nil, err
		}
	}
	defer planeEncoders.Put(encoder)
	out := bytes.NewBuffer(dst[:0])
	encoder.ResetContentSize(out, int64(len(src)))
	for plane := range slices.Chunk(src, len(src)/planes) {
		_, err := encoder.Write(plane)
		if err := cmp.Or(err, encoder.Flush()); err != nil {
			return nil, err
		}
	}
	err = encoder.Close()
	return out.Bytes(), err
}
