package format

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/sluice-xray/sluice/frame"
	"github.com/sluice-xray/sluice/internal/format/csvtext"
	"github.com/sluice-xray/sluice/internal/format/output"
	"github.com/sluice-xray/sluice/internal/format/sidecar"
	"github.com/sluice-xray/sluice/profile"
)

// storedProfile is the JSON beside a profile's CSV.
type storedProfile struct {
	sidecar.Header
	*profile.Profile
	Settings any `json:"settings,omitempty"`
}

// ProfileWriter writes a profile as a CSV file, with a JSON beside it.
type ProfileWriter struct{ table, description *output.File }

// CreateProfile starts a .csv file. Defer Close.
func CreateProfile(path string, o CreateOptions) (*ProfileWriter, error) {
	if err := output.CheckName(path, "a profile", ".csv"); err != nil {
		return nil, err
	}
	table, err := o.policy().Create(path)
	if err != nil {
		return nil, err
	}
	description, err := table.Sidecar()
	if err != nil {
		table.Discard()
		return nil, err
	}
	return &ProfileWriter{table, description}, nil
}

// Close removes the files unless they were committed.
func (w *ProfileWriter) Close() error {
	w.table.Discard()
	w.description.Discard()
	return nil
}

// Commit writes the profile, and names the files. The settings go into the JSON.
func (w *ProfileWriter) Commit(p *profile.Profile, settings any) error {
	if err := writeProfileTable(w.table, p); err != nil {
		return err
	}
	if err := sidecar.Write(w.description, storedProfile{sidecar.HeaderOf("profile"), p, settings}, w.table); err != nil {
		return err
	}
	return output.Commit(w.description, w.table)
}

type profileColumn struct {
	name   string
	values []float64
}

// profileColumns returns those of one projection, after those of its group.
func profileColumns(p *profile.Profile, one *profile.Projection) []profileColumn {
	positions, losses := make([]float64, p.Bins.Count), make([]float64, p.Bins.Count)
	for i := range positions {
		positions[i] = p.Bins.Centre(i)
		losses[i] = p.Loss(positions[i])
	}
	columns := []profileColumn{{"position", positions}, {"counts", one.Counts}, {"error", one.Errors}, {"photons", one.Raw}}
	if p.Dispersion != 0 {
		columns = append(columns, profileColumn{"energy_loss", losses})
	}
	if p.Transfer == nil {
		return columns
	}
	t := one.Transfer
	if t == nil {
		t = &profile.Transfer{Frequencies: p.Frequencies}
	}
	return append(columns, []profileColumn{{"esf", t.ESF}, {"esf_error", t.ESFErrors}, {"esf_fit", t.FittedESF}, {"lsf", t.LSF},
		{"frequency", t.Frequencies}, {"mtf", t.MTF}, {"mtf_error", t.MTFErrors}}...)
}

// tabled returns the projections that the CSV holds.
func tabled(p *profile.Profile) (all []*profile.Projection, rowsEach int) {
	if rowsEach = p.Bins.Count; p.Transfer != nil {
		rowsEach = max(rowsEach, len(p.Frequencies))
	}
	if !p.IsGrouped() {
		return []*profile.Projection{&p.Projection}, rowsEach
	}
	for i := range p.PerGroup {
		all = append(all, &p.PerGroup[i])
	}
	return all, rowsEach
}

func writeProfileTable(to io.Writer, p *profile.Profile) error {
	out := csv.NewWriter(bufio.NewWriterSize(to, 1<<16))
	var own, row []string
	for _, column := range profileColumns(p, &p.Projection) {
		own = append(own, column.name)
	}
	for _, name := range p.Columns {
		for slices.Contains(own, name) || slices.Contains(row, name) {
			name = "group_" + name
		}
		row = append(row, csvtext.Guarded(name))
	}
	_ = out.Write(append(row, own...)) // Error has the first
	all, rows := tabled(p)
	for g, one := range all {
		row = row[:0]
		for i := range p.Columns {
			if cell := p.Groups[g].Value[i]; cell.IsNumber {
				row = append(row, cell.Text)
			} else {
				row = append(row, csvtext.Guarded(cell.Text))
			}
		}
		columns := profileColumns(p, one)
		for i := range rows {
			row = row[:len(p.Columns)]
			for _, column := range columns {
				if i < len(column.values) {
					row = append(row, strconv.FormatFloat(column.values[i], 'g', 12, 64))
				} else {
					row = append(row, "nan")
				}
			}
			_ = out.Write(row)
		}
	}
	out.Flush()
	return out.Error()
}

