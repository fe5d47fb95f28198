package y4m

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/testenv"
)

func readFile(t *testing.T, video string) (string, frame.Info, error) {
	src, err := Open(testenv.TempFile(t, "video", []byte(video)))
	if err != nil {
		return "", frame.Info{}, err
	}
	defer src.Close()
	all := frame.NewBatch(src.Info(), src.Info().Frames)
	err = src.Read(0, all)
	return string(all.Pixels), src.Info(), err
}

func readPipe(t *testing.T, video string) (pixels string, _ frame.Info, _ error) {
	pipe, err := OpenPipe("video", iotest.HalfReader(strings.NewReader(video)), 0, math.MaxInt)
	if err != nil {
		return "", frame.Info{}, err
	}
	defer pipe.Close()
	for first := 0; ; {
		count, err := pipe.Await(t.Context(), first, 2)
		if count == 0 {
			return pixels, pipe.Outcome(), err
		}
		batch := frame.NewBatch(pipe.Info(), count)
		testenv.Check(t, pipe.Read(first, batch))
		pixels, first = pixels+string(batch.Pixels), first+count
		pipe.Release(first)
	}
}

var readers = map[string]func(*testing.T, string) (string, frame.Info, error){"file": readFile, "pipe": readPipe}

func TestCutAnywhere(t *testing.T) {
	const head, one, two = "YUV4MPEG2 W3 H1 XNOTE=a\n", "FRAME\nabcUUVV", "FRAME Ip\nd\nfUUVV"
	for name, read := range readers {
		for size := len(head); size <= len(head+one+two); size++ {
			want, whole := "", len(head)
			if size >= len(head+one) {
				want, whole = "abc", len(head+one)
			}
			if size == len(head+one+two) {
				want, whole = "abcd\nf", size
			}
			cut := min(1, size-whole)
			got, info, err := read(t, (head + one + two)[:size])
			if err != nil || got != want || info.Frames != len(want)/3 || info.Skipped != cut || len(info.Warnings) != 1+cut {
				t.Errorf("%s of %d bytes: %q, %+v, %v", name, size, got, info, err)
			}
		}
	}
}

func TestBadVideo(t *testing.T) {
	const head = "YUV4MPEG2 W2 H1 Cmono\n"
	for video, want := range map[string]string{
		"":                                       "it is empty",
		"YUV4MPEG2 W2":                           "ends within its header",
		"\x00\x00\x00 ftypisom":                  "where Y4M has YUV4MPEG2",
		"YUV4MPEG2 W2\n":                         `the height as ""`,
		"YUV4MPEG2 W0 H1\n":                      "has no pixels",
		"YUV4MPEG2 W99999 H99999\n":              "past the limit",
		"YUV4MPEG2 W2 H1 Crgb\n":                 `colour space "rgb"`,
		head + "FRAME\nabcFRAME\nde":             `frame 1: damaged file: it has "cFRAME"`,
		head + "FRAME\r\nab":                     `frame 0: damaged file: it has "FRAME\r"`,
		head + "FRAME\nab" + head:                "frame 1: damaged file",
		head[:10] + strings.Repeat("X", maxLine): "past the limit of 4096 bytes",
	} {
		for _, read := range readers {
			_, _, err := read(t, video)
			testenv.WantError(t, err, want, "video: ")
		}
	}
}

func TestWriterPassesOnlyValidTags(t *testing.T) {
	var video bytes.Buffer
	info := frame.Info{Shape: frame.Shape{Rows: 1, Cols: 2}, Type: frame.Uint16, Details: map[string]any{"frame_rate": "60:1", "pixel_aspect": "1:1\nFRAME"}}
	w, err := NewWriter(&video, info)
	if err == nil {
		err = w.Write(frame.Batch{Pixels: []byte("abcdefgh"), Meta: make([]frame.Meta, 2)})
	}
	if want := "YUV4MPEG2 W2 H1 F60:1 Ip A1:1 Cmono16 XCOLORRANGE=FULL\nFRAME\nabcdFRAME\nefgh"; err != nil || video.String() != want {
		t.Errorf("wrote %q, %v", video.String(), err)
	}
	info.Type = frame.Float32
	if _, err := NewWriter(&video, info); err == nil {
		t.Error("float32 is accepted")
	}
}

func FuzzFileAndPipeAgree(f *testing.F) {
	f.Add("YUV4MPEG2 W2 H1 F25:1 Cmono\nFRAME\nabFRAME Ip\ncdFRA")
	f.Add("YUV4MPEG2 W1 H1 C420p10\nFRAME\nabcdef")
	f.Fuzz(func(t *testing.T, video string) {
		fromFile, info, err := readFile(t, video)
		// A pipe cannot know its length, so it would allocate a frame of any size that is claimed.
		if err != nil || info.FrameBytes() > 1<<16 {
			return
		}
		fromPipe, piped, err := readPipe(t, video)
		if err != nil || fromPipe != fromFile || piped.Skipped != info.Skipped {
			t.Fatalf("the file gives %q, and the pipe %q: %v", fromFile, fromPipe, err)
		}
	})
}
