package sls

import (
	"encoding/binary"
	"fmt"

	"github.com/sluice-xray/sluice/frame"
)

// Run describes a synthetic run of one port with uint16 pixels. A data file
// holds, for each frame, a header and then the pixels.
type Run struct {
	Detector      frame.Detector // Moench or Jungfrau
	Shape         frame.Shape
	Frames        int
	FramesPerFile int    // 0 for one file
	Scan          [3]int // the start, stop and step of a scan of the threshold, if there is one
}

// Files returns the paths of the run's files, which start with base.
func (r Run) Files(base string) (master string, data []string) {
	n := names{base: base, index: "0"}
	files := 1
	if r.FramesPerFile > 0 {
		files = max(1, ceilDiv(r.Frames, r.FramesPerFile))
	}
	for f := range files {
		data = append(data, n.data(0, f))
	}
	return n.master(".json"), data
}

const masterTemplate = `{
    "Version": 7.2,
    "Timestamp": "Thu Jan  1 00:00:00 1970",
    "Detector Type": %q,
    "Timing Mode": "auto",
    "Geometry": {
        "x": 1,
        "y": 1
    },
    "Image Size in bytes": %d,
    "Pixels": {
        "x": %d,
        "y": %d
    },
    "Max Frames Per File": %d,
    "Frame Discard Policy": "nodiscard",
    "Frame Padding": 1,
    "Scan Parameters": %[7]q,
    "Total Frames": %[6]d,
    "Receiver Roi": {
        "xmin": 4294967295,
        "xmax": 4294967295,
        "ymin": 4294967295,
        "ymax": 4294967295
    },
    "Exptime": "10us",
    "Period": "1ms",
    "Number of UDP Interfaces": 1,
    "Number of rows": %[4]d,
    "Frames in File": %[6]d
}
`

// Master returns the text of the master, in format 7.2. It depends on r alone.
func (r Run) Master() []byte {
	name, _ := r.kind()
	scan := "[disabled]"
	if r.Scan != [3]int{} {
		scan = fmt.Sprintf("[enabled\ndac vthreshold\nstart %d\nstop %d\nstep %d\nsettleTime 100us\n]", r.Scan[0], r.Scan[1], r.Scan[2])
	}
	return fmt.Appendf(nil, masterTemplate, name, 2*r.Shape.Pixels(), r.Shape.Cols, r.Shape.Rows, r.FramesPerFile, r.Frames, scan)
}

// AppendHeader appends the header of a complete frame. The receiver numbers
// frames from 1.
func (r Run) AppendHeader(dst []byte, number uint64) []byte {
	_, packetSize := r.kind()
	packets := ceilDiv(2*r.Shape.Pixels(), packetSize)
	var h header
	binary.LittleEndian.PutUint64(h[:], number)
	binary.LittleEndian.PutUint32(h[atPackets:], uint32(packets))
	h[atDetector], h[atVersion] = byte(Code(r.Detector)), 2
	for p := range min(packets, maskBits) {
		h[atMask+p/8] |= 1 << (p % 8)
	}
	return append(dst, h[:]...)
}

func (r Run) kind() (name string, packetSize int) {
	switch r.Detector {
	case frame.Moench:
		return "Moench", moenchPacket
	case frame.Jungfrau:
		return "Jungfrau", jungfrauPacket
	}
	panic(fmt.Sprintf("sls: cannot write a run of the detector %q", r.Detector))
}
