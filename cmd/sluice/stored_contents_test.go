package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/photon"
)

// printContents is "contents KIND FILE", which prints what package format reads.
func printContents(ts *testscript.TestScript, _ bool, args []string) {
	say := func(text string, values ...any) { fmt.Fprintf(ts.Stdout(), text+"\n", values...) }
	checksum := func(values any) string {
		data, err := binary.Append(nil, binary.LittleEndian, values)
		ts.Check(err)
		return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data))
	}
	switch path := ts.MkAbs(args[1]); args[0] {
	case "frames":
		src, err := format.OpenFrames(path, format.FrameOptions{})
		ts.Check(err)
		defer src.Close()
		info := src.Info()
		all := frame.NewBatch(info, info.Frames)
		ts.Check(src.Read(0, all))
		var numbers []uint64
		for _, meta := range all.Meta {
			numbers = append(numbers, meta.Number)
		}
		say("%v %s %q, pixels %s\nnumbers %v", info.Shape, info.Type, info.Detector, checksum(all.Pixels), numbers)
		for _, meta := range all.Meta {
			if meta.LostPackets > 0 || len(meta.Lost) > 0 {
				say("frame %d: lost packets %d, lost pixels %v", meta.Number, meta.LostPackets, meta.Lost)
			}
		}
	case "clusters":
		reader, err := format.OpenClusters(path, format.ClusterOptions{})
		ts.Check(err)
		defer reader.Close()
		var records []byte
		var numbers []uint64
		var counts []int
		for position := range reader.Len() {
			f, err := reader.ReadFrame(position, &cluster.Batch{})
			ts.Check(err)
			records, numbers, counts = append(records, f.Records...), append(numbers, f.Number), append(counts, f.Len())
		}
		var described struct {
			Settings struct{ Sigma float64 }
			Summary  frame.Losses
		}
		info := reader.Info()
		text, err := json.Marshal(info.Description)
		ts.Check(err)
		ts.Check(json.Unmarshal(text, &described))
		say("%v on %v, records %s\nnumbers %v\ncounts %v", info.Layout, info.Shape, checksum(records), numbers, counts)
		say("sigma %v, missing frames %d", described.Settings.Sigma, described.Summary.MissingFrames)
	case "photons":
		reader, err := format.OpenPhotons(path, format.PhotonOptions{})
		ts.Check(err)
		defer reader.Close()
		var all photon.Batch
		ts.Check(photon.Copy(context.Background(), reader, &all, nil))
		var values []float64
		var numbers []uint64
		var shared []int
		for i := range all.Len() {
			numbers = append(numbers, all.Number(i))
		}
		for _, p := range all.Photons() {
			values, shared = append(values, float64(p.Frame), p.X, p.Y, p.Energy), append(shared, p.Shared)
		}
		say("%v in %s, photons %s\nnumbers %v\nshared %v", reader.Info().Shape, reader.Info().Unit, checksum(values), numbers, shared)
	case "pedestal":
		p, err := format.ReadPedestal(path)
		ts.Check(err)
		say("%v, %d darks, %d samples, mean %s, noise %s, warm noise %s", p.Shape, p.Darks, p.Samples, checksum(p.Mean), checksum(p.Noise), checksum(p.WarmNoise))
		if s := p.Stages; s != nil {
			say("darks %v, G1 %s, G2 %s", s.Darks, checksum(s.Mean[1]), checksum(s.Mean[2]))
		}
	case "histogram":
		h, err := format.ReadHistogram(path)
		ts.Check(err)
		say("%v, %d bins over %v:%v, %s, counts %s", h.Shape, h.Bins, h.Lo, h.Hi, h.Quantity, checksum(h.Counts))
		say("%d frames, %d in range, %d below, %d above, %d absent", h.Frames, h.InRange, h.Below, h.Above, h.Absent)
	case "gain":
		gain, err := format.ReadGain(path)
		ts.Check(err)
		say("%v, %s", gain.Shape, checksum(gain.Planes[0]))
	case "noise":
		noise, err := format.ReadNoiseMap(path)
		ts.Check(err)
		say("%v, %s", noise.Shape, checksum(noise.Values))
	case "mask":
		mask, err := format.ReadMask(path)
		ts.Check(err)
		say("%v, %s", mask.Shape, checksum(mask.Bad))
	default:
		ts.Fatalf("there is no kind %q", args[0])
	}
}
