package format

import (
	"context"
	"fmt"

	"github.com/sluice-xray/sluice/internal/format/sumfile"
	"github.com/sluice-xray/sluice/sum"
)

// WriteSums writes the sums of a result, or their means, as a .npy, HDF5 or TIFF file.
func WriteSums(ctx context.Context, path string, r *sum.Result, mean bool, o CreateOptions) error {
	if err := r.Check(); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	w, err := sumfile.Create(path, o.policy())
	if err != nil {
		return err
	}
	defer w.Close()
	return sumfile.Outputs{Sums: w}.Commit(ctx, sumfile.Facts{Mean: mean}, r)
}

// ReadSums returns exactly the result that a file of sums or means was made of.
func ReadSums(path string) (*sum.Result, error) {
	r, _, err := sumfile.Read(path)
	return r, err
}
