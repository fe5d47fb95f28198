package shard

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice-xray/sluice/compute"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/job/convert"
)

// describeFrames accepts only what a batch job wrote, since other frames do not say what they were made from.
func (p *part) describeFrames() error {
	fields, err := readSidecar(p.path)
	if err != nil || string(fields["kind"]) != `"frames"` || fields["settings"] == nil {
		return p.errKind()
	}
	src, err := format.OpenFrames(p.path, format.FrameOptions{})
	if err != nil {
		return err
	}
	defer src.Close()
	p.frames = src.Info()
	p.layout = fmt.Sprintf("%v %s frames", p.frames.Shape, p.frames.Type)
	if len(p.frames.Warnings) > 0 {
		return p.frames.Warnings[0]
	}
	return p.parseSettings(fields["settings"], p.frames.Frames)
}

// following joins the experiment of a part that starts a further run to that of the runs before it.
// A rotation that the options state goes on through all runs, as it does in one command.
func (p *part) following(before frame.Experiment) frame.Experiment {
	next, rotation := p.frames.Experiment, before.Rotation
	if p.settings["rotation_increment"] == nil {
		return before.Then(next)
	}
	before.Rotation, next.Rotation = frame.Rotation{}, frame.Rotation{}
	both := before.Then(next)
	both.Rotation = rotation
	return both
}

// MergeFrames writes the parts' frames one after another.
func (s *Set) MergeFrames(ctx context.Context, path string, o format.CreateOptions, progress func(frames int) func(done int)) error {
	info := s.parts[0].frames
	info.Details = maps.Clone(info.Details)
	for i, p := range s.parts[1:] {
		if !slices.Equal(p.data, s.parts[i].data) {
			info.Starts, info.Experiment = append(info.Starts, info.Frames), p.following(info.Experiment)
		}
		info.Frames, info.Fields = info.Frames+p.frames.Frames, info.Fields&p.frames.Fields
		if !slices.Equal(p.frames.Validity.Flags, info.Validity.Flags) {
			info.Validity.Flags = nil // a stage has marked those pixels in each frame
		}
		maps.DeleteFunc(info.Details, func(key string, value any) bool { return !reflect.DeepEqual(value, p.frames.Details[key]) })
	}
	// As energy would have done, had it written this file itself.
	asked := s.parts[0].settings["compress"]
	o.Compress = format.CanCompress(path) && (asked == true || asked == nil && info.Converted)
	out, err := format.CreateFrames(path, info, o)
	if err != nil {
		return err
	}
	defer out.Close()
	advance, before := progress(info.Frames), 0
	for _, p := range s.parts {
		src, err := format.OpenFrames(p.path, format.FrameOptions{})
		if err != nil {
			return err
		}
		_, _, err = convert.Frames(ctx, src, out, compute.Options{Progress: func(done int) { advance(before + done) }})
		_ = src.Close()
		if err != nil {
			return err
		}
		before += p.frames.Frames
	}
	s.Warnings = append(s.Warnings, out.Warnings()...)
	out.SetSettings(s.Settings())
	return out.Commit()
}
