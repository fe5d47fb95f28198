package npy

import "fmt"

// OpenRecords opens a structured array of any shape as a Table of its records, in row-major order.
func OpenRecords(path string) (t *Table, shape []int, err error) {
	file, h, err := openFile(path)
	if err != nil {
		return nil, nil, err
	}
	if !h.structured || h.itemBytes == 0 || h.fortran && len(h.shape) > 1 {
		file.Close()
		return nil, nil, fmt.Errorf("%s: its array of shape %s is not a structured one in C order", path, tuple(h.shape))
	}
	records, _ := product(1, h.shape) // it fits, as the file holds them
	shape, h.shape = h.shape, []int{records}
	return &Table{file: file, header: h}, shape, nil
}
