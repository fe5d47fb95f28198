package y4m

import "testing"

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
