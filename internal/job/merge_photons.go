package job

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice-xray/sluice/cluster"
	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/base/words"
	"github.com/sluice-xray/sluice/internal/job/convert"
	"github.com/sluice-xray/sluice/photon"
)

// photonPart is what a merged list keeps of one that went into it.
type photonPart struct {
	Path     string          `json:"path"`
	Frames   int             `json:"frames"`
	Photons  int64           `json:"photons"`
	Settings any             `json:"settings,omitempty"`
	Summary  any             `json:"summary,omitempty"`
	CutShort json.RawMessage `json:"cut_short,omitempty"`
}

// photonsOutcome is the summary in a merged list.
type photonsOutcome struct {
	convert.PhotonTotals
	PileUp *cluster.PileUp `json:"pile_up,omitempty"` // nil if a part cannot tell
}

func (o *photonsOutcome) add(t convert.PhotonTotals, p *cluster.PileUp) {
	if o.PileUp == nil || p == nil {
		o.PileUp = nil
	} else {
		o.PileUp = new(o.PileUp.Joined(o.Frames, *p, t.Frames))
	}
	o.Frames, o.Photons, o.Overlapped = o.Frames+t.Frames, o.Photons+t.Photons, o.Overlapped+t.Overlapped
}

// mergePhotons writes the frames of whole lists one after another.
func (m *Merge) mergePhotons(ctx context.Context, r *run, paths []string) (Report, error) {
	lists, err := r.openAllPhotons(paths, format.PhotonOptions{}, stated(Shape{}))
	if err != nil {
		return nil, err
	}
	if err := lists.checkNoCopies(); err != nil {
		return nil, err
	}
	r.warnOfOtherSettings(lists.all)
	whole := lists.joined(len(paths))
	out, err := format.CreatePhotons(m.Output, whole.PhotonFacts, r.createOptions())
	if err != nil {
		return nil, err
	}
	r.keep(out)
	all := photonsOutcome{PileUp: new(cluster.PileUp)}
	var parts []photonPart
	advance := r.env.Progress("merging", whole.frames)
	for _, list := range lists.all {
		t, err := convert.Photons(ctx, photon.OnSensor(list, whole.sensor), out, func(done int) { advance(all.Frames + done) })
		if err != nil {
			return nil, err
		}
		all.add(t, list.Source.(*format.PhotonReader).PileUp(whole.sensor, t.Overlapped))
		parts = append(parts, photonPart{list.Name(), t.Frames, t.Photons, list.info.Settings, list.info.Summary, list.info.CutShort})
	}
	d := format.Description{Shape: whole.sensor, Settings: map[string]any{"merged_from": parts}, Summary: all}
	return mergedPhotons{mergeReport{m.Output, format.Photons, paths}, all}, out.Commit(d)
}

// checkNoCopies refuses two lists that start with the same photons, as one run in two formats does. A list has no fingerprint of its frames.
func (l *photonLists) checkNoCopies() error {
	const telling = 8 // photons, which two runs cannot have in common by chance
	seen := map[[telling][2]float64]string{}
	var b photon.Batch
	for _, list := range l.all {
		var places [telling][2]float64
		count := 0
		for position := 0; position < list.Len() && count < telling; position += b.Len() {
			if err := list.Read(position, list.Len(), &b); err != nil {
				return err
			}
			for _, p := range b.Photons()[:min(telling-count, len(b.Photons()))] {
				places[count], count = [2]float64{p.X, p.Y}, count+1
			}
		}
		if other, twice := seen[places]; twice && count == telling {
			return fmt.Errorf("%s and %s start with the same photons, which would be counted twice", other, list.Name())
		}
		seen[places] = list.Name()
	}
	return nil
}

// warnOfOtherSettings names the first setting in which lists differ. Their photons are still true, so they merge.
func (r *run) warnOfOtherSettings(lists []photonList) {
	choices := func(list photonList) map[string]any {
		var s struct {
			Lone    bool
			Gain    string
			Tables  struct{ Method string }
			Windows []struct{ Energy string }
			Parts   []any `json:"merged_from"`
		}
		for _, part := range []any{list.info.Settings, list.info.Summary} {
			text, _ := part.(json.RawMessage)
			_ = json.Unmarshal(text, &s)
		}
		if s.Parts != nil || list.info.Summary == nil {
			return nil // it does not say
		}
		return map[string]any{"lone": s.Lone, "gain": s.Gain, "method": s.Tables.Method, "energy": s.Windows}
	}
	first := choices(lists[0])
	for _, list := range lists[1:] {
		own := choices(list)
		for _, name := range slices.Sorted(maps.Keys(own)) {
			if first != nil && !reflect.DeepEqual(own[name], first[name]) {
				r.warnf("%s and %s were made with different values of %w", lists[0].Name(), list.Name(), named(name))
				return
			}
		}
	}
}

type mergedPhotons struct {
	mergeReport
	photonsOutcome
}

func (r mergedPhotons) WriteText(w io.Writer) {
	fmt.Fprintf(w, "Merged %s: %s in %s.\n", words.Count(len(r.Parts), "part"), words.CountOf(r.Photons, "photon"), words.CountOf(r.Frames, "frame"))
	if p := r.PileUp; p != nil {
		fmt.Fprintf(w, "%s.\n", fluxText(p.Flux, p.Overlapped))
	}
	WriteWritten(w, r.Output)
}
