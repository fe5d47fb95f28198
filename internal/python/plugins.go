package python

import "github.com/sluice-xray/sluice/internal/format/hdf5"

func init() {
	Register("offer hdf5 plugins", func(_ *Call, args struct{ Folder string }) (any, error) {
		hdf5.OfferPlugins(args.Folder)
		return nil, nil
	})
}
