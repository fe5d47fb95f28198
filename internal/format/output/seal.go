package output

import (
	"hash/crc32"
	"io"
	"os"
)

// Seal ties a description to the very file that it was written with.
type Seal struct {
	Bytes int64 `json:"bytes"`
	// Sample is the CRC-32 of sampleBlocks evenly spaced blocks, from the first
	// to the last, or of all the file if that is no more. So it is quick for any size.
	Sample uint32 `json:"sample_crc32"`
	// Whole is the CRC-32 of all the file, where a sample may well meet only zeros.
	Whole *uint32 `json:"crc32,omitempty"`
}

const (
	sampleBlocks     = 16
	sampleBlockBytes = 16 << 10
)

// Seal returns that of a file whose contents are complete.
func (f *File) Seal(whole bool) (Seal, error) {
	if f.hasFailed() {
		return Seal{}, nil
	}
	s, err := sealOf(f.handle, whole)
	return s, f.failure(err)
}

// SealOf returns the seal that the file at path would get.
func SealOf(path string, whole bool) (Seal, error) {
	file, err := os.Open(path)
	if err != nil {
		return Seal{}, err
	}
	defer file.Close()
	return sealOf(file, whole)
}

// Matches compares what both seals have.
func (s Seal) Matches(other Seal) bool {
	return s.Bytes == other.Bytes && s.Sample == other.Sample && (s.Whole == nil || other.Whole == nil || *s.Whole == *other.Whole)
}

func sealOf(file Handle, whole bool) (s Seal, err error) {
	info, err := file.Stat()
	if err != nil {
		return s, err
	}
	s.Bytes = info.Size()
	if whole {
		crc, err := checksum(0, file, 0, s.Bytes)
		if s.Whole = &crc; err != nil {
			return s, err
		}
	}
	if s.Bytes <= sampleBlocks*sampleBlockBytes {
		s.Sample, err = checksum(0, file, 0, s.Bytes)
		return s, err
	}
	for block := int64(0); block < sampleBlocks && err == nil; block++ {
		s.Sample, err = checksum(s.Sample, file, (s.Bytes-sampleBlockBytes)*block/(sampleBlocks-1), sampleBlockBytes)
	}
	return s, err
}

// checksum adds a stretch of a file to a CRC-32.
func checksum(crc uint32, file io.ReaderAt, offset, bytes int64) (uint32, error) {
	buffer := make([]byte, min(bytes, 256<<10))
	for end := offset + bytes; offset < end; offset += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), end-offset)]
		if _, err := file.ReadAt(buffer, offset); err != nil {
			return 0, err
		}
		crc = crc32.Update(crc, crc32.IEEETable, buffer)
	}
	return crc, nil
}
