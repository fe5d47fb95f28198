package hdf5

import (
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-xray/sluice/internal/format/bitshuffle"
)

const (
	bitshuffleID = 32008

	// The bitshuffle filter's choices of compression.
	bitshufflePlain = 0
	bitshuffleLZ4   = 2
)

// filter is one step of a dataset's compression.
type filter struct {
	id         int
	name       string
	parameters []uint32
}

// bitshuffleSettings names the parameters that follow the filter's version.
type bitshuffleSettings struct{ elementBytes, blockElements, compression int }

func parseBitshuffle(parameters []uint32) bitshuffleSettings {
	var padded [5]uint32
	copy(padded[:], parameters)
	return bitshuffleSettings{int(padded[2]), int(padded[3]), int(padded[4])}
}

// filters returns the filters of a creation list, and fails if one cannot be undone.
func (s *session) filters(list id) []filter {
	var filters []filter
	for i := range s.do("H5Pget_nfilters", list) {
		parameters, name := make([]uint32, 16), make([]byte, 64)
		count := len(parameters)
		number := s.do("H5Pget_filter2", list, uintptr(i), ref(s, new(uint32)), ref(s, &count), first(s, parameters),
			uintptr(len(name)), first(s, name), ref(s, new(uint32)))
		f := filter{number, unix.ByteSliceToString(name), parameters[:min(count, len(parameters))]}
		if c := parseBitshuffle(f.parameters).compression; f.id == bitshuffleID && c != bitshufflePlain && c != bitshuffleLZ4 {
			s.fail(fmt.Errorf("bitshuffle is read with LZ4 or without compression, and this has compression %d (3 is Zstandard)", c))
		}
		if s.err == nil && f.id != bitshuffleID && !s.hasFilter(f.id) {
			s.fail(fmt.Errorf("libhdf5 lacks filter %d (%s): set HDF5_PLUGIN_PATH to a folder with its plugin", f.id, f.name))
		}
		filters = append(filters, f)
	}
	return filters
}

var offeredPlugins atomic.Pointer[string]

// OfferPlugins names one more folder to search for a filter that is lacking. It does not load libhdf5.
func OfferPlugins(folder string) { offeredPlugins.Store(&folder) }

func (s *session) hasFilter(number int) bool {
	if int32(s.try("H5Zfilter_avail", uintptr(number))) > 0 {
		return true
	}
	// It goes first, since some versions end their search at a folder that does not exist.
	folder := offeredPlugins.Swap(nil)
	return folder != nil && s.do("H5PLprepend", s.cString(*folder)) >= 0 && s.hasFilter(number)
}

// filterClass is an H5Z_class2_t.
type filterClass struct {
	version, id int32
	_, decodes  uint32 // whether it encodes, and decodes
	name        *byte
	_, _, apply uintptr // can_apply, set_local and filter
}

// bitshuffleName is global because libhdf5 keeps the pointer.
var bitshuffleName = []byte("bitshuffle\x00")

// registerBitshuffle waits until a read needs it, and leaves another's filter
// alone: the library may be shared after all, and ours serves only our own reads.
func (s *session) registerBitshuffle() {
	if int32(s.try("H5Zget_filter_info", bitshuffleID, ref(s, new(uint32)))) >= 0 {
		return
	}
	s.do("H5Zregister", ref(s, &filterClass{
		version: 1, id: bitshuffleID, decodes: 1, name: &bitshuffleName[0], apply: library.onBitshuffle,
	}))
}

var filterDecoder bitshuffle.Decoder

// onBitshuffle is an H5Z_func_t: it replaces *buffer with its decoded form and
// returns the new length, or 0 on failure.
func onBitshuffle(flags uint32, count uintptr, parameters *uint32, length uintptr, capacity, buffer *uintptr) uintptr {
	const reverse = 0x100
	s := &current
	if flags&reverse == 0 || s.reading == nil {
		return 0
	}
	chunk := unsafe.Slice(cPointer[byte](*buffer), length)
	decoded, size, err := s.decodeBitshuffle(chunk, parseBitshuffle(unsafe.Slice(parameters, count)))
	if err != nil {
		s.try("H5free_memory", decoded)
		s.fail(libraryError(err.Error()))
		return 0
	}
	s.try("H5free_memory", *buffer)
	*buffer, *capacity = decoded, uintptr(size)
	return uintptr(size)
}

func (s *session) decodeBitshuffle(chunk []byte, settings bitshuffleSettings) (decoded uintptr, size int, err error) {
	size = len(chunk)
	if settings.compression == bitshuffleLZ4 {
		if size, err = bitshuffle.DecodedSize(chunk); err != nil {
			return 0, 0, err
		}
	}
	// libhdf5 takes a whole chunk from the result without looking at its size.
	if !slices.Contains(s.reading.chunkSizes, size) {
		return 0, 0, fmt.Errorf("a bitshuffle chunk holds %d bytes, which is not the size of the dataset's chunks", size)
	}
	decoded = s.try("H5allocate_memory", uintptr(slices.Max(s.reading.chunkSizes)), 0)
	if decoded == 0 {
		return 0, 0, fmt.Errorf("no memory for a chunk of %d bytes", size)
	}
	dst := unsafe.Slice(cPointer[byte](decoded), size)
	if settings.compression == bitshuffleLZ4 {
		return decoded, size, filterDecoder.DecodeLZ4(dst, chunk, settings.elementBytes)
	}
	return decoded, size, filterDecoder.DecodePlain(dst, chunk, settings.elementBytes, settings.blockElements)
}
