package parquet

import (
	"sync"

	"github.com/klauspost/compress/zstd"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
)

// entropyCodec is zstd that entropy-codes a page even if nothing in it repeats.
// The library's codec stores such a page as it is, and noise never repeats.
type entropyCodec struct{ parquetzstd.Codec }

var entropyEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
})

func (*entropyCodec) Encode(dst, src []byte) ([]byte, error) {
	encoder, err := entropyEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(src, dst[:0]), nil
}
