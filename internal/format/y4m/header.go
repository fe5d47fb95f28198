// Package y4m reads and writes YUV4MPEG2, the bare video that ffmpeg passes
// through pipes. Of colour video it reads the brightness only.
//
// A line of tags describes the video. Then each frame is a line that starts
// with FRAME, and its planes; samples of more than 8 bits are little-endian.
package y4m

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/base/words"
)

const (
	magic     = "YUV4MPEG2"
	frameMark = "FRAME"
	maxLine   = 4096
)

// passedTags say how to show the video. They travel in Info.Details.
var passedTags = []struct {
	letter     byte
	key, usual string
	valid      *regexp.Regexp
}{
	{'F', "frame_rate", "25:1", regexp.MustCompile(`^\d{1,9}:\d{1,9}$`)},
	{'I', "interlacing", "p", regexp.MustCompile(`^[ptb?]$`)},
	{'A', "pixel_aspect", "1:1", regexp.MustCompile(`^\d{1,9}:\d{1,9}$`)},
}

var colourSpace = regexp.MustCompile(`^(mono|411|420|422|444)(?:jpeg|mpeg2|paldv|(alpha)|p?(9|1[0-6]))?$`)

// header describes a video, but not its length.
type header struct {
	info        frame.Info
	bytes       int
	colourBytes int // after each frame's brightness
}

// readLine returns io.EOF at the end, and io.ErrUnexpectedEOF within a line.
func readLine(r *bufio.Reader, mark string) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	rest, marked := bytes.CutPrefix(line, []byte(mark))
	switch {
	case errors.Is(err, io.EOF) && len(line) > 0 && (marked || strings.HasPrefix(mark, string(line))):
		return nil, io.ErrUnexpectedEOF
	case len(line) == 0:
		return nil, err
	case !marked || len(rest) > 0 && rest[0] != ' ' && rest[0] != '\n':
		return nil, fmt.Errorf("%w: it has %q where Y4M has %s", frame.ErrCorrupt, line[:min(len(line), len(mark)+1)], mark)
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, fmt.Errorf("%w: its line of %s tags is past the limit of %d bytes", frame.ErrCorrupt, mark, maxLine)
	}
	return line, err
}

func isCut(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

func readHeader(name string, r *bufio.Reader) (h header, err error) {
	line, err := readLine(r, magic)
	switch {
	case errors.Is(err, io.EOF):
		return h, fmt.Errorf("%s: it is empty, so whatever was to write it may have failed", name)
	case isCut(err):
		return h, fmt.Errorf("%s: %w: it ends within its header", name, frame.ErrCorrupt)
	case err != nil:
		return h, fmt.Errorf("%s: %w; ffmpeg writes Y4M with -f yuv4mpegpipe", name, err)
	}
	tags := map[byte]string{}
	for _, tag := range strings.Fields(string(line))[1:] {
		tags[tag[0]] = tag[1:]
	}
	cols, colsErr := strconv.Atoi(tags['W'])
	rows, rowsErr := strconv.Atoi(tags['H'])
	if colsErr != nil || rowsErr != nil {
		return h, fmt.Errorf("%s: %w: its header gives the width as %q and the height as %q", name, frame.ErrCorrupt, tags['W'], tags['H'])
	}
	h.bytes, h.info = len(line), frame.Info{Name: name, Format: "y4m", Shape: frame.Shape{Rows: rows, Cols: cols}, Details: map[string]any{}}
	for _, tag := range passedTags {
		if tag.valid.MatchString(tags[tag.letter]) {
			h.info.Details[tag.key] = tags[tag.letter]
		}
	}
	err = h.info.Shape.Check()
	if err == nil {
		err = h.setColourSpace(cmp.Or(tags['C'], "420jpeg"))
	}
	if err != nil {
		return h, fmt.Errorf("%s: %w", name, err)
	}
	return h, nil
}

func (h *header) setColourSpace(name string) error {
	match := colourSpace.FindStringSubmatch(name)
	if match == nil {
		return fmt.Errorf("the colour space %q is not supported; have ffmpeg write -pix_fmt gray", name)
	}
	sampling, alpha, bits := match[1], match[2], match[3]
	h.info.Type = frame.Uint8
	if bits != "" {
		h.info.Type = frame.Uint16
	}
	if sampling == "mono" {
		return nil
	}
	shape := h.info.Shape
	shared := map[string]frame.Shape{"411": {Rows: 1, Cols: 4}, "420": {Rows: 2, Cols: 2}, "422": {Rows: 1, Cols: 2}, "444": {Rows: 1, Cols: 1}}[sampling]
	h.colourBytes = 2 * ((shape.Rows + shared.Rows - 1) / shared.Rows) * ((shape.Cols + shared.Cols - 1) / shared.Cols) * h.info.Type.Size()
	if alpha != "" {
		h.colourBytes += h.info.FrameBytes()
	}
	h.info.Warnings = []error{fmt.Errorf("%s: it is colour video (%s), and only its brightness is read", h.info.Name, name)}
	return nil
}

// frameError names the frame at which reading failed.
func (h *header) frameError(position int, err error) error {
	return fmt.Errorf("%s: frame %d: %w", h.info.Name, position, err)
}

// cutAfter returns info for a video that ends in mid-frame.
func cutAfter(info frame.Info, frames int) frame.Info {
	warning := fmt.Errorf("%s: cut in mid-frame; the bytes after its %s are left out", info.Name, words.Count(frames, "whole frame"))
	info.Skipped, info.Warnings = 1, append(info.Warnings[:len(info.Warnings):len(info.Warnings)], warning)
	return info
}