// ReadProfile reads a profile's CSV file and the JSON beside it. It also returns the settings that the JSON holds.
func ReadProfile(path string) (p *profile.Profile, settings any, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	stored := storedProfile{Profile: new(profile.Profile)}
	name, found, err := sidecar.Load(path, "profile", sidecar.Whole, &stored)
	if err != nil {
		return nil, nil, err
	} else if !found {
		return nil, nil, fmt.Errorf("%s is not a profile, or it lacks its description %s", path, name)
	}
	if err := checkProfile(stored.Profile); err != nil {
		return nil, nil, fmt.Errorf("%s: %w: %w", name, frame.ErrCorrupt, err)
	}
	if err := readProfileTable(file, stored.Profile); err != nil {
		return nil, nil, fmt.Errorf("%s: %w: %w", path, frame.ErrCorrupt, err)
	}
	return stored.Profile, stored.Settings, nil
}

func checkProfile(p *profile.Profile) error {
	if err := errors.Join(p.Check(), p.CheckGroups()); err != nil {
		return err
	}
	if p.Bins.Count < 1 || !(p.Bins.Width > 0) || len(p.PerGroup) != len(p.Groups) {
		return errors.New("its bins or its groups are amiss")
	}
	for _, one := range append([]profile.Projection{p.Projection}, p.PerGroup...) {
		if one.Spread != nil && len(one.Fit.Positions) != len(one.Fit.Counts) {
			return errors.New("the arrays of its fit differ in length")
		}
		if t := one.Transfer; t != nil && (len(t.MTF) != len(t.Frequencies) || len(t.MTFErrors) != len(t.MTF) ||
			slices.ContainsFunc([][]float64{t.ESF, t.ESFErrors, t.FittedESF, t.LSF}, func(a []float64) bool { return len(a) != p.Bins.Count })) {
			return errors.New("the arrays of its edge differ in length")
		}
	}
	return nil
}

// readProfileTable fills in the counts, whose memory grows only with the rows that are read.
func readProfileTable(from io.Reader, p *profile.Profile) error {
	in := csv.NewReader(from)
	in.ReuseRecord = true
	first := len(p.Columns) + 1
	if names, err := in.Read(); err != nil || len(names) < first+3 || !slices.Equal(names[first:first+3], []string{"counts", "error", "photons"}) {
		return errors.New("its first row does not name the columns of a profile")
	}
	all, rows := tabled(p)
	for _, one := range all {
		for i := range rows {
			row, err := in.Read()
			if err != nil {
				return fmt.Errorf("it has fewer whole rows than its JSON says: %w", err)
			}
			for k, into := range [...]*[]float64{&one.Counts, &one.Errors, &one.Raw} {
				value, err := strconv.ParseFloat(row[first+k], 64)
				if err != nil {
					return err
				} else if i < p.Bins.Count {
					*into = append(*into, value)
				}
			}
		}
	}
	if len(p.PerGroup) > 0 {
		sumGroups(p)
	}
	return nil
}

// sumGroups gives a profile the counts of all its groups.
func sumGroups(p *profile.Profile) {
	p.Raw, p.Counts, p.Errors = make([]float64, p.Bins.Count), make([]float64, p.Bins.Count), make([]float64, p.Bins.Count)
	for i := range p.Raw {
		for _, one := range p.PerGroup {
			p.Raw[i], p.Counts[i] = p.Raw[i]+one.Raw[i], p.Counts[i]+one.Counts[i]
		}
		first := &p.PerGroup[0]
		p.Errors[i] = first.Errors[i] * math.Sqrt(max(p.Raw[i], 1)/max(first.Raw[i], 1))
	}
}
