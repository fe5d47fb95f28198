package python

import (
	"encoding/json"

	"github.com/sluice-xray/sluice/format"
	"github.com/sluice-xray/sluice/internal/format/photonlist"
	"github.com/sluice-xray/sluice/photon"
)

func init() { Register("read photons", readPhotons) }

// photonRows is an argument: a structured array of photons, or None. Each run of rows with one number is a frame.
type photonRows struct{ photon.Source }

func (p *photonRows) UnmarshalJSON(text []byte) (err error) {
	var rows Array[uint8]
	if err := json.Unmarshal(text, &rows); err != nil || rows.Shape == nil {
		return err
	}
	p.Source, err = photonlist.New("the array of photons", photonlist.Memory(rows.Values), nil)
	return err
}

// gatherPhotons returns what adds photons to a structured array that may get so many.
func gatherPhotons(array *Block) func(photons []photon.Photon, most int) error {
	return func(photons []photon.Photon, most int) error {
		into, err := array.extend(len(photons)*photonlist.RowBytes, most*photonlist.RowBytes)
		if err == nil {
			photonlist.AppendRows(into[:0], photons)
		}
		return err
	}
}

func readPhotons(c *Call, args struct{ Path string }) (any, error) {
	file, err := format.OpenPhotons(args.Path, format.PhotonOptions{})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	c.Warn(file.Info().Warnings...)
	array := c.NewBlock("the array of photons")
	add := gatherPhotons(array)
	sink := photon.SinkFunc(func(b *photon.Batch) error { return add(b.Photons(), int(file.Info().Photons)) })
	return Object{"rows": array}, photon.Copy(c, file, sink, c.Progress("reading", file.Len()))
}
